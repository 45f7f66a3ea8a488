"""A design with its fixed effects taken out, and the units that are independent under them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import stdtrit

from dfconf._blocks import Effects, Pieces, Refits, cut_pieces, is_nested
from dfconf._caching import cached_property
from dfconf._checks import listing
from dfconf._formula import Design, codes_of
from dfconf._formula.absorbed import Absorbed
from dfconf._quadratic import Rows
from dfconf._quadratic.classical import Classical
from dfconf._quadratic.rows import RowSource
from dfconf._quadratic.sums import PerturbedSums
from dfconf._results.schemas import CLASSICAL, SUMS
from dfconf._storage import record
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import InputError
from dfconf.ranks import Level, RankSettings

ABSORBED = record(Absorbed, "terms singletons")
PIECES = record(Pieces, "n balanced labels order", sums=SUMS, classical=CLASSICAL)
# With fewer levels than this, keeping each whole would leave too few independent units.
_FEWEST_UNITS = 10


@dataclass(frozen=True, eq=False)
class Panel:
    """Without effects it is the design as it stands. ``declared`` are the user's clusters."""

    design: Design
    absorbed: Absorbed
    declared: IntArray | None

    @classmethod
    def of(cls, design: Design, absorbed: Absorbed) -> Panel:
        groups = design.extras.get("groups")
        return cls(design, absorbed, None if groups is None else codes_of(groups)[0])

    @cached_property
    def codes(self) -> list[IntArray]:
        return self.absorbed.codes(self.design)

    @cached_property
    def levels(self) -> dict[str, int]:
        return {
            name: int(c.max()) + 1 for name, c in zip(self.absorbed.names, self.codes, strict=True)
        }

    @cached_property
    def unit(self) -> str | None:
        """The effect whose levels are the clusters: as in fixest the first, unless it is small."""
        if self.declared is not None or not self.levels:
            return None
        first, largest = next(iter(self.levels)), max(self.levels, key=self.levels.__getitem__)
        chosen = (
            first if self.levels[first] >= max(self.levels[largest] / 2, _FEWEST_UNITS) else largest
        )
        return chosen if self.levels[chosen] >= _FEWEST_UNITS else None

    @property
    def clusters(self) -> IntArray | None:
        return self.codes[self.absorbed.names.index(self.unit)] if self.unit else self.declared

    @cached_property
    def crossing(self) -> tuple[IntArray, ...]:
        """The effects whose levels span clusters, so that each block estimates them anew."""
        clusters = self.clusters
        return tuple(c for c in self.codes if clusters is None or not is_nested(c, clusters))

    @cached_property
    def effects(self) -> Effects | None:
        return Effects(self.codes, self.design.weights) if self.codes else None

    @property
    def columns(self) -> list[int]:
        """Those of the design that keep a coefficient."""
        absorbed = self.design.intercept if self.absorbed.terms else None
        return [j for j in range(len(self.design.names)) if j != absorbed]

    @property
    def names(self) -> list[str]:
        return [self.design.names[j] for j in self.columns]

    @property
    def terms(self) -> dict[str, tuple[int, int]]:
        place = {j: k for k, j in enumerate(self.columns)}
        spans = self.design.terms.items()
        return {term: (place[a], place[a] + b - a) for term, (a, b) in spans if a in place}

    @property
    def lost(self) -> int:
        """The degrees of freedom that the effects take, if their levels are all linked."""
        return sum(self.levels.values()) - max(len(self.levels) - 1, 0)

    def rows(self, columns: Sequence[int], endog: FloatArray) -> Rows:
        """Some columns of the design and a response, less their effects."""
        design = self.design
        if self.effects is None:
            whole = list(columns) == list(range(len(design.names)))
            exog = design.exog if whole else design.exog[:, columns]
            return Rows(exog, endog, design.weights, self.clusters)
        if not len(columns):
            raise InputError("The effects absorb the intercept, and the formula has no other term.")
        views = [design.exog[:, j] for j in columns]
        left = self.effects.removed(np.column_stack([*views, endog]), overwrite=True)
        spreads = np.sqrt(np.einsum("tj,tj->j", left, left)[:-1] / len(left))
        rounding = [1e-9 * column.std() + 1e-14 * abs(column[0]) for column in views]
        if (lost := spreads <= rounding).any():
            names = listing(np.array(design.names)[columns][lost])
            raise InputError(
                f"The effects of {' + '.join(self.levels)} absorb {names}: nothing of it "
                "varies within their levels, so it has no coefficient. Drop it."
            )
        return Rows(left[:, :-1], left[:, -1], design.weights, self.clusters)

    def pieces(
        self,
        rows: RowSource,
        names: Sequence[str],
        settings: RankSettings,
        keep_labels: bool,
        labels: IntArray | None = None,
    ) -> Pieces:
        """The fit of those rows, with the classical covariances that fixest prints."""
        crossing = [int(codes.max()) + 1 for codes in self.crossing]
        if self.codes and rows.n <= len(names) + self.lost:
            raise InputError(
                f"There are {rows.n} usable rows for {len(names)} coefficients and {self.lost} "
                "effects. A fit needs more rows than that."
            )
        pieces = cut_pieces(
            rows, names, settings.draws, settings.workers,
            crossing=sum(crossing), keep_labels=keep_labels or bool(crossing), labels=labels,
        )  # fmt: skip
        return replace(pieces, classical=self.corrected(pieces.classical, rows.n))

    def corrected(self, classical: Classical, n: int) -> Classical:
        """With the effects counted. Those within clusters cost the clustered covariance nothing."""
        if not self.codes:
            return classical
        df, crossing = classical.df_resid - self.lost, [int(c.max()) for c in self.crossing]
        clustered = classical.df_resid / max(classical.df_resid - 1 - sum(crossing), 1)
        return replace(
            classical,
            df_resid=df,
            scale=classical.scale * classical.df_resid / df,
            hc3=classical.hc3 * classical.df_resid / df,
            cluster=None if classical.cluster is None else classical.cluster * clustered,
        )

    def refits(self, rows: Rows, pieces: Pieces) -> Refits:
        assert pieces.labels is not None
        whitened = rows.weighted(slice(None)) @ pieces.sums.whitener
        return Refits(whitened, pieces.labels, self.effects, self.crossing)

    def effects_at(self, new: Any, estimates: Sequence[FloatArray]) -> FloatArray:
        """The sum of the effects' ``estimates`` at new rows, or at those of the fit."""
        codes = self.codes if new is None else self.absorbed.new_codes(self.design, new)
        return np.sum(
            [np.where(own >= 0, e[own], np.nan) for own, e in zip(codes, estimates, strict=True)], 0
        )

    def facts(self) -> dict[str, object]:
        facts: dict[str, object] = {f"Effects of {name}": k for name, k in self.levels.items()}
        return facts | ({"Singletons dropped": self.absorbed.singletons} if self.levels else {})


def classical_intervals(
    sums: PerturbedSums,
    classical: Classical,
    kind: str,
    df: int | None,
    contrasts: FloatArray,
    level: Level,
) -> FloatArray:
    """As `sps` gives them; or, with ``df``, from Student's law on that many degrees of freedom."""
    directions, lengths = sums.directions(contrasts)
    half = classical.half_widths(kind, directions, level.alpha)
    if df is not None:
        half = half * stdtrit(df, level.alpha / 2) / stdtrit(np.inf, level.alpha / 2)
    return (contrasts @ sums.estimate)[:, None] + np.outer(lengths * half, [-1, 1])
