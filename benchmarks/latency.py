"""How long the LangChain adapters make a user wait, as a ratio to the bare call.

    python benchmarks/latency.py [--rounds 15] [--delay 0.5]

The real OpenAI client calls a loopback server, in a process of its own, that takes `delay`
seconds for each call. The cases take turns, so that a busy moment weighs on all of them alike.
Each draws 5 samples, with no early stopping and no checks. "+CPU" is the milliseconds of CPU
that a case adds: a busy machine stretches them, so measure on an idle one.
"""

import argparse
import asyncio
import multiprocessing
import statistics
import sys
import time
from pathlib import Path

QUESTION = "Who led the raiders?"
CONTEXT = "The raiders came up the Seine in 911. They were led by Rollo, who later ruled Rouen."
# The case, the bare call that it is compared with, and the most that the ratio should be.
GOALS = {
    "ChatWithConfidence": ("bare model", 1.15),
    "ChatWithConfidence, threshold": ("bare model", 1.15),
    "ChatWithConfidence, n": ("bare model", 1.15),
    "chain, llm=": ("bare chain", 1.15),
    "chain, select=, threshold": ("bare chain", 1.15),
    "any chain": ("bare chain", 2.1),
}


def serve(delay, connection):
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from support.providers import Answer, ProviderServer

    with ProviderServer(Answer("They were led by Rollo.", delay=delay), keep=False) as server:
        connection.send(server.openai_url)
        connection.recv()


def build(url):
    """Return each case's runnable and input."""
    from langchain_core.output_parsers import StrOutputParser
    from langchain_core.prompts import ChatPromptTemplate
    from langchain_openai import ChatOpenAI

    from langchain_uqconf import ChatWithConfidence, with_confidence

    model = ChatOpenAI(model="gpt-4o", base_url=url, api_key="loopback", temperature=0)
    prompt = ChatPromptTemplate.from_template("{context}\n\nQuestion: {question}")
    chain, given = prompt | model | StrOutputParser(), {"context": CONTEXT, "question": QUESTION}
    return {
        "bare model": (model, QUESTION),
        "ChatWithConfidence": (ChatWithConfidence(model), QUESTION),
        "ChatWithConfidence, threshold": (ChatWithConfidence(model, threshold=0.6), QUESTION),
        "ChatWithConfidence, n": (ChatWithConfidence(model, use_n=True), QUESTION),
        "bare chain": (chain, given),
        "chain, llm=": (with_confidence(chain, llm=model), given),
        "chain, select=, threshold": (with_confidence(chain, select=model, threshold=0.6), given),
        "any chain": (with_confidence(chain), given),
    }


async def seconds(runnable, given, method):
    """The time to the output, or for a stream to its first token; and the output's last part."""
    began, first = time.perf_counter(), None
    result = getattr(runnable, method)(given)
    if method.endswith("invoke"):
        output = await result if method == "ainvoke" else result
        return time.perf_counter() - began, output
    chunks = result if method == "astream" else as_async(result)
    async for output in chunks:
        if first is None and getattr(output, "content", output):
            first = time.perf_counter() - began
    return first, output


async def as_async(chunks):
    for chunk in chunks:
        yield chunk


async def measure(cases, method, rounds):
    from langchain_uqconf import get_confidence

    times, cpu = {name: [] for name in cases}, {name: [] for name in cases}
    for _ in range(rounds + 1):
        for name, (runnable, given) in cases.items():
            used = time.process_time()
            taken, output = await seconds(runnable, given, method)
            cpu[name].append(time.process_time() - used)
            if name in GOALS:
                confidence = get_confidence(output)
                assert (confidence.status, confidence.failed_calls) == ("scored", 0), confidence
            times[name].append(taken)
    # The first round opens the connections.
    return [{name: 1000 * statistics.median(of[name][1:]) for name in cases} for of in (times, cpu)]


async def report(cases, rounds):
    print(f"### Waiting, medians of {rounds} rounds\n")
    print(f"{'':32}{'method':9}{'ms':>7}{'bare ms':>9}{'+CPU':>6}{'ratio':>7}  goal")
    for method in ("invoke", "ainvoke", "stream", "astream"):
        streams = method.endswith("stream")
        chosen = {n: case for n, case in cases.items() if not (streams and "threshold" in n)}
        medians, cpu = await measure(chosen, method, rounds)
        for name, (bare, goal) in GOALS.items():
            if name not in medians:
                continue
            own, base = medians[name], medians[bare]
            verdict = f"{goal} {'met' if own / base <= goal else 'MISSED'}"
            if streams:
                verdict = f"first token {own - base:+.1f} ms"
            figures = f"{own:7.0f}{base:9.0f}{cpu[name] - cpu[bare]:6.0f}{own / base:7.3f}"
            print(f"{name:32}{method:9}{figures}  {verdict}", flush=True)
    print()


def run(rounds, delay):
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.Process(target=serve, args=(delay, theirs), daemon=True)
    server.start()
    try:
        asyncio.run(report(build(ours.recv()), rounds))
    finally:
        ours.send("stop")
        server.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--delay", type=float, default=0.5, help="seconds for each call")
    run(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
