"""How both adapters hold under load, with default settings and chatty answers from a context.

    python benchmarks/load.py crowd [--requests 200] [--delay 8] [--server]
    python benchmarks/load.py stalls [--only "1,000 passages"]
    python benchmarks/load.py stopping

`crowd` compares many requests at once with one alone. The model sleeps for `delay` seconds; with
`--server`, it is the real OpenAI client, calling a loopback server in another process.
`stalls` finds the longest that the event loop is held up, each case in a fresh process.
`stopping` times early stopping on samples that keep it undecided. Measure on an idle machine.
"""

import argparse
import asyncio
import gc
import itertools
import multiprocessing
import re
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from random import Random

CROWD_GOAL, STALL_GOAL_MS = 1.2, 20
# Passages, sentences in each, sentences in the answer, samples.
SIZES = {
    "first use": (4, 6, 3, 5),
    "1,000 passages": (1000, 8, 3, 5),
    "5,000 passages": (5000, 8, 3, 5),
    "5,000 passages, short answer": (5000, 8, 0, 5),
    "20 long passages": (20, 2000, 3, 5),
    "200,000-character answer": (4, 600, 2200, 5),
    "1,000 samples": (4, 6, 3, 1000),
}
OPENINGS = ("Good question!", "Happy to help.", "Sure, here you go.", "Thanks for asking!")
FACTS = (
    "The {0} plan keeps deleted {1} files for **{2} days**, after which they are removed.",
    "An admin can export up to {2} {1} reports a month from the {0} settings page.",
    "Orders of {1} parts ship from the {0} warehouse within {2} hours of payment.",
    "To add a {1} seat to a {0} workspace costs ${2} a year, billed with the next invoice.",
)
_turns = itertools.count()


@cache
def facts(topic, count):
    """Each topic has its own sentences, so that no cache can flatter a run."""
    rng = Random(topic)

    def name():
        return "".join(rng.choices(["ka", "lo", "mi", "ren", "tu", "vas", "po", "del", "sha"], k=4))

    return [FACTS[i % 4].format(name().title(), name(), rng.randint(2, 900)) for i in range(count)]


def passages(topic, size):
    count, each = size[:2]
    found = facts(topic, count * each)
    return [" ".join(found[i : i + each]) for i in range(0, len(found), each)]


def question(topic):
    return f"What should I know about ticket {topic}?"


def reply(prompt, size):
    """A chatty answer. No two are the same."""
    topic, turn = int(re.findall(r"about ticket (\d+)", prompt[-500:])[-1]), next(_turns)
    said = facts(topic, size[0] * size[1])[: size[2] or 1]
    if not size[2]:
        return said[0]
    said = Random(turn).sample(said, len(said)) if len(said) < 10 else said
    listed = "\n".join(f"- {fact}" for fact in said)
    return f"{OPENINGS[turn % 4]}\n\n{listed}\n\nLet me know if you need anything else{'!' * (turn % 7 + 1)}"


def langchain(size, delay, url):
    """Return the bare chain's sync and async calls, the guarded one's, and `get_confidence`."""
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langchain_core.prompts import ChatPromptTemplate
    from langchain_core.runnables import RunnableLambda

    from langchain_uqconf import get_confidence, with_confidence

    class Sleeping(BaseChatModel):
        temperature: float = 0.0
        _llm_type = property(lambda self: "sleeping")

        def _generate(self, messages, stop=None, **more):
            time.sleep(delay)
            return said(messages)

        async def _agenerate(self, messages, stop=None, **more):
            await asyncio.sleep(delay)
            return said(messages)

    def said(messages):
        message = AIMessage(reply(messages[-1].content, size))
        return ChatResult(generations=[ChatGeneration(message=message)])

    def joined(given):
        return {**given, "context": "\n\n".join(given["context"])}

    model = Sleeping()
    if url:
        from langchain_openai import ChatOpenAI

        model = ChatOpenAI(model="gpt-4o", base_url=url, api_key="loopback", temperature=0)
    template = ChatPromptTemplate.from_template("{context}\n\nQuestion: {question}")
    chain = RunnableLambda(joined) | template | model
    guarded = with_confidence(chain, samples=size[3], threshold=0.5)

    def given(topic):
        return {"context": passages(topic, size), "question": question(topic)}

    calls = [(one.invoke, one.ainvoke) for one in (chain, guarded)]
    return given, *calls, get_confidence


