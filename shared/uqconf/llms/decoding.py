"""Batched decoding for local models.

`generate` takes one temperature for a whole batch, and reads a prompt again for every sample.
Here each row has its own settings, and rows share the work of reading their prompt.
"""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from uqconf.evidence import Reply, Request

_ALTERNATIVES = 20


@dataclass
class Row:
    """One request, and the tokens decoded for it so far."""

    prompt: tuple[int, ...]
    request: Request
    tokens: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    alternatives: list[tuple[int, float]] = field(default_factory=list)
    done: bool = False
    cut: bool = False

    def reply(self, tokenizer: Any) -> Reply:
        wanted = self.request.logprobs and bool(self.logprobs)
        # Likeliest last, so that it wins where two tokens read the same.
        first = {tokenizer.decode([token]): value for token, value in reversed(self.alternatives)}
        return Reply(
            tokenizer.decode(self.tokens, skip_special_tokens=True).strip(),
            logprobs=tuple(self.logprobs) if wanted else None,
            alternatives=first if wanted else None,
            input_tokens=len(self.prompt),
            output_tokens=len(self.tokens),
            temperature=self.request.temperature if self.request.decoding == "sample" else None,
            stop="length" if self.cut else None,
        )


def beam_search(model: Any, row: Row, beams: int) -> None:
    prompt = torch.tensor([row.prompt], device=model.device)
    output = model.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        num_beams=beams,
        do_sample=False,
        max_new_tokens=row.request.max_tokens,
    )
    row.tokens = output[0, 1 if model.config.is_encoder_decoder else len(row.prompt) :].tolist()
    row.cut = len(row.tokens) >= (row.request.max_tokens or 0) and row.tokens[-1] not in _ends(
        model
    )


def sample(model: Any, rows: Sequence[Row], generator: Any) -> None:
    """Decode every row to its end, greedily or by sampling as its request says."""
    prompts = list(dict.fromkeys(row.prompt for row in rows))
    state = (_Seq2Seq if model.config.is_encoder_decoder else _Causal)(model, prompts)
    logits = state.keep([prompts.index(row.prompt) for row in rows])
    ends = _ends(model)
    # Translation models forbid their padding token, which they would otherwise write.
    banned = [ids[0] for ids in model.generation_config.bad_words_ids or () if len(ids) == 1]
    while True:
        logits[:, banned] = -torch.inf
        tokens = [
            0 if r.done else _extend(r, logits[i], ends, generator) for i, r in enumerate(rows)
        ]
        going = [i for i, row in enumerate(rows) if not row.done]
        if not going:
            return
        # Dropping finished rows copies the cache, so it waits until it pays.
        if len(going) <= 0.6 * len(rows):
            state.keep(going)
            rows, tokens = [rows[i] for i in going], [tokens[i] for i in going]
        logits = state.step(torch.tensor(tokens, device=model.device)[:, None])


def _ends(model: Any) -> set[int]:
    ends = model.generation_config.eos_token_id
    return set(ends) if isinstance(ends, list) else {ends}


def _extend(row: Row, logits: Any, ends: set[int], generator: Any) -> int:
    request = row.request
    if request.decoding == "greedy":
        token = int(logits.argmax())
    else:
        weights = torch.softmax(logits / (request.temperature or 1.0), -1)
        token = _draw(weights, request.top_p or 1.0, generator)
    if request.logprobs:
        logprobs = torch.log_softmax(logits, -1)
        row.logprobs.append(float(logprobs[token]))
        if not row.tokens:
            top = logprobs.topk(_ALTERNATIVES)
            row.alternatives = list(zip(top.indices.tolist(), top.values.tolist(), strict=True))
    row.tokens.append(token)
    row.cut = token not in ends and len(row.tokens) == request.max_tokens
    row.done = token in ends or row.cut
    return token


def _draw(weights: Any, top_p: float, generator: Any) -> int:
    """Sample from the nucleus by rejection, which spares sorting the vocabulary."""
    cumulative = weights.cumsum(-1)
    while True:
        point = torch.rand(1, generator=generator, device=weights.device) * cumulative[-1]
        token = min(int(torch.searchsorted(cumulative, point)), len(weights) - 1)
        if top_p >= 1 or float(weights[weights > weights[token]].sum()) < top_p:
            return token


class _State:
    """The cache of a batch that is being decoded, and the logits of its next tokens."""

    mask: Any
    logits: Any

    def __init__(self, model: Any) -> None:
        self._model = model
        self.cache: Any = None
        # Transformers has renamed the argument, and takes an unknown one without complaint.
        renamed = "cache" in inspect.signature(model.forward).parameters
        self._cache_name = "cache" if renamed else "past_key_values"

    def keep(self, rows: list[int]) -> Any:
        """Select or repeat rows."""
        index = torch.tensor(rows, device=self.mask.device)
        self.cache.reorder_cache(index)
        self.mask, self.logits = self.mask[index], self.logits[index]
        return self.logits

    def _run(self, **inputs: Any) -> Any:
        inputs[self._cache_name] = self.cache
        output = self._model(**inputs, attention_mask=self.mask, use_cache=True)
        self.cache, self.logits = getattr(output, self._cache_name), output.logits[:, -1].float()
        return self.logits


class _Causal(_State):
    def __init__(self, model: Any, prompts: list[tuple[int, ...]]) -> None:
        super().__init__(model)
        tokens = [torch.tensor(prompt, device=model.device) for prompt in prompts]
        self.mask = pad_sequence([torch.ones_like(t) for t in tokens], True, padding_side="left")
        self._forward(pad_sequence(tokens, True, padding_side="left"))

    def step(self, tokens: Any) -> Any:
        self.mask = torch.cat([self.mask, torch.ones_like(tokens)], 1)
        return self._forward(tokens)

    def _forward(self, tokens: Any) -> Any:
        positions = (self.mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        return self._run(input_ids=tokens, position_ids=positions, logits_to_keep=1)


class _Seq2Seq(_State):
    def __init__(self, model: Any, prompts: list[tuple[int, ...]]) -> None:
        super().__init__(model)
        tokens = [torch.tensor(prompt, device=model.device) for prompt in prompts]
        self.mask = pad_sequence([torch.ones_like(t) for t in tokens], True)
        read = [model.get_encoder()(input_ids=t[None]).last_hidden_state[0] for t in tokens]
        self._hidden = pad_sequence(read, True)
        start = model.generation_config.decoder_start_token_id
        self.step(torch.full((len(prompts), 1), start, device=model.device))

    def keep(self, rows: list[int]) -> Any:
        self._hidden = self._hidden[rows]
        return super().keep(rows)

    def step(self, tokens: Any) -> Any:
        return self._run(encoder_outputs=(self._hidden,), decoder_input_ids=tokens)
