"""Real agents, with the real OpenAI client and a loopback server."""

import asyncio
import json
import threading

import pytest
from llama_index.core.agent.workflow import (
    AgentOutput,
    AgentStream,
    AgentWorkflow,
    CodeActAgent,
    FunctionAgent,
    ReActAgent,
    ToolCallResult,
)
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import ChatMemoryBuffer, Memory
from llama_index.core.tools import FunctionTool, QueryEngineTool
from llama_index.core.workflow import (
    Context,
    HumanResponseEvent,
    InputRequiredEvent,
    WorkflowRuntimeError,
    step,
)
from pydantic import BaseModel
from workflows.context import PickleSerializer

import uqconf
from llamaindex_adapter.kit import QUESTION, TEXTS, Shout, client, engine_of, sure, unsure
from llamaindex_uqconf import get_confidence, with_confidence
from llamaindex_uqconf.testing import ScriptedLLM, ScriptedToolLLM
from support.providers import Answer
from uqconf import Estimator, LowConfidenceError
from uqconf.adapters.policy import ABSTENTION
from uqconf.signals import TokenProbability

DRAFT, SAMPLE = "Ragnar", "Bjorn"
STRICT = {"threshold": 0.6, "samples": 2}
# The oldest workflows have no events of their own, and take a serializer only to save or restore.
OLD = not hasattr(Context, "get_step_context")
ALL_EVENTS = {} if OLD else {"expose_internal": True}
kinds = pytest.mark.parametrize("kind", [FunctionAgent, ReActAgent])
streams = pytest.mark.parametrize("streaming", [True, False], ids=["stream", "whole"])


def says(request, text):
    return text if "tools" in request.body else f"Thought: It must be {text}.\nAnswer: {text}"


def calls(request, tool, **arguments):
    if "tools" in request.body:
        return Answer(tool_calls=[(tool, arguments)])
    return f"Thought: Look.\nAction: {tool}\nAction Input: {json.dumps(arguments)}"


def script(answer, sample):
    """Searches when it is asked something, and then answers."""

    def reply(request):
        if request.body["messages"][-1]["content"].endswith("?"):
            return calls(request, "search", query="raid")
        return says(request, sample if request.temperature else answer)

    return reply


@pytest.fixture
def searches():
    return []


@pytest.fixture
def build(server, searches):
    def search(query: str) -> list[str]:
        searches.append(query)
        return list(TEXTS)

    def build(kind=FunctionAgent, provider="openai", **fields):
        return kind(**{"llm": client(provider, server), "tools": [search], **fields})

    return build


async def watch(agent, *arguments, **options):
    """A run's result, its events, and all that it has shown or kept, as text."""
    run = agent.run(*arguments or [QUESTION], **options)
    events = [event async for event in run.stream_events(**ALL_EVENTS)]
    result, memory = await run, await run.ctx.store.get("memory")
    kept = (result, events, await memory.aget_all(), await run.ctx.store.get_state())
    raws = [getattr(event, "raw", None) for event in (result, *events)]
    return result, events, repr((kept, raws, dict(kept[-1].items())))


def lasting(agent, saved=None):
    """A Context that keeps its memory, which LlamaIndex's JSON serializer leaves out."""
    if OLD:
        return Context.from_dict(agent, saved, PickleSerializer()) if saved else Context(agent)
    return Context(agent, saved, PickleSerializer())


def streamed(events):
    return "".join(event.delta for event in events if isinstance(event, AgentStream))


@kinds
@streams
async def test_a_sample_repeats_the_last_call_and_no_tool(build, server, searches, kind, streaming):
    server.script = script("Rollo", "It was Rollo.")
    guarded = with_confidence(build(kind, streaming=streaming), **STRICT)
    result, events, _ = await watch(guarded)
    confidence = get_confidence(result)
    assert (str(result), confidence.answer, confidence.abstained) == ("Rollo", "Rollo", False)
    assert [sample.text for sample in confidence.samples] == ["It was Rollo."] * 2
    assert (confidence.evidence.context, confidence.context_from) == (TEXTS, "tool")
    assert (confidence.evidence.question, confidence.evidence.history) == (QUESTION, ())
    _, answer, *samples = ((r.body["messages"], r.body.get("tools")) for r in server.requests)
    assert (samples, searches) == ([answer] * 2, ["raid"])
    assert streamed(events).endswith("Rollo") is streaming


