"""What an install costs: megabytes for each package, and CPU seconds for each import.

    python -m venv ../bare && ../bare/bin/pip install .
    ../bare/bin/python benchmarks/footprint.py

It measures the environment that runs it. An import is timed in new processes, with bytecode cached
as pip leaves it, and an adapter's once its framework is loaded.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from importlib.metadata import distributions
from importlib.util import find_spec
from statistics import median

# The package that it needs, what has run before, and what is timed.
STEPS = [
    ("uqconf", "pass", "import uqconf"),
    ("uqconf", "pass", "from uqconf import Estimator"),
    ("uqconf", "pass", "import uqconf; uqconf.score('It opens at 9.', context='It opens at 9.')"),
    ("langchain_core", "from langchain_core.language_models import LLM", "import langchain_uqconf"),
    ("llama_index", "import llama_index.core", "import llamaindex_uqconf"),
]


def sizes() -> dict[str, float]:
    paths = {found.name: [file.locate() for file in found.files or ()] for found in distributions()}
    return {
        name: sum(os.path.getsize(path) for path in own if os.path.isfile(path)) / 1e6
        for name, own in paths.items()
        if name not in ("pip", "setuptools")
    }


def seconds(before: str, timed: str, cache: str) -> float:
    program = f"from time import process_time as t; {before}; a = t(); {timed}; print(t() - a)"
    command = [sys.executable, "-I", "-X", f"pycache_prefix={cache}", "-c", program]
    return float(subprocess.run(command, capture_output=True, check=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=9)
    repeats = parser.parse_args().repeats
    found = sizes()
    for name in sorted(found, key=found.__getitem__, reverse=True):
        print(f"{found[name]:8.1f} MB  {name}")
    print(f"{sum(found.values()):8.1f} MB  in all {len(found)} packages\n")
    with tempfile.TemporaryDirectory() as cache:
        for package, before, timed in STEPS:
            if find_spec(package):
                _first, *times = (seconds(before, timed, cache) for _ in range(repeats + 1))
                print(f"{median(times):8.3f} s   {timed}")


if __name__ == "__main__":
    main()
