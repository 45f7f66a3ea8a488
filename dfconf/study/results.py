"""The outcome of a coverage study."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dfconf._inference.outcomes import JOINT, Outcome, Outcomes
from dfconf._report import Axes, Number, Summary, Table, facts_table, number, percent, plots
from dfconf.ranks import RankSettings

# Each line of the plot pairs an interval with the joint region of the same method.
_PARTNERS = {"marginal": "exact", "asymptotic": "f"}
_LEFT_OUT = ("simultaneous", "ellipsoid", "chi2")


def _row(outcomes: Sequence[Outcome]) -> tuple[float, float, float, float, str]:
    rate = float(np.mean([outcome.covers for outcome in outcomes]))
    widths = np.sort([outcome.width for outcome in outcomes])
    infinite = np.nan if np.isnan(widths).all() else float(np.isinf(widths).mean())
    claim = Counter(outcome.claim for outcome in outcomes).most_common(1)[0][0]
    return rate, np.sqrt(rate * (1 - rate) / len(widths)), widths[len(widths) // 2], infinite, claim


class CoverageStudy:
    """Coverage and width of each kind of interval, from `dfconf.coverage_study`.

    Attributes
    ----------
    replications, seed : int
    level : float

    Examples
    --------
    >>> import dfconf as dc
    >>> data = {"x": range(12), "y": [0, 3, 4, 5, 9, 10, 11, 15, 16, 17, 21, 22]}
    >>> study = dc.coverage_study(dc.ols("y ~ x", data), replications=20, rng=0)
    >>> study.replications, study.level
    (20, 0.95)
    """

    def __init__(
        self,
        outcomes: Sequence[Outcomes],
        facts: dict[str, object],
        assumption: str,
        settings: RankSettings,
    ) -> None:
        self.replications, self.seed = len(outcomes), settings.seed
        self.level, self._assumption = settings.level.confidence, assumption
        self._facts = facts | {"Replications": self.replications}
        self._rank_facts = settings.facts(settings.level)
        names = list(dict.fromkeys(name for name, _ in outcomes[0] if name != JOINT))
        # A fit that is widened may gain or lose a kind of interval.
        shared = [key for key in outcomes[0] if all(key in each for each in outcomes)]
        keys = [key for name in (*names, JOINT) for key in shared if key[0] == name]
        self._names = {key: outcomes[0][key].name for key in keys}
        self._frame = pd.DataFrame(
            [_row([each[key] for each in outcomes]) for key in keys],
            index=pd.MultiIndex.from_tuples(keys, names=["coefficient", "kind"]),
            columns=["coverage", "mc_error", "width", "infinite", "guarantee"],
        )

    @property
    def frame(self) -> pd.DataFrame:
        """A row for each coefficient and kind, and under ``"(joint)"`` for each joint region.

        ``mc_error`` is the standard error of ``coverage``, ``width`` the median width, and
        ``infinite`` the share of intervals with an infinite end.
        """
        return self._frame.copy()

    def summary(self) -> Summary:
        """The table, with a mark where coverage falls clearly short of the level.

        Returns
        -------
        Summary
        """
        chance = 3 * np.sqrt(self.level * (1 - self.level) / self.replications)
        rows: list[list[object]] = []
        rules, previous = [], None
        for (name, kind), row in self._frame.iterrows():
            if name != previous:
                rules.append(len(rows))
            rows.append(
                [
                    name if name != previous else "",
                    self._names[name, kind],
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
            '"short" marks coverage that is more than three standard errors below the level. The '
            "standard error is the one that coverage at the level would have.",
            "The claims hold only if the simulated errors meet their assumption. "
            f"{self._assumption}",
        ]
        table = Table(rows, header, left=(0, 1, 2), rules=rules[1:])
        return Summary("Coverage Study", [facts_table(self._facts, self._rank_facts), table], notes)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Coverage of each kind, with bars of two Monte Carlo errors, against the level.

        Returns
        -------
        Axes
        """
        title = f"{self.replications} replications, noise: {self._facts['Noise']}"
        ax = plots.axes(ax, "coverage", "", title)
        names = list(self._frame.index.unique("coefficient"))
        methods: dict[str, list[tuple[str, str]]] = {}
        for name, kind in (key for key in self._names if key[1] not in _LEFT_OUT):
            partner = [own for own in methods if name == JOINT and _PARTNERS.get(own) == kind]
            methods.setdefault(partner[0] if partner else kind, []).append((name, kind))
        for j, (keys, (color, _, marker)) in enumerate(
            zip(methods.values(), plots.SERIES, strict=False)
        ):
            rows = self._frame.loc[keys]
            heights = [
                names.index(name) + 0.6 * ((j + 0.5) / len(methods) - 0.5) for name, _ in keys
            ]
            label = f"{self._names[keys[0]]} ({rows.guarantee.iloc[0]})"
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