@kinds
@streams
@pytest.mark.parametrize("wrap", [lambda a: a, lambda a: AgentWorkflow([a])], ids=["alone", "team"])
async def test_a_withheld_answer_is_in_no_event_memory_or_store(
    build, server, kind, streaming, wrap
):
    server.script = script(DRAFT, SAMPLE)
    guarded = with_confidence(wrap(build(kind, streaming=streaming)), **STRICT)
    context = Context(guarded)
    result, events, shown = await watch(guarded, ctx=context)
    assert (str(result), get_confidence(result).answer) == (ABSTENTION, DRAFT)
    assert streamed(events).endswith(ABSTENTION) is streaming
    shown += json.dumps(context.to_dict(), default=str)
    assert ABSTENTION in shown and DRAFT not in shown and SAMPLE not in shown


async def test_a_withheld_answers_thinking_is_not_streamed(build):
    class Thinking(ScriptedToolLLM):
        async def astream_chat(self, messages, **kwargs):
            async def chunks(source):
                async for chunk in source:
                    chunk.additional_kwargs["thinking_delta"] = f"Perhaps {DRAFT}."
                    yield chunk

            return chunks(await super().astream_chat(messages))

    agent = build(llm=Thinking(DRAFT, SAMPLE))
    assert f"Perhaps {DRAFT}" in (await watch(with_confidence(agent, samples=1)))[2]
    assert DRAFT not in (await watch(with_confidence(agent, **STRICT)))[2]


@kinds
@streams
async def test_a_recovered_sample_is_what_is_streamed_and_remembered(
    build, server, kind, streaming
):
    server.script = script(DRAFT, "Rollo")
    agent = build(kind, streaming=streaming, structured_output_fn=lambda m: {"said": m[-1].content})
    result, events, shown = await watch(with_confidence(agent, recover=True, threshold=0.6))
    assert (str(result), get_confidence(result).recovered) == ("Rollo", True)
    assert result.structured_response["said"].endswith("Rollo") and DRAFT not in shown
    assert streamed(events).endswith("Rollo") is streaming


@kinds
async def test_in_the_background_the_run_ends_before_its_samples(build, server, searches, kind):
    ended, heard, answering = threading.Event(), [], script("Rollo", "Rollo")
    server.script = lambda r: (not r.temperature or ended.wait(30)) and answering(r)
    options = {"background": True, "on_confidence": heard.append, "samples": 2}
    result = await with_confidence(build(kind), **options).run(QUESTION)
    assert (str(result), get_confidence(result).status, heard) == ("Rollo", "skipped", [])
    ended.set()
    await asyncio.to_thread(uqconf.flush, 30)
    assert ([c.value for c in heard], searches) == ([1], ["raid"])


@kinds
async def test_the_system_prompt_is_context_and_the_react_header_is_not(build, kind):
    policy = "Every plan includes 20 GB of storage. Support answers within 2 days on weekdays."
    confidences = []
    for size in (20, 75):
        llm = ScriptedToolLLM(f"Every plan includes {size} GB of storage.")
        guarded = with_confidence(build(kind, llm=llm, system_prompt=policy), **STRICT)
        confidences.append(get_confidence(await guarded.run("How much storage do I get?")))
    assert [(c.abstained, c.context_from) for c in confidences] == [
        (False, "prompt"),
        (True, "prompt"),
    ]
    assert "Tool Name" not in str(confidences[0].evidence.context)


