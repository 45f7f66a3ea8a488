"""The band under a bound on the norm, with its label and its check of that bound."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from dfconf._guarantee import Doubt, Guarantee, warn_of
from dfconf._typing import FloatArray
from dfconf.curves.kernel import report
from dfconf.curves.kernel.ellipsoids import PerturbedEllipsoids
from dfconf.curves.kernel.gram import Gram, Space
from dfconf.curves.kernel.objectives import Ridge
from dfconf.curves.kernel.options import KernelOptions
from dfconf.exceptions import AssumptionWarning, InputError, warn
from dfconf.ranks import Level
from dfconf.ranks.groups import Group

_REMEDY = "Leave norm_bound out, for a band that needs none."


class NormBand:
    """The hull of the bands under each of the ``groups``. It uses no value that was tuned."""

    def __init__(
        self,
        options: KernelOptions,
        gram: Gram,
        groups: list[Group],
        y: FloatArray,
        workers: int | None,
    ) -> None:
        if not isinstance(ridge := options.objective, Ridge):
            raise InputError(report.ONLY_RIDGE)
        if options.tuned and options.noise != "symmetric":
            # Other groups may not see a constant, so it has to count in the norm.
            ridge = replace(ridge, intercept=False)
        if "sigma" in options.tuned:
            gram = Gram(options.kernel, gram.points, ridge.rank_limit(len(y)))
        self.gram, self._options = gram, replace(options, objective=ridge)
        self._space, self._y = gram.space(ridge.intercept), y - ridge.intercept * y.mean()
        self.ellipsoids = [PerturbedEllipsoids(gram, ridge, group, y, workers) for group in groups]

    def limits(
        self, points: FloatArray, bound: float, level: Level, premise: Guarantee
    ) -> tuple[FloatArray, Guarantee]:
        """(lower, upper) at each point, and what they promise."""
        bands = np.array([each.band(points, bound, level.q) for each in self.ellipsoids])
        limits = np.column_stack([bands[:, :, 0].min(axis=0), bands[:, :, 1].max(axis=0)])
        doubt = _bound_doubt(self._space, self._y, bound)
        if np.isneginf(limits[:, 0]).any():
            warn(report.FREE_INTERCEPT, AssumptionWarning)
        elif np.isinf(limits).any():
            cause = f"the data reject norm_bound={bound:g}"
            doubt = doubt or Doubt("norm", cause, "the band is empty", _REMEDY, "")
            warn(f"The band is empty: {cause}. {_REMEDY}", AssumptionWarning)
        elif doubt:
            warn_of((doubt,))
        if doubt:
            premise = replace(premise, doubts=(*premise.doubts, doubt))
        claim = premise.implies("guaranteed", level.confidence, "at all x at once")
        return limits, report.band_guarantee(self._options, self.gram, claim, bound)


def _bound_doubt(space: Space, y: FloatArray, bound: float) -> Doubt | None:
    """Whether every function within the bound fits far worse than the best ridge does.

    A true function leaves about df variances more than that fit, which may have chased the noise.
    """
    along = y @ space.factor / space.singular
    beside = np.square(y - space.factor @ (along / space.singular)).sum()
    ridges = space.singular[0] ** 2 * np.logspace(-12, 8, 401)[:, None]
    shares = space.singular**2 / (space.singular**2 + ridges)
    squares = beside + np.square((1 - shares) * along).sum(axis=1)
    norms, df = np.linalg.norm(shares * along / space.singular, axis=1), 1 + shares.sum(axis=1)
    usable = np.flatnonzero(df <= 0.7 * len(y))
    if not len(usable) or not squares[-1]:
        return None
    best = usable[np.argmin(squares[usable] / (len(y) - df[usable]) ** 2)]
    variance = squares[best] / (len(y) - df[best]) + 1e-12 * squares[-1]
    fitting = squares <= squares[best] + variance * (3 * df[best] + 25)
    if bound >= (least := norms[fitting].min()) / 1.1 or fitting[-1]:
        return None
    return Doubt(
        "norm",
        f"no function with a norm of at most {bound:g} fits the data",
        f"they need about {least:.3g} or more",
        _REMEDY,
        "The band probably misses the true function.",
    )
