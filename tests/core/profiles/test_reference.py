from math import nan
from types import SimpleNamespace

from uqconf import Confidence, Evidence
from uqconf.profiles.reference import Reference


def row(group=None, context=()):
    return SimpleNamespace(
        confidence=Confidence(0, evidence=Evidence("", context=context)), group=group
    )


def test_a_question_weighs_the_same_however_often_it_came_and_an_unscored_row_nothing():
    found = Reference.of([*[row("a", ("Text.",))] * 10, row(), row()], [0.8, 0.9] * 5 + [0.2, nan])
    assert found == Reference(2, 0.5, (0.2,) * 50 + (0.8,) * 25 + (0.9,) * 25)