async def test_a_refusal_is_served_without_the_thought_before_it(build):
    llm = ScriptedLLM(f"Thought: Perhaps {DRAFT}.\nAnswer: The context does not say.")
    result, _, shown = await watch(with_confidence(build(ReActAgent, llm=llm), **STRICT))
    assert str(result) == "The context does not say." and DRAFT not in shown


@kinds
@streams
async def test_an_answer_that_was_cut_off_is_known_to_be(build, server, kind, streaming):
    server.script = lambda request: Answer(says(request, "It was"), finish_reason="length")
    result = await with_confidence(build(kind, streaming=streaming), samples=1).run(QUESTION)
    assert get_confidence(result).evidence.stop == "length"


@pytest.mark.newest
async def test_a_draft_that_a_react_agent_cannot_read_is_not_shown_either(build):
    llm = ScriptedLLM([f"Answer: {DRAFT}", "Thought: Well.\nAnswer: Rollo"], "Rollo")
    result, _, shown = await watch(with_confidence(build(ReActAgent, llm=llm), **STRICT))
    assert (str(result), get_confidence(result).value) == ("Rollo", 1) and DRAFT not in shown
    assert "Error while parsing" in llm.calls[1].prompt


@kinds
async def test_with_no_threshold_the_answer_streams_before_the_model_has_finished(
    build, server, kind
):
    server.script = lambda request: Answer(says(request, "It was Rollo."), chunk_delay=60)
    run = with_confidence(build(kind)).run(QUESTION)
    first = await anext(e async for e in run.stream_events() if isinstance(e, AgentStream))
    assert first.delta in ("It", "Thought:") and (server.in_flight, server.count) == (1, 1)
    await run.cancel_run()


@kinds
async def test_a_sample_that_wants_a_tool_disagrees_and_gets_none(build, server, searches, kind):
    answering = script("Rollo", None)
    server.script = lambda r: calls(r, "search", query="more") if r.temperature else answering(r)
    confidence = get_confidence(await with_confidence(build(kind), samples=2).run(QUESTION))
    assert (confidence.value, confidence.failed_calls, searches) == (0, 0, ["raid"])


@kinds
async def test_a_probe_rewrites_the_question_and_the_tools_results(build, server, kind):
    server.script = script("Rollo", "Rollo")
    await with_confidence(build(kind), Estimator(probes=[Shout()], samples=1)).run(QUESTION)
    assert all(text.upper() in server.requests[-1].prompt for text in (QUESTION, *TEXTS))


@kinds
@pytest.mark.parametrize("keeper", ["memory", "buffer", "ctx", "restored"])
async def test_a_later_turn_sees_what_was_served_and_the_earlier_results(
    build, server, kind, keeper
):
    server.script = script(DRAFT, SAMPLE)
    guarded = with_confidence(build(kind), **STRICT)
    memory = Memory.from_defaults() if keeper == "memory" else ChatMemoryBuffer(token_limit=2000)
    kept = {"ctx": lasting(guarded)} if keeper in ("ctx", "restored") else {"memory": memory}
    await guarded.run(QUESTION, **kept)
    if keeper == "restored":
        kept = {"ctx": lasting(guarded, kept["ctx"].to_dict(PickleSerializer()))}
    server.script = script("Odo", "Odo")
    confidence = get_confidence(await guarded.run("Say who defended Paris.", **kept))
    evidence = confidence.evidence
    assert evidence.history == (("user", QUESTION), ("assistant", ABSTENTION))
    assert (evidence.question, confidence.abstained) == ("Say who defended Paris.", False)
    assert TEXTS[1] in evidence.context[0] and DRAFT not in server.requests[-1].prompt


@kinds
async def test_an_earlier_turns_results_count_beside_this_turns(build, server, kind):
    found = iter(TEXTS)
    tool = FunctionTool.from_defaults(lambda query: next(found), name="search")
    guarded, memory = with_confidence(build(kind, tools=[tool]), **STRICT), Memory.from_defaults()
    for answer in (TEXTS[0], " ".join(TEXTS)):
        server.script = script(answer, answer)
        confidence = get_confidence(await guarded.run("What happened next?", memory=memory))
    assert (confidence.evidence.context, confidence.abstained) == (TEXTS[::-1], False)


