"""What the benchmarks share. Each ``bench_*.py`` has a ``run()`` that yields `Row`s."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    """Our figure and a peer's, measured in the same run. Smaller is better for both."""

    task: str
    peer: str
    ours: float
    theirs: float | None
    unit: str = "s"

    def markdown(self) -> str:
        cells = [self.task, self.peer, self._figure(self.ours), "", ""]
        if self.theirs is not None:
            cells[3:] = self._figure(self.theirs), _words(self.ours / self.theirs)
        return f"| {' | '.join(cells)} |"

    def _figure(self, value: float) -> str:
        return f"{float(f'{value:.3g}'):,g} {self.unit}"


def _words(ratio: float) -> str:
    return (
        f"{ratio:.3g}×" if ratio >= 1 else f"{ratio:.2f}×" if ratio > 0.1 else f"1/{1 / ratio:,.0f}"
    )


def best_times(*functions: Callable[[], object], repeats: int = 5) -> list[float]:
    """The shortest time of each function. They take turns, so a busy spell hits them alike."""
    best = [float("inf")] * len(functions)
    for _ in range(repeats):
        for j, function in enumerate(functions):
            start = time.perf_counter()
            function()
            best[j] = min(best[j], time.perf_counter() - start)
    return best


def own_peak_megabytes() -> float:
    """Linux's high-water mark. Unlike ``ru_maxrss`` it is not inherited from the parent."""
    status = Path("/proc/self/status").read_text(encoding="ascii")
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def peak_megabytes(code: str) -> float:
    """The peak resident memory of a fresh interpreter that runs ``code`` in this folder."""
    report = "\nimport timing; print(timing.own_peak_megabytes())"
    printed = subprocess.check_output(
        [sys.executable, "-c", code + report], cwd=Path(__file__).parent
    )
    return float(printed.split()[-1])


def show(rows: Iterable[Row]) -> None:
    for row in rows:
        print(row.markdown(), flush=True)
