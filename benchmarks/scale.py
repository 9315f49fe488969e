"""Time `uqconf score` on large files, and take its peak memory. Linux and macOS.

    python benchmarks/scale.py [--rows 100000 1000000] [--jobs 1]

The rows are made up and seeded: a question, a one-word answer and five samples. Every row has
new words, so that any cache fills and none helps from one row to the next.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def write_rows(path: Path, count: int) -> None:
    rng = random.Random(0)

    def word() -> str:
        return "".join(rng.choices(string.ascii_lowercase, k=7)).title()

    with path.open("w", encoding="utf-8") as file:
        for number in range(count):
            answer = word()
            samples = rng.choices([answer, word()], [4, 1], k=5)
            row = {"id": number, "question": f"Who founded {word()}?", "answer": answer}
            file.write(json.dumps({**row, "samples": samples}) + "\n")


def measure(path: Path, count: int, jobs: int) -> tuple[float, float, float]:
    """Return the seconds passed, the CPU seconds, and the largest process's peak in MB."""
    command = [Path(sys.executable).with_name("uqconf"), "score", path, "--jobs", str(jobs)]
    command += ["--preset", "lexical"]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        written = 0
        for line in process.stdout:
            if not line.startswith(b'{"id": %d,' % written):
                sys.exit(f"Row {written} is out of order.")
            written += 1
        _, status, usage = os.wait4(process.pid, 0)
    if status or written != count:
        sys.exit(f"Only {written:,} of {count:,} rows were scored.")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    print(
        "| Rows | Seconds | CPU seconds | CPU ms a row | Peak memory, MB |\n|---|---|---|---|---|"
    )
    for count in arguments.rows:
        with tempfile.TemporaryDirectory() as folder:
            write_rows(path := Path(folder, "rows.jsonl"), count)
            seconds, cpu, peak = measure(path, count, arguments.jobs)
        figures = f"{seconds:.0f} | {cpu:.0f} | {1000 * cpu / count:.2f} | {peak:.0f}"
        print(f"| {count:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
