"""Fit every weight that ships in `uqconf/claims/weights`.

    python -m fitting.rebuild DATA [--without-nli]

DATA holds `grounded/ragtruth_*.jsonl`, of which three groups in five are used. RAGTruth (Niu et
al. 2024; MIT licence) was labelled by people. The cases and sentences in this folder are
model-written and model-labelled. The NLI model's verdicts are kept in `runs/`, so a second run,
or one that was stopped, takes minutes where the first takes most of an hour.

Released weights must keep their values: new ones need new file names, and a new version of the
signals in `uqconf.signals.claims`.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any

from fitting import data, kinds, misses, steps
from fitting.inference_cache import CachedEntailment
from uqconf.claims.weights import FOLDER, stored
from uqconf.presets import CLAIMS_NLI_MODEL
from uqconf.similarity.entailment import fastest_precision

MULTILINGUAL_MODEL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"


def write(name: str, weights: Any, folder: Path) -> None:
    text = json.dumps(weights, ensure_ascii=False, separators=(",", ":"))
    (folder / f"{name}-v1.json").write_text(text + "\n", encoding="utf-8")
    stored.cache_clear()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--without-nli", action="store_true", help="leave `semantic` as it is")
    options = parser.parse_args()

    answers = [*data.cases(), *data.ragtruth(options.data)]
    write("kinds", kinds.fit(kinds.labelled(answers, options.data)), FOLDER)
    fitter = steps.Fitter(steps.read([*answers, *misses.missed(answers)]))
    write("words", fitter.words(), FOLDER)
    if not options.without_nli:
        names = CLAIMS_NLI_MODEL, MULTILINGUAL_MODEL
        models = [CachedEntailment(name, "cpu", fastest_precision("cpu")) for name in names]
        write("nli", fitter.nli(lambda answer: models[answer.foreign]), FOLDER)


if __name__ == "__main__":
    main()
