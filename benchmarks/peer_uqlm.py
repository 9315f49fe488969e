"""Score rows with uqlm's default scorers. peer.py runs this in uqlm's own environment.

It reads {"nli_model", "answers", "samples"} from standard input, and writes the scores and the
CPU seconds to the file named by its argument.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from transformers import AutoModelForSequenceClassification, AutoTokenizer
from uqlm import BlackBoxUQ

ORDER = ("contradiction", "neutral", "entailment")


def save_in_uqlms_label_order(name, folder):
    model = AutoModelForSequenceClassification.from_pretrained(name)
    rows = {label.lower(): index for index, label in model.config.id2label.items()}
    order = [rows[label] for label in ORDER]
    model.classifier.weight.data = model.classifier.weight.data[order]
    model.classifier.bias.data = model.classifier.bias.data[order]
    model.config.id2label = dict(enumerate(ORDER))
    model.config.label2id = {label: index for index, label in enumerate(ORDER)}
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(name).save_pretrained(folder)


def main():
    job = json.load(sys.stdin)
    with tempfile.TemporaryDirectory() as folder:
        save_in_uqlms_label_order(job["nli_model"], folder)
        scorer = BlackBoxUQ(use_best=False, device="cpu", nli_model_name=folder)
        # Version 0.6.7 leaves this None for its default scorers, and then fails on it.
        scorer.scorer_names = scorer.scorers
        began = time.process_time()
        data = scorer.score(
            responses=job["answers"], sampled_responses=job["samples"], show_progress_bars=False
        ).data
        seconds = time.process_time() - began
    scores = {key: list(map(float, data[key])) for key in scorer.scorers}
    result = json.dumps({"seconds": seconds, "scores": scores})
    Path(sys.argv[1]).write_text(result, encoding="utf-8")


if __name__ == "__main__":
    main()
