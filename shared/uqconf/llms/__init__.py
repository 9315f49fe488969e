"""Models without a framework. A plain function from prompt to text serves too."""

from uqconf.llms.base import LLM
from uqconf.llms.openai import OpenAILLM
from uqconf.llms.transformers import TransformersLLM

__all__ = ["LLM", "OpenAILLM", "TransformersLLM"]
