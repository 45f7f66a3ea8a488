"""Guaranteed bounds on functions of the parameters, for a region of perturbed sums.

Each perturbation accepts an ellipsoid that holds the estimate, and the region is the set of points
in at least q of them. So the q-th extreme of a function's ranges over the ellipsoids bounds it on
the region, and all such bounds hold together.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dfconf._inference.bounds import Bounds
from dfconf._inference.kinds import KINDS
from dfconf._inference.sps.spectrum import Spectrum
from dfconf._runtime import batches, ordered_map
from dfconf._typing import BoolArray, FloatArray
from dfconf.ranks import Level
from dfconf.timeseries.control.quotients import EllipsoidProjection, fieller, polar_ranges

_CELLS_AT_ONCE = 2**18
_FIRST_ARCS, _HALVINGS, _MOST_ARCS = 8, 24, 200_000
Ranges = tuple[FloatArray, FloatArray]


class Affine(NamedTuple):
    """The functions ``offset + rows @ θ``, which may be complex."""

    offset: float
    rows: np.ndarray

    def part(self, part: slice) -> Affine:
        return Affine(self.offset, self.rows[part])


class PerturbationEllipsoids(Bounds):
    """The sets of the m - 1 perturbations, in their principal axes."""

    kind = KINDS["simultaneous"]

    def __init__(self, spectrum: Spectrum, workers: int | None) -> None:
        self._sums, self._turns, self._workers = spectrum.sums, spectrum.right, workers
        self._flat, inverse = spectrum.curvature == 0, spectrum.inverse_curvature
        pull = spectrum.h * inverse
        self._centers = -spectrum.mu * pull
        self._radii = np.sqrt((spectrum.h * pull).sum(axis=1, keepdims=True) * inverse)
        self._radii += self._sums.rounding * inverse * np.sqrt(inverse.shape[1])

    @property
    def unbounded(self) -> int:
        """The number of sets that are no ellipsoids."""
        return int(self._flat.any(axis=1).sum())

    def intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        return self._extremes(lambda part: self._linear(contrasts[part]), len(contrasts), level)

    def pvalues(self, contrasts: FloatArray, values: FloatArray, m: int) -> FloatArray:
        lower, upper = self._linear(contrasts)
        return (1 + np.minimum((lower <= values).sum(axis=0), (upper >= values).sum(axis=0))) / m

    def joint_pvalue(self, contrasts: FloatArray, values: FloatArray, m: int) -> float:
        """The bounds hold together, so there is nothing to correct for."""
        return float(self.pvalues(contrasts, values, m).min())

    def ratios(self, top: Affine, bottom: Affine, level: Level) -> FloatArray:
        """A (lower, upper) row for each real ``top / bottom``."""

        def ranges(part: slice) -> Ranges:
            (above, lost), (below, gone) = (self._projection(f.part(part)) for f in (top, bottom))
            return _widened(fieller(above, below), lost | gone)

        return self._extremes(ranges, len(top.rows), level)

    def polar(self, top: Affine, bottom: Affine, level: Level) -> FloatArray:
        """Bounds on each complex ``top / bottom``: (quotients, modulus or turn, lower or upper).

        The turn is the angle from the estimate's quotient, and at most π.
        """
        estimate = self._sums.estimate
        with np.errstate(all="ignore"):
            quotients = (top.offset + top.rows @ estimate) / (
                bottom.offset + bottom.rows @ estimate
            )

        def ranges(part: slice) -> Ranges:
            (above, lost), (below, gone) = (self._projection(f.part(part)) for f in (top, bottom))
            moduli, turns = polar_ranges(above, below)
            turns += np.angle(above.center / below.center / quotients[part])
            whole = ~(np.abs(turns) < np.pi).all(axis=0)
            ends = _widened(moduli, lost | gone), _widened(turns, lost | gone | whole)
            lower, upper = np.stack(ends, axis=-1)
            return lower, upper

        limits = self._extremes(ranges, len(top.rows), level)
        limits[:, 0], limits[:, 1] = limits[:, 0].clip(0), limits[:, 1].clip(-np.pi, np.pi)
        return limits

    def crossings(self, rows: FloatArray) -> int:
        """At least the number of sets in which ``1 - Σ (rows @ θ)[j] q⁻ʲ⁻¹`` has a unit root.

        An arc of the circle is cleared if one half-plane holds the polynomial's values at both of
        its ends, by more than the curve can bend in between. np.ndarray other arc is halved.
        """
        (centers, axes), lost = self._projection(Affine(0.0, rows))
        lags, crossing = np.arange(1, len(rows) + 1), lost.sum(axis=1) > 0
        bends = (np.abs(centers) + np.linalg.norm(axes, axis=2)) @ lags**2.0
        grams = axes @ axes.transpose(0, 2, 1)

        def judge(
            sets: np.ndarray, middles: FloatArray, half: float
        ) -> tuple[BoolArray, BoolArray]:
            """Whether each arc is clear, and whether the polynomial may vanish at its middle."""
            waves = np.exp(-1j * (middles[:, None] + [-half, 0, half])[:, :, None] * lags)
            values, gram = 1 - (waves * centers[sets, None]).sum(axis=2), grams[sets]
            value, wave = values[:, 1], waves[:, 1]
            moved = (gram @ wave[:, :, None])[:, :, 0]
            size, skew = (moved * wave.conj()).sum(axis=1).real, (moved * wave).sum(axis=1)
            # The second normal is the best one at the middle; it fails where the ellipse is flat.
            normals = np.array([value, size * value - skew * value.conj()])
            normals = (normals / (np.abs(normals) + 1e-300)).conj()[:, :, None]
            weights = (normals[..., None] * waves).real
            reach = np.sqrt(np.abs(((weights @ gram) * weights).sum(axis=3)))
            margins = (normals * values).real - reach - 1e-13
            clear = margins[:, :, ::2].min(axis=2) > bends[sets] * half**2 / 2
            return clear.any(axis=0), (margins[:, :, 1] <= 0).all(axis=0)

        half = np.pi / _FIRST_ARCS / 2
        sets = np.repeat(np.flatnonzero(~crossing), _FIRST_ARCS)
        middles = np.resize(half * (1 + 2 * np.arange(_FIRST_ARCS)), len(sets))
        for _ in range(_HALVINGS):
            if not 0 < len(sets) <= _MOST_ARCS + _FIRST_ARCS * len(crossing):
                break
            parts = batches(len(sets), _CELLS_AT_ONCE // len(lags) ** 2)
            clear, hit = np.hstack([judge(sets[p], middles[p], half) for p in parts])
            crossing[sets[hit]] = True
            left, half = ~clear & ~crossing[sets], half / 2
            sets, middles = sets[left].repeat(2), (middles[left, None] + [-half, half]).ravel()
        crossing[sets] = True
        return int(crossing.sum())

    def _projection(self, function: Affine) -> tuple[EllipsoidProjection, BoolArray]:
        """Also where a function is unbounded, which its projection does not show."""
        directions = function.rows @ self._sums.inverse_root
        along = directions @ self._turns.transpose(0, 2, 1)
        center = (along @ self._centers[:, :, None])[:, :, 0]
        center += function.offset + function.rows @ self._sums.estimate
        lengths = np.linalg.norm(directions, axis=1)
        # Without symmetry a set may be a hyperboloid, which is unbounded along every axis.
        lost = self._flat.any(axis=1, keepdims=True) & (lengths > 0)
        if self._sums.symmetric and lost.any():
            leaning = np.linalg.norm(along * self._flat[:, None], axis=2)
            lost = leaning > 100 * self._sums.relative_rounding * lengths
        return EllipsoidProjection(center, along * self._radii[:, None]), lost

    def _linear(self, contrasts: FloatArray) -> Ranges:
        (center, axes), lost = self._projection(Affine(0.0, contrasts))
        half = np.where(lost, np.inf, np.linalg.norm(axes, axis=2))
        return center - half, center + half

    def _extremes(self, ranges: Callable[[slice], Ranges], count: int, level: Level) -> FloatArray:
        def ends(part: slice) -> FloatArray:
            with np.errstate(all="ignore"):
                lower, upper = ranges(part)
            low = np.partition(lower, level.q - 1, axis=0)[level.q - 1]
            return np.stack([low, np.partition(upper, -level.q, axis=0)[-level.q]], axis=-1)

        parts = batches(count, _CELLS_AT_ONCE // self._radii.size)
        return np.concatenate(list(ordered_map(ends, parts, self._workers, "Bounds")))


def _widened(ends: FloatArray, lost: BoolArray) -> Ranges:
    lost = lost | np.isnan(ends).any(axis=0)
    return np.where(lost, -np.inf, ends[0]), np.where(lost, np.inf, ends[1])
