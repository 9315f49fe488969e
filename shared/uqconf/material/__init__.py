"""The material of a prompt: the documents that it shows beside its instructions."""

from uqconf.material.choosing import rendered, with_material

__all__ = ["rendered", "with_material"]
