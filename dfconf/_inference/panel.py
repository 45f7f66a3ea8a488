"""A design with its fixed effects taken out, and the units that are independent under them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from dfconf._caching import cached_property
from dfconf._checks import listing
from dfconf._formula import Design, NewData, codes_of
from dfconf._formula.absorbed import Absorbed
from dfconf._formula.data.columns import as_frame
from dfconf._inference.sps import CrossProducts
from dfconf._inference.sps.dummies import Dummies, DummySource
from dfconf._inference.sps.sums import PerturbedSums, explained_share
from dfconf._inference.sps.units import block_count, merged
from dfconf._inference.timing import Timing
from dfconf._numerics.covariances import Covariances
from dfconf._numerics.fixed_effects import FixedEffects, degrees_taken, is_nested, sum_of_effects
from dfconf._numerics.least_squares import stack_triangles, triangle_of
from dfconf._numerics.rows import Rows, RowSource
from dfconf._runtime import batches
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import InputError
from dfconf.ranks import Draws

# Effects that cross clusters become columns while they have this many levels at most. Where the
# dummies must be written out, their cells are limited too.
MOST_DUMMIES, _MOST_DUMMY_CELLS = 200, 6e7
# Half-samples need this many clusters for a bound at 95%.
FEWEST_CLUSTERS = 7
_FEWEST_SERIES = 15


@dataclass(frozen=True, eq=False)
class Panel:
    """Without effects it is the design as it stands. ``declared`` are the user's clusters.

    A ``robust`` fit reads the rows again for each half, so it needs any dummies written out.
    """

    design: Design
    absorbed: Absorbed
    declared: IntArray | None
    robust: bool = field(default=False, kw_only=True)

    @classmethod
    def of(cls, design: Design, absorbed: Absorbed) -> Panel:
        groups = design.extras.get("groups")
        if groups is None or ("time" in design.extras and groups.nunique() < _FEWEST_SERIES):
            return cls(design, absorbed, None)
        return cls(design, absorbed, codes_of(groups)[0])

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
        """The effect whose levels are the clusters: the first that has enough for a bound.

        With a declared time it takes more, as a few long series are better cut into runs.
        """
        fewest = _FEWEST_SERIES if "time" in self.design.extras else FEWEST_CLUSTERS
        if self.declared is not None or "groups" in self.design.extras:
            return None
        names = list(self.levels)[: 1 if "time" in self.design.extras else None]
        return next((name for name in names if self.levels[name] >= fewest), None)

    @cached_property
    def timing(self) -> Timing | None:
        """The series that ``time`` declares: the groups, or the first effect's levels."""
        series = None
        if "groups" in self.design.extras:
            series = codes_of(self.design.extras["groups"])[0]
        elif self.codes:
            series = self.codes[0]
        return Timing.declared(self.design, series)

    def notes(self) -> list[str]:
        """Which clusters were used, if the first effect could not give them."""
        first = next(iter(self.levels), None)
        if first in (None, self.unit) or self.declared is not None or self.timing:
            return []
        instead = f"the clusters are the levels of {self.unit}" if self.unit else "rows stand alone"
        return [
            f"{first} has too few levels to serve as clusters, so {instead}. The errors must then "
            f"be independent within {first}; if they are autocorrelated, pass time=."
        ]

    @property
    def clusters(self) -> IntArray | None:
        return self.codes[self.absorbed.names.index(self.unit)] if self.unit else self.declared

    @cached_property
    def crossing(self) -> list[int]:
        """The places in `codes` of the effects whose levels span clusters."""
        clusters = self.clusters
        return [
            j for j, c in enumerate(self.codes) if clusters is None or not is_nested(c, clusters)
        ]

    @cached_property
    def nested_effects(self) -> FixedEffects | None:
        """The others. Removing them keeps each cluster's errors symmetric."""
        nested = [j for j in range(len(self.codes)) if j not in self.crossing]
        if self.effects is None or not nested:
            return None
        slopes = [self.effects.slopes[j] for j in nested]
        return FixedEffects([self.codes[j] for j in nested], self.design.weights, slopes)

    @property
    def crossing_levels(self) -> int:
        return sum(int(self.codes[j].max()) + 1 for j in self.crossing)

    @property
    def needs_blocks(self) -> bool:
        """Whether the crossing effects are too many to be columns."""
        return self.crossing_levels > MOST_DUMMIES or (self._is_large and not self._counts_dummies)

    def dummies(self, rows: RowSource) -> FloatArray | DummySource | None:
        """The crossing effects, as `CrossProducts` takes them beside these demeaned rows."""
        if not isinstance(rows, Rows):
            return getattr(rows, "dummies", None)
        if self.needs_blocks or self.nested_effects is None or not self._counts_dummies:
            return self.crossing_dummies()
        codes = [self.codes[j] for j in self.crossing]
        starts = np.cumsum([0, *(own.max() + 1 for own in codes)])
        places = [own + start for own, start in zip(codes, starts, strict=False)]
        return Dummies(rows, self.nested_effects.codes[0], places, int(starts[-1]))

    @property
    def _is_large(self) -> bool:
        return self.crossing_levels * self.design.nobs > _MOST_DUMMY_CELLS

    @property
    def _counts_dummies(self) -> bool:
        """Whether counts give the dummies' products. Very unequal weights would cost digits."""
        plain = not any(self.absorbed.slopes) and 0 < len(self.crossing) == len(self.codes) - 1
        return plain and not self.robust and (self.design.weights is None or self._is_large)

    def crossing_dummies(self) -> FloatArray | None:
        """The crossing effects as columns, less the nested effects."""
        if self.effects is None or not self.crossing or self.needs_blocks:
            return None
        dummies, start = np.zeros((self.design.nobs, self.crossing_levels)), 0
        for j in self.crossing:
            codes, slope = self.codes[j], self.effects.slopes[j]
            if slope is not None:
                slope = slope / (np.abs(slope).max() or 1.0)
            dummies[np.arange(len(codes)), start + codes] = 1.0 if slope is None else slope
            start += int(codes.max()) + 1
        nested = self.nested_effects
        return dummies if nested is None else nested.demean(dummies, overwrite=True)

    def in_blocks(self, rows: Rows, products: CrossProducts, draws: Draws) -> Rows:
        """The rows with random blocks of units as clusters, and the effects removed in each."""
        if self.effects is None or products.labels is None:
            raise ValueError("blocks are for effects, which need the rows")
        count = block_count(rows.n, rows.exog.shape[1] + self.crossing_levels)
        blocks = merged(products.units, count, draws)[products.labels]
        left = self.effects.within(blocks).demean(np.column_stack([rows.exog, rows.endog]), True)
        return Rows(left[:, :-1], left[:, -1], rows.weights, blocks)

    @cached_property
    def effects(self) -> FixedEffects | None:
        if not self.codes:
            return None
        return FixedEffects(
            self.codes, self.design.weights, self.absorbed.slope_values(self.design)
        )

    @cached_property
    def columns(self) -> list[int]:
        """Those of the design that keep a coefficient."""
        order = [j for j in self.absorbed.droppable if j in self._candidates]
        redundant = self._redundant(order)
        return [j for j in self._candidates if j not in redundant]

    @property
    def dropped(self) -> list[str]:
        """The columns that the effects absorb, alone or with other columns."""
        return [self.design.names[j] for j in self._candidates if j not in self.columns]

    @property
    def names(self) -> list[str]:
        return [self.design.names[j] for j in self.columns]

    @property
    def terms(self) -> dict[str, tuple[int, int]]:
        """Each term's (start, stop) among the `columns`, if it has any."""
        spans = {t: np.searchsorted(self.columns, span) for t, span in self.design.terms.items()}
        return {term: (int(a), int(b)) for term, (a, b) in spans.items() if a < b}

    @property
    def lost(self) -> int:
        """The degrees of freedom that the effects take, if their levels are all linked."""
        return degrees_taken(self.codes, self.absorbed.slopes)

    @property
    def lost_to_clusters(self) -> int:
        """Those that count in a clustered covariance."""
        return degrees_taken(self.codes, self.absorbed.slopes, self.clusters)

    def rows(self, columns: Sequence[int], endog: FloatArray) -> Rows:
        """Some columns of the design and a response, less their effects."""
        design = self.design
        if self.effects is None:
            whole = list(columns) == list(range(len(design.names)))
            exog = design.exog if whole else design.exog[:, columns]
            return Rows(exog, endog, design.weights, self.clusters)
        if not len(columns):
            raise InputError(
                f"The effects of {' + '.join(self.levels)} absorb "
                f"{listing(self.dropped) if self.dropped else 'the intercept'}, and the formula "
                "has no other term."
            )
        for j in columns:
            self.require_independent([j])
        exog = self._left
        if list(columns) != list(self._candidates):
            exog = exog[:, [self._candidates[j] for j in columns]]
        return Rows(exog, self.effects.demean(endog[:, None])[:, 0], design.weights, self.clusters)

    def require_independent(self, columns: Sequence[int]) -> None:
        """Refuse columns of which the effects, with the earlier ones, leave nothing."""
        if self.effects is not None and (redundant := self._redundant(columns)):
            raise self._absorbed_error(redundant, others=len(columns) > 1)

    def _absorbed_error(self, columns: Sequence[int], others: bool) -> InputError:
        beyond = " beyond what the other terms explain" if others else ""
        return InputError(
            f"The effects of {' + '.join(self.levels)} absorb "
            f"{listing(self.design.names[j] for j in columns)}: nothing of it varies within "
            f"their levels{beyond}, so it has no coefficient. Drop it."
        )

    @cached_property
    def _candidates(self) -> dict[int, int]:
        """All the columns but an absorbed intercept, and the place of each in `_left`."""
        absorbed = self.design.intercept if self.absorbed.has_constant else None
        columns = (j for j in range(len(self.design.names)) if j != absorbed)
        return {j: place for place, j in enumerate(columns)}

    @cached_property
    def _left(self) -> FloatArray:
        left = np.column_stack([self.design.exog[:, j] for j in self._candidates])
        if self.effects is not None:
            left = self.effects.demean(left, overwrite=True)
        left.setflags(write=False)
        return left

    @cached_property
    def _triangle(self) -> FloatArray:
        """The R factor of `_left`, with each column in units of its own numerical error."""
        left, views = self._left, [self.design.exog[:, j] for j in self._candidates]
        parts = batches(len(left), max(4096, 8 * left.shape[1]))
        triangle = stack_triangles(triangle_of(left[part]) for part in parts)
        # The projection's error grows with a column's spread, and rounding with its size.
        peaks = [np.abs(column).max() or 1.0 for column in views]
        errors = [p * (1e-9 * (v / p).std() + 1e-14) for v, p in zip(views, peaks, strict=True)]
        return triangle / errors / np.sqrt(len(left))

    def _redundant(self, columns: Sequence[int]) -> list[int]:
        if not len(columns):
            return []
        places = [self._candidates[j] for j in columns]
        return [columns[k] for k in spanned(self._triangle[:, places])]

    def require_rows(self, n: int) -> None:
        if self.codes and n <= len(self.columns) + self.lost:
            raise InputError(
                f"There are {n} usable rows for {len(self.columns)} coefficients and {self.lost} "
                "effects. A fit needs more rows than that."
            )

    def corrected(self, classical: Covariances, n: int) -> Covariances:
        """With the effects counted. Those within clusters cost the clustered covariance nothing."""
        if not self.codes:
            return classical
        df = classical.df_resid - self.lost
        clustered = classical.df_resid / max(classical.df_resid - self.lost_to_clusters, 1)
        return replace(
            classical,
            df_resid=df,
            scale=classical.scale * classical.df_resid / df,
            hc3=classical.hc3 * classical.df_resid / df,
            cluster=None if classical.cluster is None else classical.cluster * clustered,
        )

    def _effects_at(
        self, effects: FixedEffects, new: pd.DataFrame | None, estimates: Sequence[FloatArray]
    ) -> FloatArray:
        """The sum of the effects' ``estimates`` at new rows, or at those of the fit.

        It is NaN where the fit does not determine it.
        """
        if new is None:
            return sum_of_effects(estimates, self.codes, effects.slopes)
        usable, codes, slopes = self.absorbed.at(self.design, new)
        found, determined = np.full(len(usable), np.nan), effects.determined(codes, slopes)
        found[usable] = np.where(determined, sum_of_effects(estimates, codes, slopes), np.nan)
        return found

    def predict(
        self, new: NewData | None, columns: Sequence[int], estimate: FloatArray
    ) -> pd.Series:
        """The mean response with its effects, given the ``estimate`` for these ``columns``."""
        design = self.design
        if self.effects is None:
            rows = design.encode(new)
            return rows.series(rows.exog[:, columns] @ estimate)
        estimates = self.effects.estimates(design.endog - design.exog[:, columns] @ estimate)
        frame = None if new is None else as_frame(new, "The new data")
        found = self._effects_at(self.effects, frame, estimates)
        # A singleton may also be the only row with some level of a factor, which has no column.
        known = ~np.isnan(found)
        rows = design.encode(None if frame is None else frame[known])
        found[known] += rows.spread(rows.exog[:, columns] @ estimate)
        return pd.Series(found, index=design.index if frame is None else frame.index)

    def rsquared(self, sums: PerturbedSums) -> float:
        """The share of the variance that least squares explains, with the effects."""
        if not self.levels:
            return sums.rsquared(self.design.intercept)
        y, weights = self.design.endog, self.design.weights
        size = np.linalg.norm(y if weights is None else y * np.sqrt(weights))
        return explained_share(sums.residual_square, self.total_square, float(size))

    @property
    def total_square(self) -> float:
        """The response's weighted sum of squares about its mean."""
        y, weights = self.design.endog, self.design.weights
        weights = np.ones(len(y)) if weights is None else weights
        return float(weights @ np.square(y - np.average(y, weights=weights)))

    def facts(self) -> dict[str, object]:
        facts: dict[str, object] = {f"Effects of {name}": k for name, k in self.levels.items()}
        if self.levels:
            facts["Singletons dropped"] = self.absorbed.singletons
        if self.dropped:
            facts["Dropped as collinear"] = listing(self.dropped, 3)
        return facts


