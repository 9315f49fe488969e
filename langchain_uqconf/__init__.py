"""Confidence and abstention for LangChain chains, chat models and agents."""

from uqconf.errors import require

require("langchain", "langchain_core")

from langchain_uqconf.carriers import get_confidence  # noqa: E402
from langchain_uqconf.runnable import ConfidenceRunnable, with_confidence  # noqa: E402

__all__ = ["ConfidenceRunnable", "get_confidence", "with_confidence"]
