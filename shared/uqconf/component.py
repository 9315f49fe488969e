"""The base of every part that an Estimator is made of."""

from __future__ import annotations

from typing import Any, ClassVar


class Component:
    """A probe, similarity, signal or combiner. Write one as a frozen dataclass.

    A profile stores its `name`, `version` and dataclass fields. Once released, a version keeps
    its values: a change that alters a score takes the next version.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "name" not in vars(cls):
            cls.name = cls.__name__

    @property
    def slow(self) -> bool:
        """Whether the part may block, and so must be kept off an event loop."""
        return True
