"""A local Transformers model, causal or seq2seq."""

from __future__ import annotations

import threading
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from uqconf.errors import TextTooLongError, require
from uqconf.evidence import Reply, Request
from uqconf.llms.base import LLM
from uqconf.llms.rejections import LOCAL_ROOM
from uqconf.pretrained import load_once
from uqconf.prompt import Prompt


class LoadedModel:
    """A model with its tokenizer, and the lock that callers hold while they use either."""

    def __init__(self, name: str, device: str) -> None:
        import transformers

        self.seq2seq: bool = transformers.AutoConfig.from_pretrained(name).is_encoder_decoder
        auto = (
            transformers.AutoModelForSeq2SeqLM
            if self.seq2seq
            else transformers.AutoModelForCausalLM
        )
        dtype = "float32" if device == "cpu" else "auto"
        self.model: Any = auto.from_pretrained(name, dtype=dtype).to(device).eval()
        self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
        self.lock = threading.Lock()


class TransformersLLM(LLM):
    """Draws from a local model. It loads on first use.

    Samples are decoded as one batch, and a prompt that several of them share is read once.
    `seed` makes a run repeatable without making its samples identical.
    """

    beam_search = True

    def __init__(
        self,
        model: str,
        *,
        max_tokens: int = 64,
        device: str = "cpu",
        batch_size: int = 32,
        beams: int = 4,
        seed: int | None = None,
    ) -> None:
        require("models", "torch", "transformers")
        if min(max_tokens, batch_size, beams) < 1:
            raise ValueError("max_tokens, batch_size and beams must be at least 1.")
        self.name = self._model = model
        self._max_tokens, self._device, self._batch_size = max_tokens, device, batch_size
        self._beams, self._seed = beams, seed
        self._generator: Any = None

    def __repr__(self) -> str:
        return f"TransformersLLM({self.name!r})"

    def batch_key(self, request: Request) -> Hashable | None:
        return "all"

    def draw(self, request: Request) -> Reply:
        return self.draw_many([request])[0]

    def draw_many(self, requests: Sequence[Request]) -> list[Reply]:
        import torch

        from uqconf.llms import decoding

        loaded = load_once(LoadedModel, self._model, self._device)
        with loaded.lock, torch.inference_mode():
            if self._generator is None and self._seed is not None:
                self._generator = torch.Generator(self._device).manual_seed(self._seed)
            encoded = {p: self._encode(loaded, p) for p in {r.prompt for r in requests}}
            rows = [
                decoding.Row(encoded[r.prompt], replace(r, max_tokens=self._limit(r)))
                for r in requests
            ]
            sampled = [row for row in rows if row.request.decoding != "beam"]
            sampled.sort(key=lambda row: (len(row.prompt), row.prompt))
            for start in range(0, len(sampled), self._batch_size):
                batch = sampled[start : start + self._batch_size]
                decoding.sample(loaded.model, batch, self._generator)
            for row in rows:
                if row.request.decoding == "beam":
                    decoding.beam_search(loaded.model, row, self._beams)
            return [row.reply(loaded.tokenizer) for row in rows]

    def _limit(self, request: Request) -> int:
        least = LOCAL_ROOM if request.role == "check" else 0
        return request.max_tokens or max(self._max_tokens, least)

    def _encode(self, loaded: LoadedModel, prompt: Prompt) -> tuple[int, ...]:
        tokenizer, text = loaded.tokenizer, prompt.text
        chat = bool(tokenizer.chat_template) and not loaded.seq2seq
        if chat:
            turns = [{"role": m.role, "content": m.text} for m in prompt.messages]
            text = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
        tokens = tokenizer(text, add_special_tokens=not chat, verbose=False)["input_ids"]
        limit = getattr(loaded.model.config, "max_position_embeddings", None)
        if limit and len(tokens) + (0 if loaded.seq2seq else self._max_tokens) > limit:
            raise TextTooLongError(
                f"The prompt has {len(tokens):,} tokens; {self.name} takes {limit:,}, "
                "reply included."
            )
        return tuple(tokens)
