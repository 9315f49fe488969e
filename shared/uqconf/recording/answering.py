"""One way to put a question to a model, a LangChain chain or a LlamaIndex engine."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from importlib import import_module
from typing import Any

from uqconf.confidence import Confidence
from uqconf.drawing.calls import describe
from uqconf.estimator import Estimator
from uqconf.llms.base import FunctionLLM, Model, as_llm
from uqconf.records.reader import Question

Answerer = Callable[[Question], Confidence]

_QUESTION_KEYS = ("question", "input", "query", "messages")
_ADVICE = {
    401: "Check the API key.",
    403: "The API key does not allow this.",
    404: "Check the model's name and the base URL.",
    429: "The provider limits the rate, or the quota is spent.",
}

_heard: ContextVar[list[Confidence]] = ContextVar("uqconf_heard")


def answerer(
    estimator: Estimator,
    llm: Model | None = None,
    chain: Any = None,
    engine: Any = None,
    input_key: str | None = None,
    adapter_options: Mapping[str, Any] | None = None,
) -> Answerer:
    """Return a function that answers a question and scores it. It is safe under threads."""
    if sum(given is not None for given in (llm, chain, engine)) != 1:
        raise ValueError("Give exactly one of --llm, --chain and --engine (llm=, chain=, engine=).")
    if input_key is not None and chain is None:
        raise ValueError("Only a chain takes an input key.")
    if unfit := {"threshold", "samples", "when", "envelope"}.intersection(adapter_options or ()):
        raise ValueError(f"{min(unfit)!r} cannot be an adapter option here.")
    if llm is not None:
        if adapter_options:
            raise ValueError("Only a chain or an engine takes adapter options.")
        model = as_llm(llm)
        if isinstance(model, FunctionLLM) and model.asynchronous:
            return lambda q: asyncio.run(estimator.aask(model, q.text, context=q.context or None))
        return lambda q: estimator.ask(model, q.text, context=q.context or None)
    adapter = import_module("langchain_uqconf" if engine is None else "llamaindex_uqconf")
    guarded = adapter.with_confidence(
        chain if engine is None else engine,
        estimator,
        on_confidence=lambda confidence: _heard.get().append(confidence),
        enforce=False,
        **(adapter_options or {}),
    )
    if engine is None:
        as_input = _chain_input(chain, input_key)
        return lambda question: _listen(guarded.invoke, as_input(question))
    if not hasattr(guarded, "query"):
        raise ValueError("This needs a query engine: a chat engine would remember each question.")
    return lambda question: _listen(lambda text: str(guarded.query(text)), question.text)


def _listen(call: Callable[[Any], object], input: Any) -> Confidence:
    heard: list[Confidence] = []
    token = _heard.set(heard)
    try:
        call(input)
    finally:
        _heard.reset(token)
    if not heard:
        raise ValueError("The answer was never scored.")
    return heard[-1]


def _chain_input(chain: Any, key: str | None) -> Callable[[Question], Any]:
    """Shape a question as the chain's input schema asks: text, or a dict filled from its row."""
    try:
        names = [n for n in chain.get_input_jsonschema().get("properties", ()) if n != "root"]
    except Exception:
        # A chain over types that have no JSON Schema still runs.
        names = []
    if key is None and not names:
        return lambda question: question.text
    key = key or next((name for name in _QUESTION_KEYS if name in names), None)
    if key is None:
        others = [name for name in names if name != "context"]
        if len(others) != 1:
            raise ValueError(
                f"The chain takes {names}. Say which of them is the question, with --input-key "
                "(in Python, input_key=)."
            )
        key = others[0]

    def fill(question: Question) -> dict[str, Any]:
        row = dict(question.extra)
        if question.context:
            row["context"] = "\n\n".join(question.context)
        asked = [{"role": "user", "content": question.text}] if key == "messages" else question.text
        return {**{name: row[name] for name in names if name in row}, key: asked}

    return fill


def cause(error: BaseException) -> str:
    """Say why a call failed, in one line with no key in it."""
    name = describe(error)
    if status := re.search(r" (\d{3})$", name):
        return f"{name}. {_ADVICE.get(int(status[1]), '')}".strip()
    message = " ".join(str(error).split())
    if not message or name == str(error):
        return name
    for variable, secret in os.environ.items():
        if len(secret) >= 8 and re.search("KEY|TOKEN|SECRET|PASSWORD", variable):
            message = message.replace(secret, "…")
    message = re.sub(r"\bsk-[\w-]+|(?<=://)[^/\s@]+(?=@)|[\w-]{32,}", "…", message[:400])
    return f"{name}: {message}"
