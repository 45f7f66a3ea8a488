"""Two-stage least squares, and the reduced form that every set for it is made from."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from dfconf._caching import cached_property
from dfconf._checks import listing
from dfconf._inference.panel import Panel
from dfconf._inference.sps import CrossProducts, Tests
from dfconf._numerics.least_squares import COLLINEAR, RankError, solve, triangle_of
from dfconf._numerics.rows import Rows, RowSource
from dfconf._runtime import serial_blas
from dfconf._typing import FloatArray
from dfconf.causal.iv.roles import Roles
from dfconf.causal.iv.scores import Scores
from dfconf.exceptions import InputError
from dfconf.ranks import RankSettings

# A weak instrument magnifies the Monte Carlo error, so there are more units and sign patterns.
_MOST_UNITS, _EFFORT = 8192, 6


@dataclass(frozen=True, eq=False)
class Sums:
    """All that a fit needs of its n rows, and what a fit on Dask keeps in place of them."""

    n: int
    n_clusters: int | None
    triangle: FloatArray
    products: CrossProducts
    scatter: FloatArray


class TwoStage:
    """Coefficients are in the order of ``columns``: the controls, then the endogenous regressors.

    In the coordinates of the tests the controls and instruments are orthonormal. ``reduced`` holds
    there the coefficients of the structural residual and of each endogenous regressor, and
    ``whitened`` the weighted rows: those coordinates, then what is left of the same columns.
    On Dask the rows come from ``source``, and their R factor stands in for them in ``whitened``.
    """

    def __init__(
        self,
        panel: Panel,
        roles: Roles,
        settings: RankSettings,
        method: str = "auto",
        source: RowSource | Sums | None = None,
    ) -> None:
        self.panel, self.timing, self._workers = panel, panel.timing, settings.workers
        self.order, self.instruments = roles.order(panel), len(roles.instruments)
        p = len(self.order) - len(roles.endogenous)
        self.controls = p - self.instruments
        self.columns = [*self.order[: self.controls], *roles.endogenous]
        self.n = source.n if source else panel.design.nobs
        if self.n <= len(self.order) + panel.lost:
            effects = f", and {panel.lost} effects" if panel.lost else ""
            raise InputError(
                f"There are {self.n} usable rows for {len(self.order)} controls, instruments and "
                f"endogenous columns{effects}. A fit needs more rows than that."
            )
        self._rows = rows = source or panel.rows(self.order, panel.design.endog)
        self.n_clusters = rows.n_clusters
        panel.require_independent(self.order[:p])
        panel.require_independent(self.columns)
        with serial_blas:
            if isinstance(rows, Sums):
                self._triangle = rows.triangle
            else:
                self._triangle = rows.triangle(settings.workers)
            self._solve(self._triangle, p)
            stand_in = Rows(self._triangle[:, :-1], self._triangle[:, -1])
            self._whiten(rows if isinstance(rows, Rows) else stand_in, self._triangle[:p, :p])
            products = rows.products if isinstance(rows, Sums) else self._products(rows, settings)
        intervals = "blocks" if panel.needs_blocks else method
        self.tests = Tests(products, settings, intervals, bool(self.n_clusters), effort=_EFFORT)

    @property
    def sums(self) -> Sums:
        return Sums(self.n, self.n_clusters, self._triangle, self.tests.products, self._scatter)

    def _solve(self, triangle: FloatArray, p: int) -> None:
        names = [self.panel.design.names[j] for j in self.order]
        self._regressors = [*range(self.controls), *range(p, len(names))]
        self._check(triangle, names)
        basis = solve(
            triangle_of(np.pad(triangle[:p, [*self._regressors, -1]], ((0, 1), (0, 0)))),
            [names[j] for j in self._regressors],
        )
        self.estimate, self._root = basis.estimate, basis.root
        self.magnitude, self.rounding = basis.magnitude, 8 * np.finfo(float).eps * basis.magnitude
        self._padded = np.zeros(len(names))
        self._padded[self._regressors] = self.estimate

    def _products(self, rows: RowSource, settings: RankSettings) -> CrossProducts:
        panel, whitener, p = self.panel, self._whitener, len(self.reduced)
        dummies = panel.dummies(rows)
        products = CrossProducts.of(rows, whitener, p, settings, dummies, None, _MOST_UNITS)[0]
        if panel.needs_blocks and isinstance(rows, Rows):
            blocks = panel.in_blocks(rows, products, settings.draws)
            return CrossProducts.of(blocks, whitener, p, settings)[0]
        return products

    def _check(self, triangle: FloatArray, names: list[str]) -> None:
        d, p = self.controls, self.controls + self.instruments
        sizes = np.linalg.norm(triangle[:, :-1], axis=0)
        spanned = np.linalg.norm(triangle[d:, :-1], axis=0) <= 10 * COLLINEAR * sizes
        for span, what in ((slice(d, p), "instrument"), (slice(p, None), "endogenous regressor")):
            if spanned[span].any():
                raise RankError(
                    f"The {what} {listing(np.array(names[span])[spanned[span]])} is a combination "
                    f"of the controls ({listing(names[:d])}), so it adds nothing to them."
                )
        for kept in (list(range(p)), self._regressors):
            solve(triangle_of(triangle[:, [*kept, -1]]), [names[j] for j in kept])
        net = triangle[d:, p:-1] / np.linalg.norm(triangle[d:, p:-1], axis=0)
        if np.linalg.svd(net[: p - d], compute_uv=False)[-1] < 1e-10:
            raise RankError(
                f"Beside the controls, the instruments ({listing(names[d:p])}) explain nothing at "
                f"all of {listing(names[p:])}, or cannot tell them apart, so there is no estimate."
            )

    def _whiten(self, rows: Rows, root: FloatArray) -> None:
        """Set `whitened` and `reduced`, and the matrix that whitens any rows."""
        p, width = len(root), rows.exog.shape[1] + 1
        self._first_root, self.inverse_root = root, np.linalg.inv(root)
        whitener = np.eye(width)[:, [*range(p), width - 1, *range(p, width - 1)]]
        whitener[:p, :p] = self.inverse_root
        whitened = replace(rows, endog=self.residuals(rows)).weighted(slice(None)) @ whitener
        self.reduced = np.zeros((p, width - p))
        # Twice, for a regressor with a large offset.
        for _ in range(2):
            step = whitened[:, :p].T @ whitened[:, p:]
            whitened[:, p:] -= whitened[:, :p] @ step
            self.reduced += step
        whitener[:p, p:] = -self.inverse_root @ self.reduced
        # The response itself orders and hashes the rows, as rounding cannot change it.
        whitener[:-1, p] -= self._padded
        self.whitened, self._whitener = whitened, whitener
        self.left_squares = np.einsum("tj,tj->j", whitened[:, p:], whitened[:, p:])
        explained = np.square(self.reduced[self.controls :]).sum(axis=0)
        self.sizes = np.sqrt(self.left_squares + explained) + 1e-100
        floor = 1e-14 * np.abs(self.reduced).max(axis=0) + 1e-200
        self.spreads = np.maximum(np.sqrt(self.left_squares / self.n), floor)

    @property
    def rows(self) -> Rows:
        """Those in memory, less their effects."""
        if not isinstance(self._rows, Rows):
            raise InputError("A fit on a Dask DataFrame keeps no rows. Pass rows in memory.")
        return self._rows

    def residuals(self, rows: Rows, offsets: FloatArray | None = None) -> FloatArray:
        """At the estimate, or at these offsets of the endogenous coefficients from it."""
        if offsets is None:
            return rows.endog - rows.exog @ self._padded
        explained = self.reduced[self.controls :, 1:] @ offsets
        moves = self._whitener[:-1, self.controls :] @ np.concatenate([explained, [0], offsets])
        return rows.endog - rows.exog @ (self._padded + moves)

    @property
    def residual_square(self) -> float:
        return float(self.left_squares[0] + np.square(self.reduced[:, 0]).sum())

    @property
    def total_square(self) -> float:
        """Of the response, about its mean if there is an intercept. It leaves out the effects."""
        response, intercept = self._triangle[:, -1], self.panel.design.intercept
        if intercept in self.order:
            ones = self._triangle[:, self.order.index(intercept)]
            response = response - ones * (ones @ response) / (ones @ ones)
        return float(response @ response)

    def df(self, columns: int, robust: bool) -> int:
        """The degrees of freedom after fitting so many columns; with clusters, as in fixest."""
        if robust and self.n_clusters:
            return self.n_clusters - 1
        return self.n - columns - self.panel.lost

    def covariance(self, columns: int) -> FloatArray:
        """That of the summed `Scores`, with fixest's small-sample factors for so many columns."""
        if self.is_serial or not self.n_clusters:
            return self._scatter * self.n / self.df(columns, False)
        left = max(self.n - columns - self.panel.lost_to_clusters, 1)
        return self._scatter * self.n_clusters / (self.n_clusters - 1) * (self.n - 1) / left

    @property
    def is_serial(self) -> bool:
        return self.timing is not None and self.timing.times is not None

    @cached_property
    def _scatter(self) -> FloatArray:
        if isinstance(self._rows, Sums):
            return self._rows.scatter
        scores = Scores(self._whitener, self.reduced, self.sizes, self.controls)
        if self.timing and self.is_serial:
            return self.timing.long_run_covariance(scores.of(self.rows))
        return scores.scatter(self._rows, self._workers)

    def hansen(self) -> float:
        """Hansen's (1982) J statistic, which is large if the instruments disagree."""
        own, covariance = (
            slice(self.controls, len(self.reduced)),
            self.covariance(len(self.reduced)),
        )
        # The combinations of the instruments that the estimate does not use.
        unused = np.linalg.qr(self.reduced[own, 1:], "complete")[0][:, self.reduced.shape[1] - 1 :]
        sums = self.reduced[own, 0] @ unused / self.sizes[0]
        centring = np.zeros((len(covariance), len(sums)))
        centring[own], centring[-1] = unused, -sums / self.n
        inverse = np.linalg.pinv(centring.T @ covariance @ centring, hermitian=True)
        return float(sums @ inverse @ sums)

    def standard_errors(self, contrasts: FloatArray, robust: bool) -> FloatArray:
        directions = solve_triangular(self._root, contrasts.T, trans="T").T
        if robust:
            variances = (directions @ self._meat * directions).sum(axis=1)
            return self.sizes[0] * np.sqrt(np.maximum(variances, 0))
        spread = (self.residual_square / self.df(len(self.columns), False)) ** 0.5
        return spread * np.linalg.norm(directions, axis=1)

    @cached_property
    def _meat(self) -> FloatArray:
        fitted = np.hstack([self._first_root[:, : self.controls], self.reduced[:, 1:]])
        basis, p = solve_triangular(self._root, fitted.T, trans="T"), len(fitted)
        return basis @ self.covariance(len(self.columns))[:p, :p] @ basis.T
