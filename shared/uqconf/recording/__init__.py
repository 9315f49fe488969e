"""Putting many questions to a model, and scoring many records."""

from uqconf.recording.recorder import Recording, record

__all__ = ["Recording", "record"]
