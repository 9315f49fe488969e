"""What an import loads, what it refuses, and what an installed copy holds."""

import importlib
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import uqconf
from uqconf.text.v1 import language

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
HEAVY = {"joblib", "matplotlib", "openai", "scipy", "sklearn", "torch", "typer"}
adapters = pytest.mark.parametrize(
    ("extra", "framework"), [("langchain", "langchain_core"), ("llamaindex", "llama_index.core")]
)


def added_by(code, before="pass"):
    """The modules that `code` loads in a new process, once `before` has run."""
    program = (
        f"import sys; {before}; old = set(sys.modules); {code}; print(*sys.modules.keys() - old)"
    )
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return set(run.stdout.split())


def test_the_import_loads_only_the_standard_library_and_no_scoring_code():
    added = added_by("import uqconf")
    assert {name.split(".")[0] for name in added} - sys.stdlib_module_names == {"uqconf"}
    assert not added & {"asyncio", "uqconf.estimator"}


@pytest.mark.slow
@adapters
def test_an_adapter_adds_nothing_heavy_to_its_framework(extra, framework):
    added = added_by(f"import {extra}_uqconf", before=f"import {framework}")
    assert "uqconf.estimator" in added and not added & HEAVY


def test_a_module_is_an_attribute_without_an_import_of_its_own():
    code = "import uqconf; uqconf.signals.Agreement, uqconf.presets, uqconf.draw.Scoring"
    assert "uqconf.signals.agreement" in added_by(code)
    assert set(uqconf.__all__) <= set(dir(uqconf)) and not hasattr(uqconf, "signal")


@adapters
def test_a_framework_below_the_declared_bound_is_refused_by_name(extra, framework, monkeypatch):
    (requirement,) = PROJECT["optional-dependencies"][extra]
    module = importlib.import_module(framework)
    first_lines = str(ROOT / f"{extra}_uqconf" / "__init__.py")
    for version in (requirement.partition(">=")[2], "1.10.0rc1", "0.0.0", ""):
        monkeypatch.setattr(module, "__version__", version)
        assert "with_confidence" in runpy.run_path(first_lines)
    monkeypatch.setattr(module, "__version__", "0.3.79")
    with pytest.raises(ImportError, match=f"0.3.79 is installed.*{re.escape(requirement)}"):
        runpy.run_path(first_lines)


def test_the_stems_are_not_those_of_an_older_pystemmer_that_is_installed(tmp_path):
    (tmp_path / "Stemmer.py").write_text("algorithms = Stemmer = None")
    code = (
        f"sys.path.insert(0, {str(tmp_path)!r}); from {language.__name__} import _stemmer; "
        "assert _stemmer('english').stemWords(['added', 'internal']) == ['add', 'internal']"
    )
    assert "Stemmer" in added_by(code)


@pytest.mark.parametrize("folder", ["shared/uqconf", "langchain_uqconf", "llamaindex_uqconf"])
def test_the_installed_package_has_every_file_of_the_source(folder):
    """`make test-lowest` installs a built wheel, which leaves out whatever git ignores."""
    source = ROOT / folder
    installed = Path(importlib.import_module(source.name).__file__).parent
    files = [path.relative_to(source) for path in source.rglob("*.*") if path.suffix != ".pyc"]
    assert files and [path for path in files if not (installed / path).exists()] == []
