"""Run every benchmark, or those named, and rewrite their tables in docs/benchmarks.md."""

import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from dfconf._runtime import thread_count

FOLDER = Path(__file__).parent
PAGE = FOLDER.parent / "docs" / "benchmarks.md"
HEADER = "| Task | Peer | dfconf | Peer's | Ratio |\n|---|---|--:|--:|--:|\n"


def rewrite(name, text):
    page = PAGE.read_text(encoding="utf-8")
    slot = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    if not slot.search(page):
        sys.exit(f"{PAGE.name} needs the lines <!-- {name} --> and <!-- end -->.")
    PAGE.write_text(slot.sub(lambda match: text, page, count=1), encoding="utf-8")


def machine():
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text(encoding="utf-8"))
    return f"\nOn {thread_count(None)} cores of {processor[1] if processor else 'a processor'}.\n"


def versions():
    packages = ["numpy", "scipy", "pandas", "statsmodels", "cvxpy", "scikit-learn", "mapie", "arch"]
    packages += ["pyfixest", "linearmodels"]
    listed = ", ".join(f"{name} {version(name)}" for name in packages)
    return f"Measured on {platform.system()}, with Python {platform.python_version()}, {listed}.\n"


if __name__ == "__main__":
    scripts = {path.stem.removeprefix("bench_"): path for path in sorted(FOLDER.glob("bench_*.py"))}
    for name in sys.argv[1:] or scripts:
        # A process for each, so that none inherits another's threads or memory.
        rows = subprocess.check_output([sys.executable, scripts[name]], encoding="utf-8")
        print(rows, flush=True)
        rewrite(name, HEADER + "".join(re.findall(r"^\|.*\n", rows, re.MULTILINE)) + machine())
    rewrite("versions", versions())