@pytest.mark.parametrize("first", [FunctionAgent, ReActAgent])
@kinds
async def test_after_a_handoff_the_last_agent_is_sampled_and_the_reason_is_no_context(
    build, server, searches, first, kind
):
    def reply(request):
        if request.model == "gpt-4o-mini":
            return calls(request, "handoff", to_agent="annals", reason=f"It may be {SAMPLE}.")
        return says(request, "Rollo") if searches else calls(request, "search", query="raid")

    server.script, small = reply, client("openai", server, model="gpt-4o-mini")
    desk = build(first, name="desk", description="Greets.", llm=small)
    annals = build(kind, name="annals", description="Knows.")
    team = AgentWorkflow([desk, annals], root_agent="desk")
    result = await with_confidence(team, **STRICT).run(QUESTION)
    evidence = get_confidence(result).evidence
    assert (str(result), result.current_agent_name) == ("Rollo", "annals")
    assert (evidence.llm, evidence.context, evidence.question) == ("gpt-4o", TEXTS, QUESTION)
    assert (server.count, team.agents["desk"].llm) == (5, small)


@kinds
async def test_a_tool_that_ends_the_run_is_served_unscored(build, server, kind):
    server.script, heard = script(DRAFT, SAMPLE), []
    tool = FunctionTool.from_defaults(lambda query: "Shipped.", name="search", return_direct=True)
    guarded = with_confidence(build(kind, tools=[tool]), on_confidence=heard.append, **STRICT)
    result = await guarded.run(QUESTION)
    assert (str(result), [get_confidence(result)], server.count) == ("Shipped.", heard, 1)
    assert (heard[0].status, heard[0].abstained) == ("skipped", False)


async def test_a_guarded_engine_that_ends_the_run_keeps_its_confidence(build, server):
    server.script = script(DRAFT, SAMPLE)
    engine = with_confidence(engine_of(unsure()), **STRICT)
    tool = QueryEngineTool.from_defaults(engine, name="search", return_direct=True)
    result = await with_confidence(build(tools=[tool])).run(QUESTION)
    assert (str(result), get_confidence(result).abstained) == (ABSTENTION, True)


class Leader(BaseModel):
    name: str


@pytest.mark.parametrize("team", [False, True], ids=["alone", "team"])
@pytest.mark.parametrize("way", ["output_cls", "structured_output_fn"])
@pytest.mark.parametrize(("sample", "structured"), [(DRAFT, {"name": DRAFT}), (SAMPLE, None)])
async def test_only_a_served_answer_is_given_its_structure(
    build, server, team, way, sample, structured
):
    def reply(request):
        if "provided schema" not in request.prompt:
            return script(DRAFT, sample)(request)
        named = {"name": DRAFT}
        return calls(request, "Leader", **named) if "tools" in request.body else json.dumps(named)

    server.script = reply
    option = {way: Leader if way == "output_cls" else lambda said: {"name": said[-1].content}}
    agent = AgentWorkflow([build()], **option) if team else build(**option)
    result, _, shown = await watch(with_confidence(agent, threshold=0.1, samples=2))
    assert (result.structured_response, DRAFT in shown) == (structured, structured is not None)
    assert server.count == 4 + (way == "output_cls" and structured is not None)


async def test_on_abstain_can_give_a_structured_answer_or_another_guards(build):
    agent = build(llm=ScriptedToolLLM(DRAFT, SAMPLE), output_cls=Leader)
    fields = {"structured_response": {"name": "?"}, "current_agent_name": "desk"}
    unknown = AgentOutput(response=ChatMessage("Unknown."), **fields)
    result = await with_confidence(agent, on_abstain=lambda *_: unknown, **STRICT).run(QUESTION)
    assert (str(result), result.get_pydantic_model(Leader).name) == ("Unknown.", "?")
    backup = with_confidence(engine_of(sure()), samples=1)
    guarded = with_confidence(agent, on_abstain=lambda _, __, q: backup.aquery(q), **STRICT)
    result = await guarded.run(QUESTION)
    assert (str(result), get_confidence(result).value) == ("Rollo", 1)


