"""Two-stage least squares, and the reduced form that every set for it is made from."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from dfconf._caching import cached_property
from dfconf._checks import listing
from dfconf._inference.panel import Panel
from dfconf._inference.sps import CrossProducts, Tests
from dfconf._inference.sps.products import with_dummies
from dfconf._numerics.least_squares import COLLINEAR, RankError, solve, triangle_of
from dfconf._numerics.rows import Rows
from dfconf._runtime import serial_blas
from dfconf._typing import FloatArray
from dfconf.causal.iv.roles import Roles
from dfconf.exceptions import InputError
from dfconf.ranks import RankSettings

# A weak instrument magnifies the Monte Carlo error, so there are more units and sign patterns.
_MOST_UNITS, _EFFORT = 8192, 6


class TwoStage:
    """Coefficients are in the order of ``columns``: the controls, then the endogenous regressors.

    In the coordinates of the tests the controls and instruments are orthonormal. ``reduced`` holds
    there the coefficients of the structural residual and of each endogenous regressor, and
    ``whitened`` the weighted rows: those coordinates, then what is left of the same columns.
    """

    def __init__(
        self, panel: Panel, roles: Roles, settings: RankSettings, method: str = "auto"
    ) -> None:
        self.timing = panel.timing
        design, bracketed = panel.design, {*roles.endogenous, *roles.instruments}
        controls = [j for j in panel.columns if j not in bracketed]
        self.panel, self.columns = panel, [*controls, *roles.endogenous]
        self.controls, self.instruments = len(controls), len(roles.instruments)
        order = [*controls, *roles.instruments, *roles.endogenous]
        names, p = [design.names[j] for j in order], self.controls + self.instruments
        if design.nobs <= len(order) + panel.lost:
            effects = f", and {panel.lost} effects" if panel.lost else ""
            raise InputError(
                f"There are {design.nobs} usable rows for {len(order)} controls, instruments and "
                f"endogenous columns{effects}. A fit needs more rows than that."
            )
        rows = panel.rows(order, design.endog)
        panel.require_independent([*controls, *roles.instruments])
        panel.require_independent([*controls, *roles.endogenous])
        self._regressors = [*range(self.controls), *range(p, len(order))]
        with serial_blas:
            triangle = rows.triangle(settings.workers)
            self._check(triangle, names)
            basis = solve(
                triangle_of(np.pad(triangle[:p, [*self._regressors, -1]], ((0, 1), (0, 0)))),
                [names[j] for j in self._regressors],
            )
            self.estimate, self._root = basis.estimate, basis.root
            self.rounding = 8 * np.finfo(float).eps * basis.magnitude
            padded = np.zeros(len(order))
            padded[self._regressors] = self.estimate
            self.resid = rows.endog - rows.exog @ padded
            whitener = self._whiten(replace(rows, endog=self.resid), triangle[:p, :p])
            # The response itself orders and hashes the rows, as rounding cannot change it.
            whitener[:-1, p] -= padded
            products = CrossProducts.of(
                rows,
                whitener,
                p,
                settings,
                with_dummies(rows, panel.crossing_dummies()),
                most_units=_MOST_UNITS,
            )[0]
            if panel.needs_blocks:
                blocks = panel.in_blocks(rows, products, settings.draws)
                products = CrossProducts.of(blocks, whitener, p, settings)[0]
        intervals = "blocks" if panel.needs_blocks else method
        self.tests = Tests(
            products, settings, intervals, panel.clusters is not None, effort=_EFFORT
        )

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

    def _whiten(self, rows: Rows, root: FloatArray) -> FloatArray:
        """Set `whitened` and `reduced`, and return the matrix that whitens these rows."""
        p, width = len(root), rows.exog.shape[1] + 1
        self.inverse_root = np.linalg.inv(root)
        whitener = np.eye(width)[:, [*range(p), width - 1, *range(p, width - 1)]]
        whitener[:p, :p] = self.inverse_root
        whitened = self.whitened = rows.weighted(slice(None)) @ whitener
        self.reduced = np.zeros((p, width - p))
        # Twice, for a regressor with a large offset.
        for _ in range(2):
            step = whitened[:, :p].T @ whitened[:, p:]
            whitened[:, p:] -= whitened[:, :p] @ step
            self.reduced += step
        whitener[:p, p:] = -self.inverse_root @ self.reduced
        sizes = np.linalg.norm(whitened[:, p:], axis=0) / np.sqrt(rows.n)
        self.spreads = np.maximum(sizes, 1e-14 * np.abs(self.reduced).max(axis=0) + 1e-200)
        self._first_root = root
        return whitener

    @cached_property
    def _roots(self) -> FloatArray:
        weights = self.panel.design.weights
        return np.ones(1) if weights is None else np.sqrt(weights)

    def resid_at(self, offsets: FloatArray) -> FloatArray:
        """The residuals if the endogenous coefficients move so far, and the controls follow."""
        if not offsets.any():
            return self.resid
        mix = np.concatenate([np.zeros(self.controls), self.reduced[self.controls :, 1:] @ offsets])
        return self.resid - self.whitened @ np.concatenate([mix, [0], offsets]) / self._roots

    def df(self, columns: int, robust: bool) -> int:
        """The degrees of freedom after fitting so many columns; with clusters, as in fixest."""
        if robust and (clusters := self.panel.clusters) is not None:
            return int(clusters.max())
        return self.panel.design.nobs - columns - self.panel.lost

    def sandwich(self, scores: FloatArray, columns: int) -> FloatArray:
        """The covariance of the rows' summed scores, with the small-sample factors of fixest."""
        n, clusters = self.panel.design.nobs, self.panel.clusters
        if self.timing is not None and self.timing.times is not None:
            return self.timing.long_run_covariance(scores) * n / self.df(columns, False)
        if clusters is None:
            return scores.T @ scores * n / self.df(columns, False)
        sums = np.column_stack([np.bincount(clusters, column) for column in scores.T])
        left = max(n - columns - self.panel.lost_to_clusters, 1)
        return sums.T @ sums * len(sums) / (len(sums) - 1) * (n - 1) / left

    def hansen(self) -> float:
        """Hansen's (1982) J statistic, which is large if the instruments disagree."""
        own, p = slice(self.controls, len(self.reduced)), len(self.reduced)
        # The combinations of the instruments that the estimate does not use.
        unused = np.linalg.qr(self.reduced[own, 1:], "complete")[0][:, self.reduced.shape[1] - 1 :]
        scores = self.whitened[:, own] @ unused * (self.resid * self._roots)[:, None]
        sums, scores = scores.sum(axis=0), scores - scores.mean(axis=0)
        return float(sums @ np.linalg.pinv(self.sandwich(scores, p), hermitian=True) @ sums)

    def standard_errors(self, contrasts: FloatArray, robust: bool) -> FloatArray:
        directions = solve_triangular(self._root, contrasts.T, trans="T").T
        if robust:
            return np.sqrt(np.maximum((directions @ self._meat * directions).sum(axis=1), 0))
        spread = np.linalg.norm(self.resid * self._roots) / self.df(len(self.columns), False) ** 0.5
        return spread * np.linalg.norm(directions, axis=1)

    @cached_property
    def _meat(self) -> FloatArray:
        fitted = np.hstack([self._first_root[:, : self.controls], self.reduced[:, 1:]])
        basis = (
            self.whitened[:, : len(fitted)] @ solve_triangular(self._root, fitted.T, trans="T").T
        )
        return self.sandwich(basis * (self.resid * self._roots)[:, None], len(self.columns))
