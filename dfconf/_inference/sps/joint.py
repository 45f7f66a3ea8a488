"""A least-squares fit with its perturbed sums: intervals, ellipsoids and tests."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass

import numpy as np

from dfconf._caching import cached_property
from dfconf._checks import check_choice, check_size
from dfconf._inference.ellipsoid import Ellipsoid
from dfconf._inference.sps.sdp import squared_radii_by_sdp
from dfconf._inference.sps.spectrum import Spectrum
from dfconf._inference.sps.sums import PerturbedSums
from dfconf._inference.wald import wald_intervals
from dfconf._numerics.covariances import Covariances, Moments
from dfconf._numerics.least_squares import RankError, solve, stack_triangles
from dfconf._numerics.rows import RowSource
from dfconf._runtime import batches, ordered_map, serial_blas
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.ranks import Group, Level

MAX_SUMS = 100_000_000
Ranges = Callable[[FloatArray], tuple[FloatArray, FloatArray]]


def classical_intervals(
    sums: PerturbedSums,
    classical: Covariances,
    kind: str,
    df: int | None,
    contrasts: FloatArray,
    level: Level,
) -> FloatArray:
    """As statsmodels gives them; or, with ``df``, from Student's t on those degrees of freedom."""
    directions, lengths = sums.directions(contrasts)
    freedom = df or (classical.df_resid if kind == "asymptotic" else np.inf)
    errors = lengths * classical.errors(kind, directions)
    return wald_intervals(contrasts @ sums.estimate, errors, level, freedom)


def check_sums(m: int, d: int) -> None:
    what = f"m × (coefficients + 1)², with m={m} and {d} coefficients,"
    check_size(what, m * (d + 1) ** 2, MAX_SUMS, "Use a smaller m or fewer columns.")


def fit_least_squares(
    rows: RowSource,
    names: Sequence[str],
    group: Group,
    *,
    penalty: FloatArray | None = None,
    workers: int | None = None,
) -> LeastSquaresFit:
    """Minimise ``|y - Xθ|² + sum(penalty * θ²)`` and perturb the residuals by ``group``."""
    d = len(names)
    check_sums(group.m, d)

    def perturb(triangle: FloatArray, fixed_rows: FloatArray) -> tuple[PerturbedSums, Moments]:
        basis = solve(triangle, names)
        totals = rows.totals(basis.whitener, group, workers)
        return PerturbedSums.of(totals.sums, basis, fixed_rows), totals.moments

    with serial_blas:
        triangle = rows.triangle(workers)
        penalized = plain = classical = None
        if penalty is not None and penalty.any():
            fixed_rows = np.column_stack([np.diag(np.sqrt(penalty)), np.zeros(d)])
            penalized, _ = perturb(stack_triangles([triangle, fixed_rows]), fixed_rows)
        # A ridge fit stands even where plain least squares has no unique solution.
        with suppress(RankError) if penalized else nullcontext():
            if rows.n <= d:
                raise RankError(
                    f"There are {rows.n} usable rows for {d} coefficients. A fit needs more rows "
                    "than coefficients."
                )
            plain, moments = perturb(triangle, np.empty((0, d + 1)))
            classical = Covariances.of(moments, rows.n, plain.residual_square)
    return LeastSquaresFit(tuple(names), rows.n, penalized, plain, classical, workers)