def llamaindex(size, delay, url):
    from llama_index.core.llms import CompletionResponse, CustomLLM, LLMMetadata
    from llama_index.core.llms.callbacks import llm_completion_callback
    from llama_index.core.query_engine import RetrieverQueryEngine
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.schema import NodeWithScore, TextNode

    from llamaindex_uqconf import get_confidence, with_confidence

    class Sleeping(CustomLLM):
        temperature: float = 0.0
        metadata = property(lambda self: LLMMetadata(context_window=4_000_000))

        @llm_completion_callback()
        def complete(self, prompt, formatted=False, **more):
            time.sleep(delay)
            return CompletionResponse(text=reply(prompt, size))

        @llm_completion_callback()
        async def acomplete(self, prompt, formatted=False, **more):
            await asyncio.sleep(delay)
            return CompletionResponse(text=reply(prompt, size))

        def stream_complete(self, prompt, formatted=False, **more):
            yield self.complete(prompt)

    class Shelf(BaseRetriever):
        def _retrieve(self, query_bundle):
            return nodes[query_bundle.query_str]

    def given(topic):
        found = [NodeWithScore(node=TextNode(text=t), score=1.0) for t in passages(topic, size)]
        nodes[question(topic)] = found
        return question(topic)

    nodes, model = {}, Sleeping()
    if url:
        from llama_index.llms.openai import OpenAI

        model = OpenAI(model="gpt-4o", api_base=url, api_key="loopback", temperature=0)
    engine = RetrieverQueryEngine.from_args(Shelf(), llm=model)
    guarded = with_confidence(engine, samples=size[3], threshold=0.5)
    return given, *[(one.query, one.aquery) for one in (engine, guarded)], get_confidence


ADAPTERS = {"LangChain": langchain, "LlamaIndex": llamaindex}


def serve(delay, connection):
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from support.providers import Answer, ProviderServer

    def script(request):
        return Answer(reply(request.prompt, SIZES["first use"]), delay=delay)

    with ProviderServer(script, keep=False) as server:
        connection.send(server.openai_url)
        connection.recv()


@contextmanager
def served(delay):
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.Process(target=serve, args=(delay, theirs), daemon=True)
    server.start()
    try:
        yield ours.recv()
    finally:
        ours.send("stop")
        server.join()


async def at_once(calls, inputs, asynchronous):
    """For each input, the seconds from the common start to its output, and the output."""
    began = time.perf_counter()

    def timed(output):
        return time.perf_counter() - began, output

    async def one(given):
        return timed(await calls[1](given))

    if asynchronous:
        return await asyncio.gather(*map(one, inputs))
    with ThreadPoolExecutor(len(inputs)) as threads:
        return list(threads.map(lambda given: timed(calls[0](given)), inputs))


