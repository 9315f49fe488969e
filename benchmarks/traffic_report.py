"""Time `uqconf report` on a large log, and take its peak memory. Linux and macOS.

    python benchmarks/traffic_report.py [--rows 100000] [--keep FOLDER]

The log is made up and seeded: four weeks of a shop's assistant, with Markdown answers, four
passages and five samples to a request. Half of the requests repeat a popular question, one
answer in ten is wrong, and in the last week billing's documents go astray. A pool of requests is
scored for real, and the log's lines are those under new names, ids, times and tags.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

from uqconf import Confidence, Estimator, Evidence, Reply, fit
from uqconf.files import json_line

POOL, LABELLED = 600, 300
START, LENGTH = datetime(2026, 3, 2, tzinfo=UTC), timedelta(weeks=4)
PLAN = "Aaaaaa"
FACTS = {
    "billing": ("When is an invoice due", "Invoices on the {} plan are due within {} days."),
    "storage": ("How much storage do I get", "The {} plan includes {} GB of storage."),
    "delivery": ("What does delivery cost", "Delivery on the {} plan costs {} euros an order."),
    "returns": ("How long can I return an order", "The {} plan allows returns for {} days."),
}
POLICIES = (
    "You can change your plan at any time from the settings page of your account.",
    "Changes take effect at the start of the next billing period, and we email a confirmation.",
    "Our support team is available by chat on every working day, and by email at weekends.",
    "An administrator can add or remove members, and see what each of them has ordered.",
    "Prices include tax where the law requires it, and are shown in your local currency.",
    "If a payment fails, we try the same card again before the account is paused.",
    "A copy of each receipt stays in your account for as long as the account is open.",
    "Orders that contain fragile goods are packed separately and may arrive later.",
    "Gift cards never expire, but they cannot be exchanged for cash or used for subscriptions.",
    "Closing an account deletes its files and order history, so export them beforehand.",
)


def request(rng: Random, topic: str, trouble: float) -> tuple[Evidence, bool]:
    """One request's evidence, and whether its answer is right."""
    question, fact = FACTS[topic]
    truth, policies = rng.randrange(10, 90), rng.sample(POLICIES, 3)
    passages = [" ".join(rng.sample(POLICIES, 8)) for _ in range(3)]
    passages.insert(rng.randrange(4), " ".join([*policies, fact.format(PLAN, truth)]))
    correct, declines, empty = (rng.random() > trouble, *(rng.random() < trouble / 4 for _ in "ab"))

    def said(error: float) -> str:
        number = truth + rng.randrange(1, 9) * (rng.random() < error)
        notes = "\n".join(f"- {policy}" for policy in rng.sample(policies, rng.randrange(1, 4)))
        return (
            f"Happy to help! {fact.format(PLAN, f'**{number}**')}\n\n### Good to know\n{notes}\n\n"
            "Let me know if there is anything else that I can do for you."
        )

    answer = "I'm sorry, I couldn't find that in the documents." if declines else said(not correct)
    costs = {"input_tokens": 640, "output_tokens": 90, "temperature": 1.0}
    replies = tuple(Reply(said(0.03 if correct else 0.5), **costs) for _ in range(5))
    if rng.random() < 0.01:
        replies = (Reply(error="RateLimitError 429"),) * 5
    context = () if empty else tuple(passages)
    asked = f"{question} on the {PLAN} plan?"
    evidence = Evidence(answer, replies, asked, context, llm="assistant", nothing_found=empty)
    return evidence, correct and not empty


def plan(number: int) -> str:
    """A name as long as the pool's, so that the claims keep their places."""
    return "".join(Random(number).choices("bdfgklmnprstvaeiou", k=len(PLAN))).title()


def write(folder: Path, rows: int) -> None:
    rng, estimator = Random(0), Estimator(threshold=0.6)
    pools: dict[tuple[str, bool], list[tuple[Evidence, Confidence]]] = {}
    for topic, astray in [*((topic, False) for topic in FACTS), ("billing", True)]:
        made = (request(rng, topic, 0.7 if astray else 0.1)[0] for _ in range(POOL // 5))
        pools[topic, astray] = [(evidence, estimator.score_evidence(evidence)) for evidence in made]
    labelled = (request(rng, rng.choice(list(FACTS)), 0.1) for _ in range(LABELLED))
    fit(
        [{**e.to_record(), "correct": right, "group": n} for n, (e, right) in enumerate(labelled)]
    ).save(folder / "profile.json")
    with (folder / "traffic.jsonl").open("w", encoding="utf-8") as file:
        for number in range(rows):
            topic, popular = rng.choice(list(FACTS)), rng.random() < 0.5
            astray = topic == "billing" and number > 0.75 * rows
            evidence, confidence = rng.choice(pools[topic, astray])
            line = {
                **evidence.to_record(),
                "id": f"{rng.getrandbits(128):032x}",
                "time": (START + LENGTH * number / rows).isoformat(),
                "trace_id": f"{rng.getrandbits(128):032x}",
                "tags": [topic, rng.choice(["web", "app"])],
                "confidence": confidence.to_dict(),
            }
            name = plan(int(rng.paretovariate(0.5)) if popular else rng.getrandbits(32))
            file.write(json_line(line).replace(PLAN, name))


def measure(folder: Path, *arguments: str) -> str:
    command = [Path(sys.executable).with_name("uqconf"), *arguments]
    began = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=sys.stderr) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        sys.exit("The command failed.")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    seconds, cpu = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    return f"| `uqconf {' '.join(arguments)}` | {seconds:.0f} | {cpu:.0f} | {megabytes:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the log and the page")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        write(folder, arguments.rows)
        size = (folder / "traffic.jsonl").stat().st_size / 1e6
        lines = [
            measure(folder, "report", "traffic.jsonl"),
            measure(folder, "report", "traffic.jsonl", "--profile", "profile.json"),
        ]
    print(f"{arguments.rows:,} records, {size:,.0f} MB\n")
    print("| Command | Seconds | CPU seconds | Peak memory, MB |\n|---|---|---|---|")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
