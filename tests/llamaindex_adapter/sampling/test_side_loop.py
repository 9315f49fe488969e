"""With long passages, an async sample's synthesizer runs away from the user's event loop."""

import asyncio
import threading

import pytest
from llama_index.core import PromptTemplate
from pydantic import BaseModel

from llamaindex_adapter.kit import QUESTION, TEXTS, Shelf, client, engine_of
from llamaindex_uqconf import get_confidence, with_confidence
from llamaindex_uqconf.testing import ScriptedLLM
from support.providers import Answer

LONG = (*TEXTS, "The river is wide here. " * 500)


@pytest.mark.parametrize("mode", ["compact", "tree_summarize"])
async def test_the_prompt_is_built_off_the_loop_and_the_model_is_called_on_it(mode):
    built, called = [], []

    def question(**given):
        built.append(threading.current_thread())
        return QUESTION

    def sample(call):
        called.append(threading.current_thread())
        return TEXTS[0]

    template = PromptTemplate("{context_str} {asked}", function_mappings={"asked": question})
    templates = {"text_qa_template": template, "summary_template": template}
    engine = engine_of(ScriptedLLM(TEXTS[0], sample), Shelf(LONG), response_mode=mode, **templates)
    confidence = get_confidence(await with_confidence(engine, samples=2).aquery(QUESTION))
    assert (confidence.status, confidence.failed_calls) == ("scored", 0)
    assert set(called) == {threading.current_thread()} < set(built)


class Leader(BaseModel):
    name: str


async def test_a_real_clients_samples_are_tuned_counted_and_structured(server):
    server.script = Answer('{"name": "Rollo"}', tool_calls=(("Leader", {"name": "Rollo"}),))
    engine = engine_of(client("openai", server), Shelf(LONG), output_cls=Leader)
    confidence = get_confidence(await with_confidence(engine, samples=2).aquery(QUESTION))
    assert [sample.value for sample in confidence.evidence.samples] == [{"name": "Rollo"}] * 2
    assert [request.temperature for request in server.requests] == [0, 1, 1]
    assert confidence.tokens > 5000


async def test_cancelling_the_request_still_hangs_up_on_its_samples(server):
    server.script = lambda request: Answer("Rollo", fault="hang" if request.temperature else None)
    engine = with_confidence(engine_of(client("openai", server), Shelf(LONG)))
    request = asyncio.create_task(engine.aquery(QUESTION))
    await asyncio.to_thread(server.wait_until, lambda: server.count == 6)
    request.cancel()
    await asyncio.to_thread(server.wait_until, lambda: server.dropped == 5)
    assert request.cancelled()