@dataclass(frozen=True, eq=False)
class LeastSquaresFit:
    """The joint region comes from the penalised sums if there are any, the rest from the plain."""

    names: tuple[str, ...]
    n: int
    penalized: PerturbedSums | None
    plain: PerturbedSums | None
    classical: Covariances | None
    workers: int | None = None

    def __post_init__(self) -> None:
        if self.joint.products.shape[1:] != (len(self.names) + 1,) * 2:
            raise ValueError("the sums do not match the coefficients")

    @property
    def joint(self) -> PerturbedSums:
        return self.penalized or self.unpenalized()[0]

    @property
    def m(self) -> int:
        return len(self.joint.products)

    @property
    def robust_kinds(self) -> tuple[str, ...]:
        """The sandwich covariances. The last is the one to compare with."""
        return (
            ("hc3", "cluster")
            if self.classical and self.classical.cluster is not None
            else ("hc3",)
        )

    @property
    def ellipsoid_kinds(self) -> tuple[str, ...]:
        return ("chi2", "f", *self.robust_kinds) if self.classical else ()

    def intervals(self, contrasts: FloatArray, level: Level, kind: str) -> FloatArray:
        """A (lower, upper) row for each row of ``contrasts @ θ``."""
        if kind == "ellipsoid":
            return self.outer_ellipsoid(level).bounds(contrasts)
        if kind in ("marginal", "simultaneous"):
            sums, ranges, factor = self._ranges(kind)
            directions, lengths = sums.directions(contrasts)
            k = -(-level.q // factor)

            def ends(lower: FloatArray, upper: FloatArray, part: slice) -> FloatArray:
                low = np.partition(lower, k - 1, axis=0)[k - 1]
                return np.column_stack([low, np.partition(upper, -k, axis=0)[-k]])

            offsets = self._over_directions(ranges, directions, ends).reshape(-1, 2)
            return (contrasts @ sums.estimate)[:, None] + lengths[:, None] * offsets
        return classical_intervals(*self.unpenalized(), kind, None, contrasts, level)

    def pvalues(self, contrasts: FloatArray, values: FloatArray) -> FloatArray:
        """For each ``contrast @ θ = value``, the p-value that matches the marginal interval."""
        sums, ranges, factor = self._ranges("marginal")
        directions, lengths = sums.directions(contrasts)
        points = (values - contrasts @ sums.estimate) / lengths

        def count(lower: FloatArray, upper: FloatArray, part: slice) -> FloatArray:
            at = points[part]
            return np.minimum((lower <= at).sum(axis=0), (upper >= at).sum(axis=0))

        counts = self._over_directions(ranges, directions, count)
        return np.minimum((factor * counts + 1) / self.m, 1.0)

    def subset_pvalues(self, contrasts: FloatArray, values: FloatArray) -> FloatArray:
        """A guaranteed p-value of ``contrasts @ θ = row`` for each row of ``values``."""
        if len(contrasts) == 1:
            return self.pvalues(np.repeat(contrasts, len(values), axis=0), values[:, 0])
        sums, _ = self.unpenalized()
        directions, factor = np.linalg.qr((contrasts @ sums.inverse_root).T)
        points = (values - contrasts @ sums.estimate) @ np.linalg.inv(factor)
        with serial_blas:
            counts = self._plain_spectrum.subset_counts(directions.T, points)
        return np.minimum((2 * counts + 1) / self.m, 1.0)

    def outer_ellipsoid(self, level: Level, solver: str = "eigen") -> Ellipsoid:
        """An ellipsoid around the exact region."""
        radii = self._squared_radii
        if check_choice("solver", solver, ("eigen", "sdp")) == "sdp":
            radii = squared_radii_by_sdp(self.joint.matrices, self.joint.vectors, radii < np.inf)
        length = np.sqrt(np.partition(radii, -level.q)[-level.q]) + self.joint.rounding
        return self._ellipsoid(self.joint, length**2)

    def asymptotic_ellipsoid(self, level: Level, kind: str, df: int | None = None) -> Ellipsoid:
        """With ``df``, the one whose shadow on that many coefficients has the level."""
        sums, classical = self.unpenalized()
        check_choice("kind", kind, self.ellipsoid_kinds)
        critical = classical.critical_value(kind, level.alpha, df or len(self.names))
        if kind in ("chi2", "f"):
            return self._ellipsoid(sums, critical * classical.scale)
        root = classical.precision_root(kind)
        if root is None:
            return self._ellipsoid(sums, np.inf)
        return Ellipsoid(sums.estimate, root @ sums.root, critical, self.names)

    def _ellipsoid(self, sums: PerturbedSums, squared_length: float) -> Ellipsoid:
        root = sums.root / np.sqrt(self.n)
        return Ellipsoid(sums.estimate, root, float(squared_length / self.n), self.names)

    def unpenalized(self) -> tuple[PerturbedSums, Covariances]:
        if self.plain is None or self.classical is None:
            raise InputError(
                "This needs the unpenalised least-squares fit, which has no unique solution here: "
                "the columns are collinear, or there are no more rows than coefficients."
            )
        return self.plain, self.classical

    def _ranges(self, kind: str) -> tuple[PerturbedSums, Ranges, int]:
        """The sums, each perturbation's range, and the ranks that one accepting range is worth."""
        if kind == "marginal" and self.plain:
            return self.plain, self._plain_spectrum.marginal, 2
        return self.joint, self._joint_spectrum.simultaneous, 1

    def _over_directions(
        self,
        ranges: Ranges,
        directions: FloatArray,
        reduce: Callable[[FloatArray, FloatArray, slice], FloatArray],
    ) -> FloatArray:
        parts = batches(len(directions), max(8, 2**18 // (self.m * len(self.names))))
        results = ordered_map(
            lambda part: reduce(*ranges(directions[part]), part), parts, self.workers, "Intervals"
        )
        return np.concatenate(list(results)) if parts else np.empty(0)

    @cached_property
    def _joint_spectrum(self) -> Spectrum:
        return Spectrum.of(self.penalized, self.workers) if self.penalized else self._plain_spectrum

    @cached_property
    def _plain_spectrum(self) -> Spectrum:
        return Spectrum.of(self.unpenalized()[0], self.workers)

    @cached_property
    def _squared_radii(self) -> FloatArray:
        return self._joint_spectrum.squared_radii()
