"""Notice a model whose samples never vary, which would make every answer look certain."""

from __future__ import annotations

import threading
import warnings

from uqconf.confidence import Confidence
from uqconf.errors import UqconfWarning

PROMPTS_BEFORE_WARNING = 20
_MODELS_KEPT = 256

_lock = threading.Lock()
# For each model, the prompts whose samples were all the same. None once the matter is settled.
_unvaried: dict[str | None, set[int] | None] = {}


def watch(confidence: Confidence) -> None:
    """Warn, once for each model, after many prompts without any two samples that differ."""
    evidence = confidence.evidence
    if evidence is None:
        return
    texts = [(s.text, repr(s.value)) for s in evidence.samples if s.error is None]
    if len(texts) < 2:
        return
    with _lock:
        if evidence.llm not in _unvaried and len(_unvaried) >= _MODELS_KEPT:
            del _unvaried[next(iter(_unvaried))]
        prompts = _unvaried.setdefault(evidence.llm, set())
        if prompts is None:
            return
        # Replies to a perturbed prompt differ even when decoding is greedy, so they prove nothing.
        plain = [s for s in evidence.samples if s.error is None and s.probe in _SAME_PROMPT]
        if len({(s.text, repr(s.value)) for s in plain}) > 1:
            _unvaried[evidence.llm] = None
            return
        if len(plain) > 1 or len(set(texts)) == 1:
            prompts.add(hash((evidence.question, evidence.context)))
        if len(prompts) < PROMPTS_BEFORE_WARNING:
            return
        _unvaried[evidence.llm] = None
    warnings.warn(
        f"The samples of {evidence.llm or 'this model'} were identical for each of "
        f"{PROMPTS_BEFORE_WARNING} different prompts. If the server ignores temperature or a "
        "cache answers for it, every confidence is falsely high. Run `uqconf doctor` to test it.",
        UqconfWarning,
        stacklevel=4,
    )


def forget() -> None:
    """Start watching every model afresh."""
    with _lock:
        _unvaried.clear()


_SAME_PROMPT = ("resample", "temperature-sampling", "hybrid-sampling")
