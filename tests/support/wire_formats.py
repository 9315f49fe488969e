"""Each provider's replies as they go over the wire, for `providers.ProviderServer`."""

import json
import re
import struct
from zlib import crc32

OLLAMA_SHOW = {"model_info": {"llama.context_length": 4096}, "capabilities": ["tools"]}


def api_of(path):
    for mark, api in (
        ("/chat/completions", "openai"),
        ("/completions", "completions"),
        ("/v1/messages", "anthropic"),
        ("/api/chat", "ollama"),
        ("/api/generate", "ollama"),
        ("/responses", "responses"),
        ("/converse", "bedrock"),
        ("/invoke", "anthropic"),
        ("/generate", "vllm"),
        (":generateContent", "gemini"),
        (":streamGenerateContent", "gemini"),
    ):
        if mark in path:
            return api
    return None


def error(seen, answer):
    detail = {"message": "Scripted fault.", "type": "api_error", **answer.error}
    if seen.api == "ollama":
        return {"error": detail["message"]}
    if "/model/" in seen.path:  # Bedrock.
        return {"__type": "ValidationException", "message": detail["message"]}
    return {"type": "error", "error": {"code": answer.fault, **detail}}


def headers(path, body):
    """Bedrock's older API gives its counts of tokens here."""
    usage = body.get("usage", {}) if path.endswith("/invoke") else {}
    return {f"x-amzn-bedrock-{name[:-7]}-token-count": str(n) for name, n in usage.items()}


def whole(seen, answers):
    return _FORMATS[seen.api](seen, answers).whole()


def stream(seen, answers):
    """Return the content type, and the events as text or as bytes."""
    events = list(_FORMATS[seen.api](seen, answers).events())
    if seen.api == "ollama":
        return "application/x-ndjson", [json.dumps(event) + "\n" for event in events]
    if seen.api == "bedrock":
        return "application/vnd.amazon.eventstream", [_amazon_event(*event) for event in events]
    lines = [f"data: {json.dumps(event)}\n\n" for event in events]
    if seen.api in ("anthropic", "responses"):
        lines = [f"event: {e['type']}\n{line}" for e, line in zip(events, lines, strict=True)]
    elif seen.api != "gemini":
        lines.append("data: [DONE]\n\n")
    return "text/event-stream", lines


