"""The outcome of a coverage study."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dfconf._report import Number, Summary, Table, facts_table, number, percent, plots
from dfconf._results import RankSettings
from dfconf._results.least_squares_report import KIND_NAMES, Assumption
from dfconf._typing import BoolArray, FloatArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

JOINT = "(joint)"
_NAMES = {**KIND_NAMES, "exact": "SPS region"}


def _coverage(hits: BoolArray) -> tuple[float, float]:
    rate = float(hits.mean())
    return rate, float(np.sqrt(rate * (1 - rate) / len(hits)))


class CoverageStudy:
    """Coverage and width of each kind of interval, from `dfconf.coverage_study`.

    Attributes
    ----------
    replications, seed : int
    level : float
    """

    def __init__(
        self,
        names: tuple[str, ...],
        truth: FloatArray,
        intervals: dict[str, FloatArray],
        regions: dict[str, BoolArray],
        nobs: int,
        noise: str,
        assumption: Assumption,
        settings: RankSettings,
    ) -> None:
        self.replications = len(regions["exact"])
        self.seed = settings.draws.seed
        self.level = settings.level.confidence
        self._assumption = assumption
        self._facts = {"No. Observations": nobs, "Noise": noise, "Replications": self.replications}
        self._rank_facts = settings.facts(settings.level)
        rows: dict[tuple[str, str], tuple[Any, ...]] = {}
        for j, name in enumerate(names):
            for kind, bounds in intervals.items():
                lower, upper = bounds[:, j].T
                width = np.sort(upper - lower)
                rows[name, kind] = (
                    *_coverage((lower <= truth[j]) & (truth[j] <= upper)),
                    width[len(width) // 2],
                    np.isinf(width).mean(),
                    assumption.word_for(kind),
                )
        for kind, hits in regions.items():
            word = assumption.word("exact") if kind == "exact" else assumption.word_for(kind)
            rows[JOINT, kind] = (*_coverage(hits), np.nan, np.nan, word)
        index = pd.MultiIndex.from_tuples(rows, names=["coefficient", "kind"])
        columns = ["coverage", "mc_error", "width", "infinite", "guarantee"]
        self._frame = pd.DataFrame(list(rows.values()), index=index, columns=columns)

    @property
    def frame(self) -> pd.DataFrame:
        """A row for each coefficient and kind, and under ``"(joint)"`` for each joint region.

        ``mc_error`` is the standard error of ``coverage``, ``width`` the median width, and
        ``infinite`` the share of intervals with an infinite end.
        """
        return self._frame.copy()

    def summary(self) -> Summary:
        """The table, with a mark where coverage falls clearly short of the level."""
        chance = 3 * np.sqrt(self.level * (1 - self.level) / self.replications)
        rows: list[list[object]] = []
        rules, previous = [], None
        for (name, kind), row in self._frame.iterrows():
            if name != previous:
                rules.append(len(rows))
            rows.append(
                [
                    name if name != previous else "",
                    _NAMES[kind],
                    row.guarantee,
                    Number(f"{row.coverage:.3f}", row.coverage),
                    Number(f"{row.mc_error:.3f}", row.mc_error),
                    "" if name == JOINT else number(row.width),
                    "short" if row.coverage < self.level - chance else "",
                ]
            )
            previous = name
        header = ["", "kind", "claim", "coverage", "MC error", "median width", ""]
        notes = [
            '"short" marks coverage more than three Monte Carlo errors below the level.',
            f"The SPS claims hold only if the simulated noise fits. {self._assumption.sentence}",
        ]
        table = Table(rows, header, left=(0, 1, 2), rules=rules[1:])
        return Summary("Coverage Study", [facts_table(self._facts, self._rank_facts), table], notes)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Coverage of each kind, with bars of two Monte Carlo errors, against the level."""
        title = f"{self.replications} replications, noise: {self._facts['Noise']}"
        ax = plots.axes(ax, "coverage", "", title)
        names = list(self._frame.index.unique("coefficient"))
        # Each line of the plot pairs an interval with the joint region of the same method.
        partners = {"marginal": "exact", "asymptotic": "f", "hc3": "hc3", "cluster": "cluster"}
        kinds = [kind for kind in partners if (names[0], kind) in self._frame.index]
        for j, (kind, (color, _, marker)) in enumerate(zip(kinds, plots.SERIES, strict=False)):
            rows = self._frame.loc[[(n, partners[kind] if n == JOINT else kind) for n in names]]
            heights = np.arange(len(names)) + 0.6 * ((j + 0.5) / len(kinds) - 0.5)
            label = f"{_NAMES[kind]} ({rows.guarantee.iloc[0]})"
            ax.errorbar(
                rows.coverage, heights, xerr=2 * rows.mc_error, fmt=marker, color=color, label=label
            )
        ax.axvline(self.level, color=plots.GREY, ls="--", label=f"level {percent(self.level)}")
        ax.set_yticks(range(len(names)), [plots.literal(name) for name in names])
        ax.set_ylim(len(names) - 0.5, -0.5)
        plots.legend(ax, **plots.BELOW)
        return ax

    def __repr__(self) -> str:
        return f"<CoverageStudy: {self.replications} replications; see .summary()>"
