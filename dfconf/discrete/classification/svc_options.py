"""The options of the least-squares classifier, and the columns that it is linear in."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dfconf import kernels
from dfconf._base.schemas import KERNEL
from dfconf._checks import check_number, check_size
from dfconf._formula import Design
from dfconf._storage import record
from dfconf._typing import FloatArray
from dfconf.kernels.base import KernelLike
from dfconf.kernels.scaling import Scaling, check_switch
from dfconf.kernels.tuning import bandwidths, has_open_bandwidth, tune, tuning_rows

_MOST_CENTERS, _MOST_COMPONENTS, _MOST_ROWS = 500, 100, 200_000
# A component that the penalty shrinks below this share of itself is left out.
_LEAST_SHARE = 0.01
# Down to an eighth of the median distance. Close rows often have equal labels, so the likelihood
# would favour a narrower kernel that only memorises them.
_WIDTHS = 7


@dataclass(frozen=True)
class LSSVCOptions:
    """Checked options. A fit replaces the values that ``tuned`` names."""

    lam: float
    kernel: kernels.Kernel | None
    threshold: float | None
    standardize: bool
    tuned: tuple[str, ...]

    @classmethod
    def of(
        cls,
        design: Design,
        lam: float | None,
        kernel: KernelLike | None,
        threshold: float | None,
        standardize: bool | None,
    ) -> LSSVCOptions:
        weight = 1.0 if lam is None else check_number("lam", lam, 0, strict=True)
        cut = None if threshold is None else check_number("threshold", threshold)
        scaled = check_switch("standardize", standardize)
        if kernel is None:
            return cls(weight, None, cut, lam is None if scaled is None else scaled, ())
        check_size("The number of rows", design.nobs, _MOST_ROWS, "Fit on a sample of the rows.")
        points, is_open = design.inputs(design.exog), has_open_bandwidth(kernel)
        scaled = is_open if scaled is None else scaled
        tuned = [name for name, left in (("sigma", is_open), ("lam", lam is None)) if left]
        resolved = kernels.resolve(kernel, Scaling.of(points, scaled)(points))
        return cls(weight, resolved, cut, scaled, tuple(tuned))

    def choose(self, design: Design) -> dict[str, float]:
        """A value for each tuned option."""
        if self.kernel is None or not self.tuned:
            return {}
        points = design.inputs(design.exog)
        points, signs = Scaling.of(points, self.standardize)(points), 2 * design.endog - 1
        family = bandwidths(self.kernel, points) if "sigma" in self.tuned else [self.kernel]
        rows, given = tuning_rows(points, signs), None if "lam" in self.tuned else 0.5 / self.lam
        best = tune(family[:_WIDTHS], points[rows], signs[rows], ridge=given)
        values = {"sigma": vars(best.kernel).get("sigma", np.nan), "lam": 0.5 / best.ridge}
        return {name: float(values[name]) for name in self.tuned}


SAVED_OPTIONS = record(LSSVCOptions, "lam threshold standardize tuned", kernel=KERNEL)


class Features:
    """The design's own columns; or with a kernel, a constant and its principal components."""

    def __init__(self, design: Design, options: LSSVCOptions, chosen: Mapping[str, float]) -> None:
        self.lam, self.kernel = chosen.get("lam", options.lam), options.kernel
        self._design, ridge = design, 0.5 / self.lam
        if self.kernel is None:
            scales = Scaling.of(design.exog, options.standardize).scale
            self.names, self.penalty = design.names, design.penalty(ridge) * scales**2
            return
        if "sigma" in chosen:
            self.kernel = type(self.kernel)(**{"sigma": chosen["sigma"]})
        inputs = design.inputs(design.exog)
        self._scaling = Scaling.of(inputs, options.standardize)
        self._low = kernels.low_rank_factor(
            self.kernel, self._scaling(inputs), max_rank=_MOST_CENTERS, tol=1e-10
        )
        self._mean = self._low.factor.mean(axis=0)
        centred = self._low.factor - self._mean
        values, vectors = np.linalg.eigh(centred.T @ centred)
        useful = max(np.count_nonzero(values > _LEAST_SHARE * ridge), 1)
        axes = vectors[:, ::-1][:, : min(useful, _MOST_COMPONENTS, design.nobs // 2)]
        # An eigenvector's sign is arbitrary, and a saved fit needs the same one on every machine.
        self._axes = axes * np.sign(np.sin(np.arange(1.0, len(axes) + 1) ** 2) @ axes)
        self.names = ("Intercept", *(f"component[{j + 1}]" for j in range(axes.shape[1])))
        self.penalty = np.append(0.0, np.full(axes.shape[1], ridge))

    def __call__(self, exog: FloatArray) -> FloatArray:
        if self.kernel is None:
            return exog
        features = self._low.features(self._scaling(self._design.inputs(exog))) - self._mean
        return np.column_stack([np.ones(len(exog)), features @ self._axes])