@pytest.mark.newest
@kinds
@pytest.mark.parametrize("team", [False, True], ids=["alone", "team"])
@pytest.mark.parametrize("iterations", [1, 2])
async def test_the_answer_forced_at_the_last_iteration_is_guarded(
    build, server, kind, team, iterations
):
    def reply(request):
        if "maximum number of iterations" not in request.prompt:
            return script(DRAFT, SAMPLE)(request)
        return SAMPLE if request.temperature else f"{DRAFT}, I suppose."

    server.script, heard = reply, []
    agent = AgentWorkflow([build(kind)]) if team else build(kind)
    guarded = with_confidence(agent, on_confidence=heard.append, **STRICT)
    limits = {"max_iterations": iterations, "early_stopping_method": "generate"}
    result, events, shown = await watch(guarded, **limits)
    assert (str(result), [c.answer for c in heard]) == (ABSTENTION, [f"{DRAFT}, I suppose."])
    assert DRAFT not in shown and streamed(events).count(ABSTENTION) == 1


async def test_an_agent_that_gives_up_raises_its_own_error_and_shows_no_draft(build, server):
    server.script = script(DRAFT, SAMPLE)
    run = with_confidence(build(), **STRICT).run(QUESTION, max_iterations=2)
    events = [event async for event in run.stream_events()]
    with pytest.raises(WorkflowRuntimeError, match="Max iterations"):
        await run
    assert DRAFT not in repr(events) and server.count == 2


@kinds
async def test_after_a_raised_abstention_the_conversation_goes_on(build, server, kind):
    server.script = script(DRAFT, SAMPLE)
    guarded = with_confidence(build(kind), on_abstain=LowConfidenceError, **STRICT)
    run = guarded.run(QUESTION, ctx=lasting(guarded))
    events = [event async for event in run.stream_events()]
    with pytest.raises(WorkflowRuntimeError if OLD else LowConfidenceError, match="withheld"):
        await run
    assert DRAFT not in repr(events) and ABSTENTION not in streamed(events)
    server.script = script("Odo", "Odo")
    result = await guarded.run("Name a defender.", ctx=run.ctx)
    assert get_confidence(result).evidence.history[-1] == ("assistant", ABSTENTION)
    assert (str(result), server.requests[-1].body["messages"][-1]["role"]) == ("Odo", "user")


async def test_runs_at_the_same_time_keep_their_own_evidence(build, server):
    async def search(query: str) -> str:
        await asyncio.sleep(0.001 * (8 - int(query)))
        return f"Ship {query} is blue."

    def reply(request):
        number = request.body["messages"][0]["content"]
        if len(request.body["messages"]) == 1:
            return calls(request, "search", query=number)
        return SAMPLE if request.temperature and int(number) % 2 else f"Ship {number} is blue."

    server.script, guarded = reply, with_confidence(build(tools=[search]), **STRICT)
    for n, result in enumerate(await asyncio.gather(*(guarded.run(str(n)) for n in range(8)))):
        assert get_confidence(result).evidence.context == (f"Ship {n} is blue.",)
        assert str(result) == (ABSTENTION if n % 2 else f"Ship {n} is blue.")


async def test_a_guarded_agent_can_be_the_tool_of_another(build):
    inner = with_confidence(build(llm=ScriptedToolLLM(DRAFT, SAMPLE)), **STRICT)

    async def ask(question: str) -> str:
        return str(await inner.run(question))

    llm = ScriptedToolLLM(['ask({"question": "Who?"})', "Nobody"], "Nobody")
    result = await with_confidence(build(llm=llm, tools=[ask]), **STRICT).run(QUESTION)
    assert (str(result), get_confidence(result).evidence.context) == ("Nobody", (ABSTENTION,))


