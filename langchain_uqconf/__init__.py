"""Confidence and abstention for LangChain chains, chat models and agents."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from uqconf._moved import moved
from uqconf.errors import require, require_version

require("langchain", "langchain_core")
require_version("langchain_core", "langchain-core", "1.0.7")

from langchain_uqconf._output.carriers import get_confidence  # noqa: E402
from langchain_uqconf.chat_model import ChatWithConfidence  # noqa: E402
from langchain_uqconf.handler import ConfidenceCallbackHandler  # noqa: E402
from langchain_uqconf.runnable import ConfidenceRunnable, with_confidence  # noqa: E402

if TYPE_CHECKING:
    from langchain_uqconf.middleware import ConfidenceMiddleware as ConfidenceMiddleware

# ConfidenceMiddleware is public too. A star import must work without the `langchain` package.
__all__ = [
    "ChatWithConfidence",
    "ConfidenceCallbackHandler",
    "ConfidenceRunnable",
    "get_confidence",
    "with_confidence",
]


def __getattr__(name: str) -> Any:
    if name != "ConfidenceMiddleware":
        return moved(__name__, name)
    if find_spec("langchain") is None:
        raise ImportError("ConfidenceMiddleware is for create_agent. Run: pip install langchain")
    from langchain_uqconf.middleware import ConfidenceMiddleware

    return ConfidenceMiddleware
