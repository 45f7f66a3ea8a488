"""The tests of `ols` and `rlm`, from each unit's cross-products; and on demand the joint region."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from dfconf._caching import cached_property
from dfconf._inference.panel import Panel
from dfconf._inference.sps import CrossProducts, Tests
from dfconf._inference.sps.joint import LeastSquaresFit, check_sums, fit_least_squares
from dfconf._inference.sps.permutations import PermutedRows, block_factors
from dfconf._inference.sps.products import solve_rows
from dfconf._inference.sps.sums import PerturbedSums
from dfconf._inference.sps.units import canonical_order
from dfconf._numerics.covariances import Covariances
from dfconf._numerics.least_squares import Basis
from dfconf._numerics.rows import Rows, RowSource
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import InputError
from dfconf.linear.options import LinearOptions
from dfconf.linear.robust import RobustFit, robust_refits
from dfconf.ranks import Draws, RankSettings, group_of

# Permutations stand in for sign flips up to this many rows, and this many rows × columns².
MOST_PERMUTED_ROWS, _MOST_PERMUTED_PRODUCTS = 20_000, 1e8


@dataclass(frozen=True, eq=False)
class Solution:
    """Least squares on n rows. ``sums`` has the estimate and its coordinates, but no sign flips."""

    n: int
    sums: PerturbedSums
    classical: Covariances
    products: CrossProducts

    @classmethod
    def of(
        cls, panel: Panel, rows: RowSource, options: LinearOptions, settings: RankSettings
    ) -> Solution:
        panel.require_rows(rows.n)
        dense = bool(panel.levels or options.loss) or options.intervals in ("focused", "blocks")
        basis, sparse = solve_rows(rows, panel.names, settings.workers, dense)
        products, moments = CrossProducts.of(
            rows, basis.whitener, len(panel.names), settings, panel.dummies(rows), sparse
        )
        sums = products.perturbed_sums(products.by_unit.sum(axis=0, keepdims=True), basis)
        classical = Covariances.of(moments, rows.n, sums.residual_square)
        return cls(rows.n, sums, panel.corrected(classical, rows.n), products)


@dataclass(frozen=True, eq=False)
class SignFlipFit:
    """``rows`` are without their effects. A fit on a large Dask frame has none."""

    panel: Panel
    options: LinearOptions
    settings: RankSettings
    solution: Solution
    rows: Rows | None
    robust: RobustFit | None = None
    method: str | None = None

    @property
    def estimate(self) -> FloatArray:
        return (self.robust or self.solution.sums).estimate

    def clustered(self, rows: RowSource, clusters: IntArray | None, method: str) -> SignFlipFit:
        """The same estimate with other clusters. The ``rows`` must carry those too."""
        panel = replace(self.panel, declared=clusters) if self.panel.design.nobs else self.panel
        options = replace(
            self.options, clusters=rows.n_clusters, noise="symmetric", intervals="auto"
        )
        solution = Solution.of(panel, rows, options, self.settings)
        kept = rows if isinstance(rows, Rows) else None
        return SignFlipFit(panel, options, self.settings, solution, kept, self.robust, method)

    @cached_property
    def tests(self) -> Tests:
        options, settings, rows, panel = self.options, self.settings, self.rows, self.panel
        products, intervals, robust = self.solution.products, self.method or options.intervals, None
        if rows is not None and panel.needs_blocks:
            rows, intervals = self._in_blocks(rows), "halves" if self.robust else "blocks"
            products = CrossProducts.of(rows, products.transform, products.d, settings)[0]
        elif intervals == "blocks":
            products = products.in_blocks(self.solution.n, settings.draws)
        if self.robust and rows is not None:
            robust = robust_refits(self.robust, panel, rows, products, options.loss == "lad")
        exchangeable, clustered = options.noise == "exchangeable", options.clusters is not None
        may_permute = options.noise == "auto" and intervals == "auto" and self._is_small
        permuted = self._permuted if exchangeable or (may_permute and not clustered) else None
        return Tests(products, settings, intervals, clustered, permuted, exchangeable, robust)

    @cached_property
    def region(self) -> LeastSquaresFit:
        """The joint region of Sign-Perturbed Sums."""
        settings, solution, names = self.settings, self.solution, self.panel.names
        if self.rows is not None and (self.panel.crossing or self.options.noise == "exchangeable"):
            if self.panel.crossing:
                rows, noise = self._in_blocks(self.rows), "symmetric"
            else:
                rows, noise = self.rows.take(self._order(self.rows)), "exchangeable"
            group = group_of(noise, settings.draws, settings.m, rows.n)
            return fit_least_squares(rows, names, group, workers=settings.workers)
        if self.panel.crossing:
            raise InputError("With several effects, the joint region needs the rows in memory.")
        check_sums(settings.m, len(names))
        products = solution.products
        words = self.tests.draws.sign_words(settings.m, 0, -(-products.units // 64))
        own = solution.sums
        root = own.root if products.sparse else np.linalg.inv(products.transform[:-1, :-1])
        basis = Basis(root, products.estimate, own.condition, own.magnitude)
        sums = products.perturbed_sums(products.flipped(words, settings.workers), basis)
        return LeastSquaresFit(
            tuple(names), solution.n, None, sums, solution.classical, settings.workers
        )

    @property
    def _is_small(self) -> bool:
        n, d = self.solution.n, self.solution.products.d
        return self.rows is not None and n <= min(
            MOST_PERMUTED_ROWS, _MOST_PERMUTED_PRODUCTS / d**2
        )

    def _in_blocks(self, rows: Rows) -> Rows:
        return self.panel.in_blocks(rows, self.solution.products, self.settings.draws)

    def _order(self, rows: Rows) -> IntArray:
        return canonical_order(rows, self.solution.sums.whitener[:, :-1])[0]

    def _permuted(self, count: int, draws: Draws) -> PermutedRows:
        products, rows = self.solution.products, self.rows
        if rows is None:
            raise ValueError("permutations need the rows")
        if (dummies := self.panel.crossing_dummies()) is not None:
            rows = replace(rows, exog=np.hstack([rows.exog, dummies]))
        order = canonical_order(rows, products.transform[:, :-1])[0]
        whitened = rows.weighted(order) @ products.transform
        # A sparse basis is not orthonormal.
        root = np.linalg.cholesky(products.total[:-1, :-1]).T
        whitened[:, :-1] = whitened[:, :-1] @ np.linalg.inv(root)
        condition, workers = self.solution.sums.condition, self.settings.workers
        design = self.panel.design
        blocks = block_factors(design.exog[order], design.terms.values()) if design.nobs else ()
        return PermutedRows(whitened, np.linalg.inv(root), count, draws, condition, workers, blocks)
