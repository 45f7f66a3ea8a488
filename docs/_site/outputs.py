"""Runs a page's code, and finds the printed output that the page shows for it.

A ``text`` block right after a ``python`` block is that code's output. The tests check it, and
``python docs/_site/outputs.py [page ...]`` writes it anew.
"""

import contextlib
import io
import re
import shutil
import sys
import tempfile
import warnings
from os import chdir
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL)


def run(page):
    """Each block's match and what it prints. The examples' data must be in the working folder."""
    namespace = {"__name__": "__main__"}
    for match in BLOCK.finditer(page.read_text(encoding="utf-8")):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(match[1], page.name, "exec"), namespace)
        yield match, "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())


def refresh(page):
    text = page.read_text(encoding="utf-8")
    for match, printed in reversed(list(run(page))):
        if match[2] is not None:
            text = text[: match.start(2)] + printed + text[match.end(2) :]
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    import dfconf

    warnings.simplefilter("ignore", dfconf.DoubtWarning)
    pages = [Path(name).resolve() for name in sys.argv[1:]] or PAGES
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "examples", Path(folder) / "examples")
        chdir(folder)
        for page in pages:
            refresh(page)
        chdir(ROOT)