def _amazon_event(kind, event):
    named = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack("!BH", 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    payload = json.dumps(event).encode()
    prelude = struct.pack("!II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack("!I", crc32(prelude)) + headers + payload
    return message + struct.pack("!I", crc32(message))


def _tokens(text):
    return re.findall(r"\s*\S+|\s+", text)


class _Format:
    def __init__(self, seen, answers):
        self.seen, self.answers, self.answer = seen, answers, answers[0]
        self.id = f"reply-{seen.number}"
        self.read = len(seen.prompt.split())
        self.written = sum(len(a.text.split()) + len(a.tool_calls) for a in answers)

    def calls(self, answer):
        for index, (name, arguments) in enumerate(answer.tool_calls):
            yield index, f"call_{self.seen.number}_{index}", name, arguments


class _OpenAI(_Format):
    kinds = ("chat.completion", "chat.completion.chunk")

    def frame(self, choices, usage=False):
        frame = {"id": self.id, "object": self.kinds[bool(self.seen.stream)], "created": 0}
        frame |= {"model": self.seen.model, "choices": choices}
        if usage:
            counts = {"prompt_tokens": self.read, "completion_tokens": self.written}
            frame["usage"] = {**counts, "total_tokens": self.read + self.written}
        return frame

    def whole(self):
        choices = [
            {"index": i, **self.part(a, _tokens(a.text), True), "finish_reason": self.reason(a)}
            for i, a in enumerate(self.answers)
        ]
        return self.frame(choices, usage=True)

    def events(self):
        for index, answer in enumerate(self.answers):
            for token in _tokens(answer.text):
                part = self.part(answer, [token], False)
                yield self.frame([{"index": index, **part, "finish_reason": None}])
            part = self.part(answer, [], True)
            yield self.frame([{"index": index, **part, "finish_reason": self.reason(answer)}])
        if (self.seen.body.get("stream_options") or {}).get("include_usage"):
            yield self.frame([], usage=True)

    def reason(self, answer):
        if answer.finish_reason == "":
            return None  # Some compatible servers give none.
        return answer.finish_reason or ("tool_calls" if answer.tool_calls else "stop")

    def part(self, answer, tokens, last):
        message = {"role": "assistant", "content": "".join(tokens)}
        if last and answer.refusal:
            message |= {"content": None, "refusal": answer.refusal}
        if last and answer.tool_calls:
            message["content"] = message["content"] or None
            message["tool_calls"] = [
                {"index": index, "id": id, "type": "function"}
                | {"function": {"name": name, "arguments": json.dumps(arguments)}}
                for index, id, name, arguments in self.calls(answer)
            ]
        logprobs = None
        if self.seen.body.get("logprobs") and answer.logprob is not None:
            others = answer.alternatives.items() if self.seen.body.get("top_logprobs") else ()
            top = [{"token": token, "logprob": p, "bytes": None} for token, p in others]
            entry = {"logprob": answer.logprob, "bytes": None, "top_logprobs": top}
            logprobs = {"content": [{"token": token, **entry} for token in tokens]}
        return {"delta" if self.seen.stream else "message": message, "logprobs": logprobs}


class _Completions(_OpenAI):
    kinds = ("text_completion", "text_completion")

    def part(self, answer, tokens, last):
        logprobs = None
        if self.seen.body.get("logprobs") is not None and answer.logprob is not None:
            logprobs = {"tokens": tokens, "token_logprobs": [answer.logprob] * len(tokens)}
            logprobs["top_logprobs"] = [answer.alternatives] * len(tokens)
        return {"text": "".join(tokens), "logprobs": logprobs}


class _Anthropic(_Format):
    def whole(self):
        content = [{"type": "text", "text": self.answer.text}] if self.answer.text else []
        content += [
            {"type": "tool_use", "id": id, "name": name, "input": arguments}
            for _, id, name, arguments in self.calls(self.answer)
        ]
        reason = "tool_use" if self.answer.tool_calls else "end_turn"
        return {
            "id": self.id,
            "type": "message",
            "role": "assistant",
            "model": self.seen.model,
            "content": content,
            "stop_reason": self.answer.finish_reason or reason,
            "stop_sequence": None,
            "usage": {"input_tokens": self.read, "output_tokens": self.written},
        }

    def events(self):
        message = self.whole()
        usage = {"input_tokens": self.read, "output_tokens": 0}
        opening = message | {"content": [], "stop_reason": None, "usage": usage}
        yield {"type": "message_start", "message": opening}
        for index, block in enumerate(message["content"]):
            if block["type"] == "text":
                empty = block | {"text": ""}
                deltas = [{"type": "text_delta", "text": t} for t in _tokens(block["text"])]
            else:
                empty = block | {"input": {}}
                deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
            yield {"type": "content_block_start", "index": index, "content_block": empty}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        closing = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": closing, "usage": message["usage"]}
        yield {"type": "message_stop"}


class _Piecewise(_Format):
    """A format whose chunks look like whole replies."""

    def whole(self):
        return self.frame(self.answer.text, True)

    def events(self):
        yield from (self.frame(token, False) for token in _tokens(self.answer.text))
        yield self.frame("", True)


class _Ollama(_Piecewise):
    def frame(self, text, last):
        frame = {"model": self.seen.model, "created_at": "2025-01-01T00:00:00Z", "done": last}
        message = {"role": "assistant", "content": text}
        if last:
            frame["done_reason"] = self.answer.finish_reason or "stop"
            frame |= {"prompt_eval_count": self.read, "eval_count": self.written}
        if last and self.answer.tool_calls:
            message["tool_calls"] = [
                {"function": {"name": name, "arguments": arguments}}
                for name, arguments in self.answer.tool_calls
            ]
        return frame | (
            {"response": text} if "generate" in self.seen.path else {"message": message}
        )


class _Gemini(_Piecewise):
    def frame(self, text, last):
        calls = self.answer.tool_calls if last else ()
        parts = [{"text": text}] if text or not calls else []
        parts += [{"functionCall": {"name": name, "args": arguments}} for name, arguments in calls]
        candidate = {"index": 0, "content": {"role": "model", "parts": parts}}
        frame = {"candidates": [candidate], "modelVersion": self.seen.model, "responseId": self.id}
        if last:
            candidate["finishReason"] = self.answer.finish_reason or "STOP"
            counts = {"promptTokenCount": self.read, "candidatesTokenCount": self.written}
            counts["thoughtsTokenCount"] = self.answer.thinking_tokens
            frame["usageMetadata"] = {**counts, "totalTokenCount": self.read + self.written}
        return frame


class _Responses(_Format):
    """OpenAI's Responses API. A `finish_reason` is the reason that a reply is incomplete."""

    def whole(self):
        answer, reason = self.answer, self.answer.finish_reason
        part = {"type": "output_text", "text": answer.text, "annotations": []}
        part = {"type": "refusal", "refusal": answer.refusal} if answer.refusal else part
        status = "incomplete" if reason else "completed"
        message = {"type": "message", "id": "msg", "role": "assistant", "status": status}
        counts = {"input_tokens": self.read, "output_tokens": self.written}
        counts |= {"total_tokens": self.read + self.written}
        details = {"input_tokens_details": {}, "output_tokens_details": {"reasoning_tokens": 0}}
        return {
            "id": f"resp_{self.seen.number}",
            "object": "response",
            "created_at": 0,
            "model": self.seen.model,
            "status": status,
            "incomplete_details": reason and {"reason": reason},
            "output": [message | {"content": [part]}],
            "usage": counts | details,
        }

    def events(self):
        response, at = self.whole(), {"item_id": "msg", "output_index": 0, "content_index": 0}
        opening = {"status": "in_progress", "output": [], "incomplete_details": None, "usage": None}
        yield {"type": "response.created", "response": response | opening}
        if self.answer.refusal:
            yield {"type": "response.refusal.done", "refusal": self.answer.refusal, **at}
        for token in _tokens(self.answer.text):
            yield {"type": "response.output_text.delta", "delta": token, "logprobs": [], **at}
        yield {"type": f"response.{response['status']}", "response": response}


class _Bedrock(_Format):
    """The Converse API."""

    def whole(self):
        counts = {"inputTokens": self.read, "outputTokens": self.written}
        return {
            "output": {"message": {"role": "assistant", "content": [{"text": self.answer.text}]}},
            "stopReason": self.answer.finish_reason or "end_turn",
            "usage": {**counts, "totalTokens": self.read + self.written},
            "metrics": {"latencyMs": 1},
        }

    def events(self):
        whole = self.whole()
        yield "messageStart", {"role": "assistant"}
        for token in _tokens(self.answer.text):
            yield "contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": token}}
        yield "contentBlockStop", {"contentBlockIndex": 0}
        yield "messageStop", {"stopReason": whole["stopReason"]}
        yield "metadata", {"usage": whole["usage"], "metrics": whole["metrics"]}


class _Vllm(_Format):
    def whole(self):
        return {"text": [self.answer.text]}


_FORMATS = {
    "responses": _Responses,
    "bedrock": _Bedrock,
    "vllm": _Vllm,
    "openai": _OpenAI,
    "completions": _Completions,
    "anthropic": _Anthropic,
    "ollama": _Ollama,
    "gemini": _Gemini,
}
