"""Measure each goal for load, with default settings and chatty answers from a context.

    python benchmarks/load.py crowd [--requests 200] [--delay 8] [--server]
    python benchmarks/load.py limit
    python benchmarks/load.py stalls [--only "1,000 passages"]
    python benchmarks/load.py stopping

`crowd` compares many requests at once with one alone. The model sleeps for `delay` seconds; with
`--server`, it is the real OpenAI client, calling a loopback server in another process.
`limit` shows what a `max_concurrency` of the user's does, and what hung samples do to others.
`stalls` finds the longest that the event loop is held up, each case in a fresh process.
`stopping` times early stopping on samples that keep it undecided. Measure on an idle machine.
"""

import argparse
import asyncio
import gc
import itertools
import logging
import logging.handlers
import multiprocessing
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from load_apps import ADAPTERS, Size, replied, reply

from uqconf import Estimator

CROWD_GOAL, STALL_GOAL_MS = 1.2, 20
SIZES = {
    "first use": Size(),
    "1,000 passages": Size(1000, 8),
    "5,000 passages": Size(5000, 8),
    "5,000 passages, short answer": Size(5000, 8, claims=0),
    "20 long passages": Size(20, 2000),
    "1,000 passages in the prompt": Size(1000, 8, in_prompt=True),
    "5,000 passages in the prompt": Size(5000, 8, in_prompt=True),
    "200,000-character answer": Size(4, 600, claims=2000),
    "1,000 samples": Size(samples=1000),
}


def serve(delay, connection):
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from support.providers import Answer, ProviderServer

    def script(request):
        return Answer(reply(request.prompt, Size()), delay=delay)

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
        given, bare, guarded, get_confidence = build(Size(), delay, url)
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


async def limit(requests=40, most=10, delay=0.2):
    print(f"### max_concurrency={most}, {requests} requests, {delay:g} s for each call\n")
    flying, counts, order = set(), [], []
    log = logging.handlers.BufferingHandler(1000)
    logging.getLogger("uqconf").addHandler(log)

    async def model(prompt):
        flying.add(asyncio.current_task())
        counts.append(len(flying))
        try:
            await asyncio.sleep(1000 if prompt == "Hang?" else delay)
        finally:
            flying.discard(asyncio.current_task())
        return f"Rollo{'!' * (len(counts) % 3)}"

    async def one(estimator, number):
        await estimator.aassess(model, f"Who led raid {number}?", "Rollo")
        order.append(number)

    await asyncio.gather(*(one(Estimator(max_concurrency=most), n) for n in range(requests)))
    late = max(place - number for place, number in enumerate(order))
    print(f"most calls in flight: {max(counts)}")
    print(f"most younger requests that ended before an older one: {late}")
    print(f"warnings: {len(log.buffer)}\n")

    print("### A request behind 20 whose samples hang until a timeout of 2 s\n")
    for bound in (None, most):
        estimator = Estimator(max_concurrency=bound, timeout=2)
        hung = asyncio.gather(*(estimator.aassess(model, "Hang?", "Rollo") for _ in range(20)))
        await asyncio.sleep(1)
        found = await estimator.aassess(model, "Who led the raiders?", "Rollo")
        print(f"max_concurrency={bound}: {found.status} after {found.seconds:.2f} s")
        await hung


async def longest_stalls(call, given):
    """The longest gaps between the loop's turns, in ms: up to the answer, and from then on.

    Each is by the clock and by the process's CPU time, which other processes hardly change.
    """
    clocks, worst = (time.perf_counter, time.process_time), [[0.0, 0.0], [0.0, 0.0]]
    gc.collect()
    replied.clear()
    task = asyncio.create_task(call(given))
    while not task.done():
        before = [clock() for clock in clocks]
        await asyncio.sleep(0.001)
        phase = worst[bool(replied)]
        for index, clock in enumerate(clocks):
            phase[index] = max(phase[index], 1000 * (clock() - before[index]))
    return *worst, task.result()


def stall_case(adapter, case):
    given, bare, guarded, get_confidence = ADAPTERS[adapter](SIZES[case], 0.05, None)

    async def both():
        await bare[1](given(0))  # The framework's own first use.
        alone, _, _ = await longest_stalls(bare[1], given(0))
        answering, scoring, output = await longest_stalls(guarded[1], given(0))
        assert get_confidence(output).status == "scored", get_confidence(output)
        return *scoring, answering[0], alone[0]

    return asyncio.run(both())


def stalls(only):
    print(f"### The longest stall of the event loop, in ms; goal {STALL_GOAL_MS} for scoring\n")
    titles = "scoring", "by CPU time", "answering", "unguarded"
    print(f"{'':42}" + "".join(f"{title:>13}" for title in titles))
    for case, adapter in itertools.product([only] if only else SIZES, ADAPTERS):
        with ProcessPoolExecutor(1) as fresh:
            figures = fresh.submit(stall_case, adapter, case).result()
        print(f"{case:30}{adapter:12}" + "".join(f"{ms:13.0f}" for ms in figures), flush=True)


def stopping():
    print("### Early stopping on a close case\n\nbudget  drawn  CPU s")
    for budget in (50, 125, 250, 500, 1000):
        estimator = Estimator(samples=budget, threshold=0.5, early_stop=True)
        said, used = itertools.cycle(["Rollo", "Odo"]), time.process_time()
        found = estimator.assess(lambda _, said=said: next(said), "Who led the raiders?", "Rollo")
        print(f"{budget:6}{found.calls:7}{time.process_time() - used:7.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["crowd", "limit", "stalls", "stopping"])
    parser.add_argument("--requests", type=int, default=200)
    parser.add_argument("--delay", type=float, default=8.0, help="seconds for each call")
    parser.add_argument("--server", action="store_true", help="use the real OpenAI client")
    parser.add_argument("--only", choices=SIZES, help="one case of the stalls")
    options = parser.parse_args()
    if options.part == "stalls":
        stalls(options.only)
    elif options.part == "limit":
        asyncio.run(limit())
    elif options.part == "stopping":
        stopping()
    elif options.server:
        with served(options.delay) as url:
            asyncio.run(crowd(options.requests, options.delay, url))
    else:
        asyncio.run(crowd(options.requests, options.delay, None))


if __name__ == "__main__":
    main()
