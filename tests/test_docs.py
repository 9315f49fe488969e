"""Run every example in the README and the docs, and compare what it prints with the page.

A page's Python blocks share one namespace, and run in order in an empty folder, along with the
`uqconf` commands in its bash blocks. A text block straight after one is what it prints: `...`
matches anything, and all runs of whitespace are equal. What a page takes for granted, such as the
reader's own chain, comes from the generator `setup(monkeypatch)` in `doc_setups/<page>.py`, which
yields a dict.
"""

import ast
import asyncio
import contextlib
import doctest
import inspect
import io
import re
import runpy
import shlex
import subprocess
import sys
import types
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(
    r"^```(python|bash)\n(.*?)^```\n(?:\n*```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE
)
LENIENCY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE | doctest.DONT_ACCEPT_TRUE_FOR_1


class Example(NamedTuple):
    line: int
    code: str
    commands: list[list[str]]
    shown: str | None


def name(page):
    return "-".join(page.relative_to(ROOT).with_suffix("").parts).removeprefix("docs-")


def examples(text):
    for block in BLOCK.finditer(text):
        language, source, shown = block.groups()
        line = text.count("\n", 0, block.start()) + 1
        if language == "python":
            yield Example(line, source, [], shown)
            continue
        lines = source.replace("\\\n", " ").splitlines()
        if commands := [shlex.split(x, comments=True) for x in lines if x.startswith("uqconf ")]:
            yield Example(line, "", commands, shown)


def run_command(words):
    command = [Path(sys.executable).with_name("uqconf"), *words[1:]]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, f"{shlex.join(words)}\n{done.stdout}"
    return done.stdout


def run(example, page, namespace):
    if example.commands:
        return "".join(map(run_command, example.commands))
    # The padding makes a traceback give the page's own line numbers.
    source = "\n" * example.line + example.code
    code = compile(source, str(page), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if inspect.iscoroutine(result := eval(code, namespace)):
            asyncio.run(result)
    return printed.getvalue()


def differences(page, namespace):
    for example in examples(page.read_text(encoding="utf-8")):
        printed, shown = run(example, page, namespace), example.shown
        print(f"--- {page.name}:{example.line}\n{printed}")
        if shown is not None and not doctest.OutputChecker().check_output(shown, printed, LENIENCY):
            yield f"{page.name}:{example.line} shows\n\n{shown}\nbut printed\n\n{printed}"


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if any(examples(p.read_text(encoding="utf-8")))], ids=name
)
def test_every_example_runs_and_prints_what_is_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    module = types.ModuleType("snippets")
    monkeypatch.setitem(sys.modules, "snippets", module)
    setup = Path(__file__).parent / "doc_setups" / f"{name(page).lower()}.py"
    with contextlib.ExitStack() as stack:
        if setup.exists():
            given = contextlib.contextmanager(runpy.run_path(str(setup))["setup"])
            vars(module).update(stack.enter_context(given(monkeypatch)))
        found = list(differences(page, vars(module)))
    if found:
        pytest.fail("\n".join(found), pytrace=False)


@pytest.mark.parametrize(
    ("after", "agrees"),
    [
        ("\n```text\n20\n  GB\n```\n", True),
        ("\n```text\n... GB\n```\n", True),
        ("\n```text\n75 GB\n```\n", False),
        ("\n```text\n```\n", False),
        ("\nA file looks like this:\n\n```text\n75 GB\n```\n", True),
    ],
)
def test_only_a_text_block_straight_after_an_example_is_its_output(after, agrees, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```python\nprint('20 GB')\n```\n{after}")
    assert (list(differences(page, {})) == []) == agrees


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\((docs/[^)#]+)", PAGES[0].read_text(encoding="utf-8"))
    pages = {page.relative_to(ROOT).as_posix() for page in PAGES[1:]}
    assert pages - {*linked, "docs/index.md"} == set()
