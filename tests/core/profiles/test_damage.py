"""A damaged profile is refused when it is loaded, and never fails a request later."""

import json
import warnings
from contextlib import suppress
from functools import reduce
from operator import getitem
from random import Random

import pytest

from uqconf import Estimator, UqconfWarning, probes, signals, similarity
from uqconf.calibration import summary

pytestmark = pytest.mark.slow

GONE = object()
JUNK = [
    *(GONE, None, True, False, 0, -1, 3, 0.5, -0.5, 1e308, 10**30, 10**400, "", "x"),
    *([], [None], [1, 0], ["x"], [[]], {}, {"x": 1}, {"x": "y"}, {"mapping": 1}, {"supplied": []}),
    {"similarity": "jaccard", "version": 1, "parameters": {}},
    {"probe": "resample", "version": 1, "parameters": {}},
]
MANY_PARTS = Estimator(
    probes=(probes.HybridSampling(), probes.TemperatureSampling(), probes.StochasticDecoding()),
    signals=(
        signals.Agreement(similarity.Jaccard(), "geometric"),
        signals.Degree(similarity.RougeL(), label="spread"),
        signals.SentenceAgreement(),
        signals.VerbalizedConfidence(),
    ),
)


def places(node, path=()):
    """Every place in a JSON value, but for the middle of a long list."""
    if isinstance(node, dict | list):
        keys = node if isinstance(node, dict) else sorted({*range(len(node))[:4], len(node) - 1})
        for key in keys if node else ():
            yield (*path, key)
            yield from places(node[key], (*path, key))


def damaged(text, changes):
    profile = json.loads(text)
    for (*parents, key), junk in changes:
        # An earlier change may have taken the place away.
        with suppress(LookupError, TypeError):
            holder = reduce(getitem, parents, profile)
            if junk is GONE:
                del holder[key]
            else:
                holder[key] = json.loads(json.dumps(junk))
    return json.dumps(profile)


def loads_and_scores(path):
    try:
        estimator = Estimator.load(path)
    except ValueError as error:
        assert path.name in str(error)
        return False
    with warnings.catch_warnings(action="ignore", category=UqconfWarning):
        for context in (None, ["The meeting was held in Oslo."]):
            asked = {"question": "Where was the meeting held?", "context": context}
            estimator.score("Oslo", ["Oslo", "Lima", "Oslo"], **asked).to_dict()
        live = estimator.assess(lambda prompt: "Oslo", "Where?", "Oslo")
    assert "Error" not in live.reason
    if estimator.calibration is not None:
        summary(estimator)
    return True


@pytest.mark.parametrize("name", ["default", "sql", "many parts", "judging", "stopping"])
def test_a_damaged_profile_is_refused_or_scores(request, tmp_path, name):
    if name == "stopping":
        estimator = request.getfixturevalue(name)
    elif name == "judging":
        estimator = Estimator(judge=True, escalate=(0.2, 0.9), recover=True, threshold=0.5)
    else:
        estimator = MANY_PARTS if name == "many parts" else Estimator.preset(name, threshold=0.5)
    estimator.save(path := tmp_path / "profile.json")
    text, rng, outcomes = path.read_text(), Random(0), set()
    everywhere = list(places(json.loads(text)))
    single = [[(place, junk)] for place in everywhere for junk in JUNK]
    double = [[*rng.choice(single), *rng.choice(single)] for _ in range(50)]
    for changes in (*rng.sample(single, 500), *double):
        path.write_text(damaged(text, changes))
        try:
            outcomes.add(loads_and_scores(path))
        except Exception as error:
            error.add_note(f"After {changes}")
            raise
    assert outcomes == {True, False}
