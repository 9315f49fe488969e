import runpy
from pathlib import Path

import pytest

from uqconf import Estimator

EXAMPLE = Path(__file__).parents[2] / "examples" / "calibrate.py"


@pytest.mark.model
def test_the_example_goes_from_questions_to_a_served_answer(tmp_path, capsys):
    runpy.run_path(str(EXAMPLE))["main"](tmp_path)
    assert Estimator.load(tmp_path / "profile.json").calibration.llms == ("google/flan-t5-small",)
    assert "<html" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "What is the name of the ferry? Puffin" in capsys.readouterr().out
