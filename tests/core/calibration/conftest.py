import pytest

from support.labelled import labelled_rows, plain
from uqconf.calibration import fit


@pytest.fixture(scope="package")
def rows():
    return labelled_rows(500, llm="model-a")


@pytest.fixture(scope="package")
def certified(rows):
    return fit(rows, plain(), max_error=0.2)


@pytest.fixture(scope="package")
def long_rows():
    return labelled_rows(240, samples=8)


@pytest.fixture(scope="package")
def stopping(long_rows):
    return fit(long_rows, plain(samples=8), max_error=0.25, early_stop=True)
