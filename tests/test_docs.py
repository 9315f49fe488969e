"""Run every snippet in the README and the docs.

A page's Python blocks share one namespace, and run in order in an empty folder, along with the
`uqconf` commands in its bash blocks. What a page takes for granted, such as the reader's own
chain, comes from the generator `setup(monkeypatch)` in `doc_setups/<page>.py`, which yields a dict.
"""

import ast
import asyncio
import contextlib
import inspect
import re
import runpy
import shlex
import subprocess
import sys
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def snippets(page):
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            yield text
        else:
            lines = text.replace("\\\n", " ").splitlines()
            yield from (shlex.split(x, comments=True) for x in lines if x.startswith("uqconf "))


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if any(snippets(p))], ids=lambda p: p.stem)
def test_every_snippet_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("snippets")
    monkeypatch.setitem(sys.modules, "snippets", module)
    setup = Path(__file__).parent / "doc_setups" / f"{page.stem.lower()}.py"
    with contextlib.ExitStack() as stack:
        if setup.exists():
            given = contextlib.contextmanager(runpy.run_path(str(setup))["setup"])
            vars(module).update(stack.enter_context(given(monkeypatch)))
        for snippet in snippets(page):
            if isinstance(snippet, list):
                command = [Path(sys.executable).with_name("uqconf"), *snippet[1:]]
                done = subprocess.run(command, capture_output=True, text=True)
                assert done.returncode == 0, f"{snippet}\n{done.stdout}\n{done.stderr}"
                continue
            code = compile(snippet, page.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if inspect.iscoroutine(result := eval(code, vars(module))):
                asyncio.run(result)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
