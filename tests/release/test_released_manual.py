"""The calls that a release's manual showed must run in every later release.

Each file under ``manual`` holds the code of one page. The code that today's manual still shows is
run by test_docs.py, and is not run twice.
"""

import re
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[2]
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
TODAY = [
    "\n".join(SNIPPET.findall(page.read_text(encoding="utf-8")))
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
]
PAGES = sorted(Path(__file__).parent.glob("*/manual/*.txt"))
# The changelog explains this: dependence now widens the intervals, which are then approximate.
CHANGED = 'res.guarantee.kind == "doubtful"', 'res.guarantee.kind == "approximate"'


@pytest.mark.parametrize("page", PAGES, ids=lambda path: f"{path.parents[1].name}-{path.stem}")
def test_a_released_page_runs(page, tmp_path, monkeypatch):
    code = page.read_text(encoding="utf-8")
    assert "dfconf" in code
    if not any(today.startswith(code) for today in TODAY):
        monkeypatch.chdir(tmp_path)
        shutil.copytree(ROOT / "examples", "examples")
        exec(compile(code.replace(*CHANGED), page.name, "exec"), {"__name__": "__main__"})
        plt.close("all")
