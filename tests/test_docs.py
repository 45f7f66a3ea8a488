"""Every example script, every snippet in the manual and every docstring example runs."""

import doctest
import importlib
import inspect
import pkgutil
import re
import runpy
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import dfconf

ROOT = Path(__file__).parents[1]
OUTPUTS = runpy.run_path(str(ROOT / "docs" / "_site" / "outputs.py"))
PAGES = OUTPUTS["PAGES"]
NUMBER = re.compile(r"-?\d[\d,]*\.?\d*(?:e[-+]?\d+)?")
MODULES = [module.name for module in pkgutil.walk_packages(dfconf.__path__, "dfconf.")]
PUBLIC = {name: getattr(dfconf, name) for name in dfconf.__all__}
for module in ("kernels", "ranks"):
    inner = PUBLIC.pop(module)
    PUBLIC |= {f"{module}.{name}": getattr(inner, name) for name in inner.__all__}


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
def test_example_runs_and_reports(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out.strip()


def assert_same_output(shown, printed, slack):
    """The same words. The last digits of searches and optimisers depend on the platform."""
    words = [re.sub(r"[\s=-]+", "", NUMBER.sub("#", text)) for text in (shown, printed)]
    assert words[0] == words[1], "run docs/_site/outputs.py"
    numbers = [[float(n.replace(",", "")) for n in NUMBER.findall(t)] for t in (shown, printed)]
    assert numbers[0] == pytest.approx(numbers[1], rel=0.02, abs=slack)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_page_runs_and_its_links_resolve(page):
    shutil.copytree(ROOT / "examples", "examples")
    text = page.read_text(encoding="utf-8")
    for match, printed in OUTPUTS["run"](page):
        if match[2] is not None:
            # Training a network magnifies rounding. Its response has a spread of 50.
            assert_same_output(match[2], printed, 15 if "dc.ennreg(" in match[1] else 2e-3)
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


def test_the_reference_lists_every_public_name():
    listed = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8").split()
    assert [name for name in PUBLIC if name not in listed] == []


@pytest.mark.parametrize("name", [n for n, item in PUBLIC.items() if inspect.ismethod(item)])
def test_an_entry_point_has_its_sections(name):
    found = re.findall(r"^(\w+)\n---+$", inspect.getdoc(PUBLIC[name]), re.MULTILINE)
    assert {"Parameters", "Returns", "References", "Examples"} <= set(found)


def test_every_credit_has_an_entry_in_the_references():
    citations = runpy.run_path(str(ROOT / "docs" / "_site" / "citations.py"))
    known, missing = citations["entries"](), []
    for path in [*PAGES, *ROOT.glob("dfconf/**/*.py"), *ROOT.glob("dfconf/**/*.pyx")]:
        text = path.read_text(encoding="utf-8") * (path.stem != "references")
        missing += [text[a:b] for a, b, entry in citations["credits"](text, known) if not entry]
    assert sorted(set(missing)) == []