@dataclass(frozen=True)
class EffectsSummary:
    """What a fit on Dask knows of its effects, for want of the rows.

    It has each effect's number of ``levels``, the design's ``columns`` that keep a coefficient, and
    the response's sum of squares about its mean.
    """

    levels: dict[str, int]
    columns: list[int]
    total_square: float


@dataclass(frozen=True, eq=False)
class PanelWithoutRows(Panel):
    """The panel of a fit on Dask. Its first effect lies within the clusters, and no other does."""

    summary: EffectsSummary
    has_groups: bool

    @cached_property
    def codes(self) -> list[IntArray]:
        return [np.empty(0, dtype=np.int64)] * len(self.levels)

    @cached_property
    def levels(self) -> dict[str, int]:
        return self.summary.levels

    @cached_property
    def unit(self) -> str | None:
        return None if self.has_groups else next(iter(self.levels))

    @cached_property
    def columns(self) -> list[int]:
        return self.summary.columns

    @cached_property
    def crossing(self) -> list[int]:
        return list(range(1, len(self.levels)))

    @cached_property
    def effects(self) -> FixedEffects | None:
        return None

    @property
    def crossing_levels(self) -> int:
        return sum(list(self.levels.values())[1:])

    @property
    def lost(self) -> int:
        return sum(self.levels.values()) - len(self.crossing)

    @property
    def lost_to_clusters(self) -> int:
        return 1 + self.crossing_levels - len(self.crossing)

    def require_independent(self, columns: Sequence[int]) -> None:
        if absorbed := [j for j in columns if j not in self.columns]:
            raise self._absorbed_error(absorbed, others=True)

    def notes(self) -> list[str]:
        return []

    def rsquared(self, sums: PerturbedSums) -> float:
        return explained_share(sums.residual_square, self.total_square, sums.magnitude)

    @property
    def total_square(self) -> float:
        return self.summary.total_square

    def predict(
        self, new: NewData | None, columns: Sequence[int], estimate: FloatArray
    ) -> pd.Series:
        raise InputError("A fit on a Dask frame does not keep the effects, so it cannot predict.")


def spanned(matrix: FloatArray) -> list[int]:
    """The columns that earlier ones span, if each column has an error of length one."""
    d, found = matrix.shape[1], []
    # Each row of the orthonormal basis is the combination of columns in that row of the recipes.
    basis, recipes = np.zeros((d, len(matrix))), np.eye(d)
    for j, left in enumerate(matrix.T):
        for _ in range(2):
            shares = basis[:j] @ left
            left = left - shares @ basis[:j]
            recipes[j] -= shares @ recipes[:j]
        if (length := np.linalg.norm(left)) <= np.abs(recipes[j]).sum():
            found.append(j)
        else:
            basis[j], recipes[j] = left / length, recipes[j] / length
    return found
