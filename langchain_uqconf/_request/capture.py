"""Records the model calls and the retrieved documents of one request."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.messages import BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.prompt_values import PromptValue

from langchain_uqconf import _internals as internals
from langchain_uqconf._internals import ModelInput
from langchain_uqconf._request.structure import Path, Steps
from langchain_uqconf._sampling.model_call import ModelCall
from uqconf.drawing.calls import describe, is_drawing, logger


class _Place(NamedTuple):
    """Where a run is: the names of the runs around it, and its branch of each parallel step.

    `path` is None under a run that no callback heard of.
    """

    path: Path | None = None
    names: tuple[str, ...] = ()
    branches: Mapping[UUID | None, str] = {}

    def beside(self, other: _Place) -> bool:
        """Whether the two run side by side, so that neither sees what the other returns."""
        return any(other.branches.get(step, key) != key for step, key in self.branches.items())


class Capture(BaseCallbackHandler):
    """Made for one request. `on_call` hears of each model call before it is sent.

    No callback is given the live model. It is taken from `steps`, or else from the call stack.
    """

    # Inline, to be on the model's stack. Only `on_call` raises, and means to.
    run_inline = True
    raise_error = True

    def __init__(
        self, on_call: Callable[[ModelCall], None] | None = None, steps: Steps | None = None
    ) -> None:
        self.last_prompt: PromptValue | None = None
        self._on_call, self._steps = on_call, steps or {}
        self._calls: dict[UUID, ModelCall] = {}
        self._places: dict[UUID | None, _Place] = {}
        self._retrievals: list[tuple[_Place, list[str]]] = []
        self._variables: list[tuple[_Place, dict[str, Any]]] = []
        self._filled: list[tuple[_Place, dict[str, Any]]] = []
        self._retrieving: set[UUID | None] = set()
        self._nested: set[UUID] = set()
        self._drawing = is_drawing()

    @property
    def calls(self) -> list[ModelCall]:
        """The calls that succeeded, in the order in which they began."""
        return [call for call in list(self._calls.values()) if call.generation is not None]

    @property
    def ignore_llm(self) -> bool:
        """The samples of another guard, further in, are not this request's calls."""
        return is_drawing() and not self._drawing

    ignore_chat_model = ignore_llm

    def on_chain_start(self, serialized: Any, inputs: Any, **run: Any) -> None:
        place = self._enter(run)
        if isinstance(inputs, Mapping):
            self._variables.append((place, dict(inputs)))
            if run.get("run_type") == "prompt":
                self._filled.append(self._variables[-1])

    def on_tool_start(self, serialized: Any, input_str: str, **run: Any) -> None:
        self._enter(run)

    def on_chain_end(self, outputs: Any, **run: Any) -> None:
        if isinstance(outputs, PromptValue):
            self.last_prompt = outputs

    def on_retriever_start(self, serialized: Any, query: str, **run: Any) -> None:
        self._enter(run)
        self._retrieving.add(run["run_id"])

    def on_retriever_end(self, documents: Sequence[Document], **run: Any) -> None:
        # What an inner retriever found may have been filtered out by the one around it.
        if run["run_id"] not in self._nested:
            found = [d.page_content for d in documents if isinstance(d, Document)]
            self._retrievals.append((self._places.get(run["run_id"], _Place()), found))

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], **run: Any
    ) -> None:
        self._begin(serialized, messages[0], run)

    def on_llm_start(self, serialized: Any, prompts: list[str], **run: Any) -> None:
        self._begin(serialized, prompts[0], run)

    def on_llm_end(self, response: LLMResult, **run: Any) -> None:
        call = self._calls.get(run["run_id"])
        if call is not None and response.generations and response.generations[0]:
            call.generation = response.generations[0][0]

    def informed(self, call: ModelCall, place: _Place | None = None) -> ModelCall:
        """Give a call what was retrieved and passed along on the way to it."""
        place = place or _Place()
        found = [texts for at, texts in self._retrievals if not at.beside(place)]
        call.documents = tuple(text for texts in found for text in texts) if found else None
        given = (variables for at, variables in self._variables if not at.beside(place))
        call.variables = {name: value for variables in given for name, value in variables.items()}
        call.filled = next((v for at, v in reversed(self._filled) if not at.beside(place)), {})
        return call

    def _enter(self, run: dict[str, Any]) -> _Place:
        run_id, parent, name = run["run_id"], run.get("parent_run_id"), run.get("name")
        if parent in self._retrieving:
            self._retrieving.add(run_id)
            self._nested.add(run_id)
        path, names, branches = self._places.get(parent, _Place())
        tag = "".join(t for t in run.get("tags") or () if t.startswith(("seq:step:", "map:key:")))
        if tag.startswith("map:key:"):
            branches = {**branches, parent: tag}
        path = () if not self._places else None if path is None else (*path, tag)
        self._places[run_id] = _Place(path, (*names, name) if name else names, branches)
        return self._places[run_id]

    def _begin(self, serialized: Any, traced: ModelInput, run: dict[str, Any]) -> None:
        options, place = run.get("options") or {}, self._enter(run)
        call = ModelCall(None, traced, options.get("stop"))
        step = None if place.path is None else self._steps.get(place.path)
        # A model that only hands its call on to another is not the one that is announced.
        if step and (serialized or {}).get("name") == step.model.get_name():
            if sent := traced if _is_as_sent(traced) else list(step.messages):
                call = ModelCall(step.model, sent, call.stop, step.kwargs, asynchronous=True)
        if call.model is None:
            try:
                live = internals.live_call(traced, run.get("invocation_params"))
                call = ModelCall(*live) if live else call
            except Exception as error:
                logger.warning("The model could not be found: %s", describe(error))
        call.structured = "ls_structured_output_format" in options
        call.tags, call.run_names = tuple(run.get("tags") or ()), place.names
        call.drafts = [other.generation.text for other in self.calls if other.generation]
        self._calls[run["run_id"]] = self.informed(call, place)
        if self._on_call is not None:
            self._on_call(call)


def _is_as_sent(traced: ModelInput) -> bool:
    """For tracing, LangChain rewrites images, files and blocks that have no type."""
    contents = [] if isinstance(traced, str) else [message.content for message in traced]
    blocks = [b for c in contents if isinstance(c, list) for b in c if isinstance(b, dict)]
    kinds = [(block.get("type"), block) for block in blocks if block.get("type") != "text"]
    return not any(kind == "file" or kind in block for kind, block in kinds)