async def test_a_run_that_waited_for_a_person_is_guarded_when_it_is_restored(build):
    async def confirm(ctx: Context) -> str:
        asking = {"waiter_event": InputRequiredEvent(), "waiter_id": "sure"}
        return (await ctx.wait_for_event(HumanResponseEvent, **asking)).response

    llm = ScriptedToolLLM(["confirm({})", DRAFT], SAMPLE)
    guarded = with_confidence(build(llm=llm, tools=[confirm]), **STRICT)
    run = guarded.run(QUESTION, ctx=lasting(guarded))
    await anext(e async for e in run.stream_events() if isinstance(e, InputRequiredEvent))
    saved = run.ctx.to_dict(PickleSerializer())
    await run.cancel_run()
    run = guarded.run(ctx=lasting(guarded, saved))
    run.ctx.send_event(HumanResponseEvent(response="Yes."))
    evidence = get_confidence(result := await run).evidence
    assert (str(result), evidence.question, evidence.context) == (ABSTENTION, QUESTION, ("Yes.",))


@streams
async def test_the_answers_log_probabilities_are_those_of_all_its_tokens(build, server, streaming):
    server.script = "It was Rollo."
    guarded = with_confidence(
        build(streaming=streaming), Estimator(signals=[TokenProbability()], samples=1)
    )
    assert get_confidence(await guarded.run(QUESTION)).evidence.logprobs == (-0.1,) * 3


@pytest.mark.newest
async def test_the_ollama_client_is_guarded_too(build, server):
    server.script = script(DRAFT, SAMPLE)
    result, _, shown = await watch(with_confidence(build(provider="ollama"), **STRICT))
    assert (str(result), get_confidence(result).evidence.context) == (ABSTENTION, TEXTS)
    assert DRAFT not in shown


async def test_the_users_agent_is_unchanged_and_its_type_and_steps_are_kept(build):
    class Noting(FunctionAgent):
        pass

    noted = []

    @step(workflow=Noting)
    async def note(event: ToolCallResult) -> None:
        noted.append(event.tool_name)

    agent = build(Noting, llm=ScriptedToolLLM(['search({"query": "raid"})', DRAFT], SAMPLE))
    before = dict(vars(agent))
    guarded = with_confidence(agent, envelope=True, confidence_key="trust", **STRICT)
    result = await guarded.run(QUESTION)
    assert (str(result["output"]), result["trust"]["abstained"]) == (ABSTENTION, True)
    assert isinstance(guarded, Noting) and guarded.llm is agent.llm and noted == ["search"]
    assert vars(agent) == before
    plain = await agent.run(QUESTION)
    assert (str(plain), get_confidence(plain, None)) == (DRAFT, None)


async def test_an_answer_that_went_past_the_guard_is_not_served_as_scored(build):
    class Own(FunctionAgent):
        async def take_step(self, *_):
            return AgentOutput(response=ChatMessage(DRAFT), current_agent_name=self.name)

    result = await with_confidence(build(Own), **STRICT).run(QUESTION)
    assert (str(result), get_confidence(result).status) == (ABSTENTION, "failed")


async def test_what_cannot_be_guarded_is_refused(build):
    guarded = with_confidence(build())
    for agent in (guarded, AgentWorkflow([guarded]), with_confidence(AgentWorkflow([build()]))):
        with pytest.raises(TypeError, match="already scores"):
            with_confidence(agent)
    with pytest.raises(TypeError, match="support CodeActAgent"):
        with_confidence(AgentWorkflow([CodeActAgent(lambda code: code, llm=sure())]))
    with pytest.raises(WorkflowRuntimeError if OLD else TypeError, match="Pass the AgentWorkflow"):
        await AgentWorkflow([guarded]).run(QUESTION)
