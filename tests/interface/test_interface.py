"""Nothing leaves the public interface: a program written against a release keeps working."""

import re
from functools import reduce
from importlib import import_module

import pytest

from interface.listing import LISTING, parameters


def is_kept(line):
    module, name, listed = re.fullmatch(r"([\w.]+):?([\w.]*)(?:\((.*)\))?", line).groups()
    try:
        thing = reduce(getattr, filter(None, name.split(".")), import_module(module))
    except (ImportError, AttributeError):
        return False
    if not listed:
        return True
    positional, _, named = (part.replace(",", " ").split() for part in listed.partition("*"))
    now = parameters(thing)
    return now[: len(positional)] == positional and set(named) <= set(now)


def test_all_that_is_listed_is_still_there():
    assert [line for line in LISTING.read_text().splitlines() if not is_kept(line)] == []


@pytest.mark.parametrize(
    "line",
    [
        "uqconf.gone",
        "uqconf:gone",
        "uqconf:Estimator.gone()",
        "uqconf:score(samples, answer)",
        "llamaindex_uqconf:with_confidence(engine, *, gone)",
    ],
)
def test_a_loss_of_each_kind_is_noticed(line):
    assert not is_kept(line)
