"""What the benchmarks share. Each ``bench_*.py`` has a ``run()`` that yields `Row`s."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """Our figure and a peer's, measured in the same run. Smaller is better for both."""

    task: str
    peer: str
    ours: float
    theirs: float
    target: float | None = None  # the largest ours / theirs that we aim for
    unit: str = "s"

    def markdown(self) -> str:
        ratio = self.ours / self.theirs
        verdict = ""
        if self.target is not None:
            verdict = f"{_words(self.target)}: {'met' if ratio <= self.target else '**missed**'}"
        figures = [f"{value:.3g} {self.unit}" for value in (self.ours, self.theirs)]
        return f"| {' | '.join([self.task, self.peer, *figures, _words(ratio), verdict])} |"


def _words(ratio: float) -> str:
    return f"{ratio:.3g}×" if ratio >= 1 else f"1/{1 / ratio:,.{0 if ratio < 0.01 else 1}f}"


def best_times(*functions: Callable[[], object], repeats: int = 5) -> list[float]:
    """The shortest time of each function. They take turns, so a busy spell hits them alike."""
    best = [float("inf")] * len(functions)
    for _ in range(repeats):
        for j, function in enumerate(functions):
            start = time.perf_counter()
            function()
            best[j] = min(best[j], time.perf_counter() - start)
    return best


def show(rows: Iterable[Row]) -> None:
    for row in rows:
        print(row.markdown(), flush=True)
