"""How an answer was written, kept so that it can be written again without retrieving again."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

from llama_index.core.llms import LLM
from llama_index.core.prompts import BasePromptTemplate
from llama_index.core.response_synthesizers import BaseSynthesizer, Generation
from llama_index.core.schema import ImageNode, MetadataMode, Node, NodeWithScore, QueryBundle
from pydantic import BaseModel

from llamaindex_uqconf import _internals as internals
from uqconf import Reply
from uqconf.adapters.waiting import either
from uqconf.prompt import ContextFrom

# The template of a synthesizer's first call, in each response mode.
_FIRST = ("text_qa_template", "summary_template", "simple_template")


class Models(Protocol):
    """The models of one sample: `swap` gives the copy to call in a model's place."""

    asynchronous: bool

    def swap(self, llm: LLM) -> LLM: ...


class Answering:
    """The step that wrote an answer.

    `repeat` runs it again with a question and as many passages, each perhaps perturbed or moved,
    and with every model swapped. `llms` has the one that wrote the answer last.
    """

    question: str
    passages: tuple[str, ...]
    llms: tuple[LLM, ...]
    # Whether the answer was to come from passages, so that having none means none was found.
    retrieves = False
    context_from: ContextFrom = "prompt"
    # Whether the step is LlamaIndex's own code.
    built_in = True
    # The ids of source nodes that hold the model's own words, which an abstention must not show.
    drafts: frozenset[str] = frozenset()

    def syntheses(self) -> list[Synthesis]:
        """Each call of a synthesizer that the step is made of."""
        return []

    def read(self, output: Any) -> Reply:
        """Read the step's whole output: text, or a structured object."""
        raise NotImplementedError

    async def repeat(self, question: str, passages: Sequence[str], models: Models) -> Reply:
        raise NotImplementedError


class Synthesis(Answering):
    """One call of a synthesizer."""

    context_from: ContextFrom = "retriever"

    def __init__(
        self,
        synthesizer: BaseSynthesizer,
        query: str | QueryBundle,
        nodes: Sequence[NodeWithScore],
        arguments: Mapping[str, Any] | None = None,
    ) -> None:
        self._synthesizer, self._arguments = synthesizer, dict(arguments or {})
        self._query = QueryBundle(query) if isinstance(query, str) else query
        self.nodes = list(nodes)
        self.question = self._query.query_str
        pictured = any(isinstance(scored.node, ImageNode | Node) for scored in nodes)
        self.retrieves = not (pictured or isinstance(synthesizer, Generation))
        self.llms = (internals.llm_of(synthesizer),)
        self.built_in = type(synthesizer).__module__.startswith("llama_index.core.")

    # Worked out when scoring needs them, which an async request does off its event loop.
    @cached_property
    def _shown(self) -> dict[int, str]:
        texts = [] if isinstance(self._synthesizer, Generation) else shown_texts(self.nodes)
        return {place: text for place, text in enumerate(texts) if text.strip()}

    @cached_property
    def passages(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(self._shown.values())

    def syntheses(self) -> list[Synthesis]:
        return [self]

    def templates(self) -> list[tuple[BasePromptTemplate, Mapping[str, Any]]]:
        """Each template that the passages are put into, with the other values that it is given."""
        named = internals.templates_of(self._synthesizer)
        return [(named[name], self._arguments) for name in _FIRST if name in named]

    def read(self, output: Any) -> Reply:
        if isinstance(output, BaseModel):
            return Reply(output.model_dump_json(), value=output.model_dump(mode="json"))
        text = str(output or "")
        return Reply("" if text == internals.empty_text(self._synthesizer) else text)

    async def repeat(self, question: str, passages: Sequence[str], models: Models) -> Reply:
        return await self.over(question, self._carrying(passages), models)

    async def over(self, question: str, nodes: list[NodeWithScore], models: Models) -> Reply:
        query = self._query
        query = query if question == self.question else replace(query, query_str=question)
        writer, more = internals.for_sampling(self._synthesizer, models.swap), self._arguments
        response = await either(models.asynchronous, writer, "synthesize", query, nodes, **more)
        return self.read(response.response)

    def _carrying(self, passages: Sequence[str]) -> list[NodeWithScore]:
        """The nodes for these passages. A passage that only moved takes its whole node along."""
        unused: dict[str, list[int]] = {}
        for place, passage in self._shown.items():
            unused.setdefault(passage, []).append(place)
        nodes = list(self.nodes)
        for place, passage in zip(self._shown, passages, strict=True):
            if unused.get(passage):
                nodes[place] = self.nodes[unused[passage].pop(0)]
            else:
                nodes[place] = _saying(self.nodes[place], passage)
        return nodes


SubAnswer = tuple[Answering, Callable[[str], NodeWithScore]]


class SubQuestions(Answering):
    """Answers to sub-questions, and their summary.

    A summary only restates the sub-answers, so its samples would agree however unsure those
    were. A sample therefore answers each sub-question again, from the nodes it had.
    """

    context_from: ContextFrom = "retriever"

    def __init__(self, summary: Synthesis, parts: Sequence[SubAnswer]) -> None:
        self._summary, self._parts = summary, parts
        steps = [step for step, _ in parts]
        self.question = summary.question
        self.passages = tuple(passage for step in steps for passage in step.passages)
        self.retrieves = all(step.retrieves for step in steps)
        self.llms = (*(llm for step in steps for llm in step.llms), *summary.llms)
        self.built_in = all(step.built_in for step in (*steps, summary))
        own = frozenset(node.node_id for node in summary.nodes)
        self.drafts = own.union(*(step.drafts for step in steps))

    def syntheses(self) -> list[Synthesis]:
        return [*(one for step, _ in self._parts for one in step.syntheses()), self._summary]

    def read(self, output: Any) -> Reply:
        return self._summary.read(output)

    async def repeat(self, question: str, passages: Sequence[str], models: Models) -> Reply:
        nodes = [
            node_for((await step.repeat(step.question, share, models)).text)
            for (step, node_for), share in zip(self._parts, self._shares(passages), strict=True)
        ]
        return await self._summary.over(question, nodes, models)

    def _shares(self, passages: Sequence[str]) -> list[list[str]]:
        """Deal the passages out. If they were only reordered, each stays with its sub-question."""
        if sorted(passages) == sorted(self.passages) and tuple(passages) != self.passages:
            rank = {passage: place for place, passage in enumerate(passages)}
            return [sorted(step.passages, key=rank.__getitem__) for step, _ in self._parts]
        left = iter(passages)
        return [[next(left) for _ in step.passages] for step, _ in self._parts]


def shown_texts(nodes: Sequence[NodeWithScore]) -> list[str]:
    """Each node as the model sees it, metadata included."""
    return [node.node.get_content(metadata_mode=MetadataMode.LLM) for node in nodes]


def _saying(node: NodeWithScore, passage: str) -> NodeWithScore:
    """Copy a node so that the model sees just this passage, which already holds the metadata."""
    twin = node.node.model_copy(update={"excluded_llm_metadata_keys": list(node.node.metadata)})
    twin.set_content(passage)
    return NodeWithScore(node=twin, score=node.score)