async def crowd(requests, delay, url):
    print(f"### {requests} requests at once, {delay:g} s for each call; goal {CROWD_GOAL}\n")
    print(f"{'':18}alone s  median  slowest  bare slowest  CPU ms each  bare  lost  withheld")
    topics = itertools.count()
    for (name, build), asynchronous in itertools.product(ADAPTERS.items(), (False, True)):
        given, bare, guarded, get_confidence = build(SIZES["first use"], delay, url)
        runs, cpu = [], []
        # The first run opens the client and loads the weights.
        for calls, count in ((guarded, 1), (guarded, 1), (bare, requests), (guarded, requests)):
            inputs = [given(next(topics)) for _ in range(count)]
            used = time.process_time()
            runs.append(await at_once(calls, inputs, asynchronous))
            cpu.append(1000 * (time.process_time() - used) / count)
        (alone,), bare_times, times = ([seconds for seconds, _ in run] for run in runs[1:])
        found = [get_confidence(output) for _, output in runs[-1]]
        lost = sum(c.status != "scored" or c.failed_calls > 0 for c in found)
        print(
            f"{name:11}{'async' if asynchronous else 'sync':7}{alone:7.2f}"
            f"{statistics.median(times) / alone:7.2f}x{max(times) / alone:8.2f}x"
            f"{max(bare_times) / delay:13.2f}x{cpu[3]:13.1f}{cpu[2]:6.1f}{lost:6}"
            f"{sum(c.abstained for c in found):10}",
            flush=True,
        )


async def longest_stall(call, given):
    """In ms: the longest gap between the loop's turns, its own CPU in one, and a collection."""
    clocks, worst, began = (time.perf_counter, time.thread_time), [0.0, 0.0, 0.0], [0.0]

    def collecting(phase, info):
        if phase == "stop":
            worst[2] = max(worst[2], time.thread_time() - began[0])
        began[0] = time.thread_time()

    gc.collect()
    gc.callbacks.append(collecting)
    task = asyncio.create_task(call(given))
    while not task.done():
        before = [clock() for clock in clocks]
        turned = asyncio.get_running_loop().create_future()
        asyncio.get_running_loop().call_later(0.001, turned.set_result, None)
        await turned
        for index, clock in enumerate(clocks):
            worst[index] = max(worst[index], clock() - before[index])
    gc.callbacks.remove(collecting)
    return [1000 * seconds for seconds in worst], task.result()


def stall_case(adapter, case):
    given, bare, guarded, get_confidence = ADAPTERS[adapter](SIZES[case], 0.05, None)

    async def both():
        await bare[1](given(0))  # The framework's own first use.
        alone, _ = await longest_stall(bare[1], given(0))
        found, output = await longest_stall(guarded[1], given(0))
        assert get_confidence(output).status == "scored", get_confidence(output)
        return found, alone[0]

    return asyncio.run(both())


def stalls(only):
    print(f"### The longest stall of the event loop, in ms; goal {STALL_GOAL_MS}\n")
    print(f"{'':42}stall  loop's CPU  collection  bare stall")
    for case, adapter in itertools.product([only] if only else SIZES, ADAPTERS):
        with ProcessPoolExecutor(1) as fresh:
            (wall, own, collection), bare = fresh.submit(stall_case, adapter, case).result()
        figures = f"{wall:5.0f}{own:12.0f}{collection:12.0f}{bare:12.0f}"
        print(f"{case:30}{adapter:12}{figures}", flush=True)


def stopping():
    from uqconf import Estimator

    print("### Early stopping on a close case\n\nbudget  drawn  CPU s")
    for budget in (50, 125, 250, 500, 1000):
        estimator = Estimator(samples=budget, threshold=0.5, early_stop=True)
        said, used = itertools.cycle(["Rollo", "Odo"]), time.process_time()
        found = estimator.assess(lambda _, said=said: next(said), "Who led the raiders?", "Rollo")
        print(f"{budget:6}{found.calls:7}{time.process_time() - used:7.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["crowd", "stalls", "stopping"])
    parser.add_argument("--requests", type=int, default=200)
    parser.add_argument("--delay", type=float, default=8.0, help="seconds for each call")
    parser.add_argument("--server", action="store_true", help="use the real OpenAI client")
    parser.add_argument("--only", choices=SIZES, help="one case of the stalls")
    options = parser.parse_args()
    if options.part == "stalls":
        stalls(options.only)
    elif options.part == "stopping":
        stopping()
    elif options.server:
        with served(options.delay) as url:
            asyncio.run(crowd(options.requests, options.delay, url))
    else:
        asyncio.run(crowd(options.requests, options.delay, None))


if __name__ == "__main__":
    main()
