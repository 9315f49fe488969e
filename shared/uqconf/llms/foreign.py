"""Take a model of LangChain's or LlamaIndex's as a judge, wherever an Estimator is built."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from uqconf.llms.base import LLM, as_llm

# By the method that tells a framework's model. Whoever holds one has imported that framework.
_ADAPTERS = {"ainvoke": "langchain_uqconf", "acomplete": "llamaindex_uqconf"}


def any_llm(model: Any) -> LLM:
    for method, adapter in _ADAPTERS.items():
        if hasattr(model, method):
            llm: LLM = import_module(f"{adapter}._sampling.judge").as_judge(model)
            return llm
    if not isinstance(model, LLM) and not callable(model):
        raise TypeError(
            "judge is True, a model of LangChain's, LlamaIndex's or uqconf.llms, or a function "
            f"from prompt to text; not {type(model).__name__}."
        )
    return as_llm(model)
