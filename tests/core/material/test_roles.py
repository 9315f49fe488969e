import pytest

from uqconf.material.roles import weights


@pytest.mark.slow
def test_the_shipped_weights_are_those_that_the_written_prompts_give(monkeypatch, request):
    monkeypatch.syspath_prepend(request.config.rootpath)
    from fitting import roles

    fitted, shipped = roles.fit(roles.labelled()), weights()
    shared = fitted.keys() & shipped.keys()
    assert len(shared) > 0.95 * len(shipped)
    gaps = [abs(a - b) for cue in shared for a, b in zip(fitted[cue], shipped[cue], strict=True)]
    assert sum(gaps) / len(gaps) < 0.05
