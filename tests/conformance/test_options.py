"""An entry point takes an option and honours it, or refuses it when it is built."""

import pytest

from conformance.entries import GUARDS, OBSERVERS, Handler, LlamaIndex
from uqconf.adapters.options import GuardOptions

EVERY = (*GUARDS, *OBSERVERS)
EXAMPLES = {
    "threshold": 0.5,
    "samples": 2,
    "on_failure": "serve",
    "when": bool,
    "on_confidence": print,
    "on_abstain": "No.",
    "enforce": False,
    "context": False,
    "background": True,
    "log": print,
    "redact": str,
    "tags": ["web"],
    "judge": True,
    "escalate": (0.3, 0.9),
    "recover": True,
    "allow_truncated": True,
}


@pytest.mark.parametrize("kind", GUARDS)
def test_every_guard_takes_every_option_of_the_core(kind):
    assert EXAMPLES.keys() == GuardOptions.__optional_keys__
    kind("sync", **EXAMPLES)


@pytest.mark.parametrize("name", ["on_abstain", "enforce"])
def test_an_observer_refuses_what_only_a_guard_can_do(name):
    with pytest.raises(TypeError, match=f"cannot honour {name}"):
        Handler("sync", **{name: EXAMPLES[name]})


@pytest.mark.parametrize("kind", EVERY)
@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"treshold": 0.6}, "Unknown option treshold"),
        ({"estimator": 0.6}, "threshold= by name"),
        ({"threshold": 60}, "from 0 to 1"),
        ({"on_failure": "ignore"}, "on_failure"),
        ({"on_abstain": KeyError}, "on_abstain"),
        ({"when": True}, "when must be a function"),
    ],
)
def test_a_bad_option_is_refused(kind, options, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        kind("sync", **options)


@pytest.mark.parametrize("kind", [kind for kind in EVERY if issubclass(kind, LlamaIndex)])
@pytest.mark.parametrize("name", ["feedback", "select", "use_n"])
def test_an_option_of_the_other_framework_is_refused(kind, name):
    with pytest.raises(TypeError, match=name):
        kind("sync", **{name: True})
