"""Every example script, every snippet in the manual and every docstring example runs."""

import doctest
import importlib
import pkgutil
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import dfconf

ROOT = Path(__file__).parents[1]
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [module.name for module in pkgutil.walk_packages(dfconf.__path__, "dfconf.")]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
def test_example_runs_and_reports(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out.strip()


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_page_runs_and_its_links_resolve(page):
    text = page.read_text(encoding="utf-8")
    namespace = {"__name__": "__main__"}
    for snippet in SNIPPET.findall(text):
        exec(compile(snippet, page.name, "exec"), namespace)
    prose = re.sub(r"```.*?```|`[^`]*`", "", text, flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_docstring_examples():
    names = {"np": np, "dc": dfconf}
    outcomes = []
    for name in MODULES:
        module = importlib.import_module(name)
        outcomes.append(doctest.testmod(module, globs=names | vars(module)))
    assert sum(outcome.failed for outcome in outcomes) == 0
    assert sum(outcome.attempted for outcome in outcomes) > 0


def test_the_api_reference_is_current():
    builder = runpy.run_path(str(ROOT / "docs" / "build_api.py"))
    written = builder["PAGE"].read_text(encoding="utf-8")
    assert builder["page"]().split() == written.split(), "run make docs"
