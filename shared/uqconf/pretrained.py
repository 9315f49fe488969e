"""Load each pretrained model once, on first use, and remember what it has computed."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from hashlib import blake2b
from typing import Any, Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
T = TypeVar("T")

_lock = threading.RLock()
_loaded: dict[Hashable, Any] = {}


def load_once(loader: Callable[..., T], *arguments: Hashable) -> T:
    """Return `loader(*arguments)`, built by the first caller and shared with all later ones."""
    key = (loader, arguments)
    if key not in _loaded:
        with _lock:
            if key not in _loaded:
                _loaded[key] = loader(*arguments)
    loaded: T = _loaded[key]
    return loaded


class Batched(Generic[K, V]):
    """Runs a model on the distinct, unseen inputs only, in batches of similar length.

    One thread runs the model at a time: fast tokenizers cannot be shared between threads. The
    cache is keyed by digest, so its memory does not depend on the length of the texts.
    """

    def __init__(
        self, run: Callable[[list[K]], Sequence[V]], batch_size: int = 16, capacity: int = 20_000
    ) -> None:
        self._run, self._batch_size, self._capacity = run, batch_size, capacity
        self._cache: OrderedDict[bytes, V] = OrderedDict()
        self._lock = threading.Lock()

    def __call__(self, inputs: Sequence[K]) -> list[V]:
        digests = {item: blake2b(ascii(item).encode(), digest_size=16).digest() for item in inputs}
        with self._lock:
            unseen = [item for item, digest in digests.items() if digest not in self._cache]
            for batch in self._batches(unseen):
                self._cache.update(zip(map(digests.get, batch), self._run(batch), strict=True))  # type: ignore[arg-type]
            results = [self._cache[digests[item]] for item in inputs]
            for digest in digests.values():
                self._cache.move_to_end(digest)
            while len(self._cache) > self._capacity:
                self._cache.popitem(last=False)
        return results

    def _batches(self, items: list[K]) -> list[list[K]]:
        batches: list[list[K]] = []
        for item in sorted(items, key=lambda item: len(str(item))):
            last = batches[-1] if batches else None
            padding_is_small = last and len(str(item)) <= 1.3 * len(str(last[0])) + 20
            if last and padding_is_small and len(last) < self._batch_size:
                last.append(item)
            else:
                batches.append([item])
        return batches
