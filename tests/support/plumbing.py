"""For tests of an adapter's plumbing, which want values that are plain counts of samples."""

import pytest

from uqconf import Estimator
from uqconf.adapters import options

LEXICAL = Estimator.preset("lexical")
_WITH_THE_REAL_DEFAULT = ("test_examples.py", "test_real_model.py", "test_real_models.py")


@pytest.fixture(autouse=True)
def lexical_by_default(request, monkeypatch):
    """An entry point that is given no Estimator gets LEXICAL. See conformance/ for the default."""
    if request.path.name not in _WITH_THE_REAL_DEFAULT:
        choose = options.choose_estimator
        monkeypatch.setattr(
            options, "choose_estimator", lambda given: choose(LEXICAL if given is None else given)
        )
