import runpy
from pathlib import Path

import pytest

from uqconf import Estimator

EXAMPLE = Path(__file__).parents[2] / "examples" / "traffic.py"


@pytest.mark.model
def test_the_example_goes_from_a_log_through_labels_to_a_profile_in_use(tmp_path, capsys):
    runpy.run_path(str(EXAMPLE))["main"](tmp_path, samples=0)
    assert Estimator.load(tmp_path / "profile.json").calibration.labels == "a review"
    assert "What is the ferry called?" in (tmp_path / "review.html").read_text(encoding="utf-8")
    assert "What is the name of the ferry? Puffin (a calibrated" in capsys.readouterr().out
