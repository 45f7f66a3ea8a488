"""Maximum likelihood for a classification model: a link, or the user's own family."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy import optimize, special

from dfconf._caching import cached_property
from dfconf._inference.bounds import ClosedForm
from dfconf._inference.kinds import KINDS
from dfconf._inference.regions.search_bounds import CovarianceFactor
from dfconf._numerics.newton import MLEResult, newton
from dfconf._runtime import progress, serial_blas
from dfconf._typing import FloatArray
from dfconf.discrete.families import LogitLink, OwnFamily, ProbitLink, variances
from dfconf.discrete.likelihood.binomial import Binomial, BinomialProbit
from dfconf.discrete.likelihood.bounds import ProfileBounds
from dfconf.discrete.likelihood.patterns import Patterns
from dfconf.discrete.likelihood.profile import Profile
from dfconf.discrete.likelihood.separation import separating_ray
from dfconf.exceptions import ConvergenceWarning, warn
from dfconf.ranks import Level


class LinkFit:
    """A logit or a probit, which the shared `Profile` fits."""

    def __init__(self, exog: FloatArray, labels: FloatArray, link: LogitLink) -> None:
        rows = Patterns(exog, np.ones(len(labels), dtype=np.int64), labels.astype(np.int64))
        self._likelihood = BinomialProbit(rows) if isinstance(link, ProbitLink) else Binomial(rows)
        self._profile = Profile(self._likelihood)
        self.ratio_bounds = ProfileBounds(self._profile)

    @property
    def separated(self) -> bool:
        return self._profile.separated

    def estimate(self) -> FloatArray:
        theta, root = self._profile.center, self._likelihood.root
        if self.separated:
            return theta
        # The solver stops about 1e-6 standard errors short. One more step squares that.
        _, score, information = self._likelihood(root @ theta)
        return theta + np.linalg.solve(root, np.linalg.solve(information, score))

    def covariance(self) -> CovarianceFactor:
        weights = self._likelihood.terms(self._profile.center_predictor)[2]
        factor = CovarianceFactor.of(np.sqrt(weights)[:, None] * self._likelihood.rows.exog)
        if not self.separated:
            return factor
        # Far out all samples tie, and the tie-break alone would end the region for q seeds in m.
        return CovarianceFactor(factor.root, False, endless=self._rays())

    def _rays(self) -> list[FloatArray]:
        """Separating directions: one that raises the margins most, and one for each end."""
        rows = self._likelihood.rows
        lengths = np.abs(rows.exog).max(axis=0)
        signed = np.unique(rows.exog * (2 * rows.events - 1)[:, None] / lengths, axis=0)
        axes, ends = self._likelihood.root / lengths, np.eye(len(lengths))
        gains = signed.sum(axis=0), *ends, *-ends
        rays = (separating_ray(self._likelihood, gain, axes) for gain in gains)
        return [ray * (np.abs(ray) > 1e-7) / lengths for ray in rays if ray is not None]


class OwnLogLikelihood:
    """The log-likelihood of the user's family at θ, with the expected information."""

    def __init__(
        self, family: OwnFamily, exog: FloatArray, labels: FloatArray, theta: FloatArray
    ) -> None:
        self._family, self._exog, self._labels, self._theta = family, exog, labels, theta
        self._p = p = family.probabilities(exog, theta[None], strict=False)[0]
        value = np.log(np.maximum(np.where(labels == 1, p, 1 - p), 1e-300)).sum()
        self.value = -np.inf if np.isnan(value) else float(value)

    @cached_property
    def gradients(self) -> FloatArray:
        """G with the information GᵀG."""
        return self._family.jacobian(self._exog, self._theta) / np.sqrt(variances(self._p))[:, None]

    @property
    def score(self) -> FloatArray:
        return (self._labels - self._p) / np.sqrt(variances(self._p)) @ self.gradients

    @property
    def information(self) -> FloatArray:
        return self.gradients.T @ self.gradients


class OwnFit:
    """The user's family. It may be neither concave nor defined everywhere, as `Profile` needs."""

    separated = False

    def __init__(self, exog: FloatArray, labels: FloatArray, family: OwnFamily) -> None:
        self._evaluate = partial(OwnLogLikelihood, family, exog, labels)
        self._start = family.start
        self.ratio_bounds = ClosedForm(KINDS["lr"], self._ratio_intervals)

    @cached_property
    def _mle(self) -> MLEResult[OwnLogLikelihood]:
        return newton(self._evaluate, self._start, levenberg=True)

    def estimate(self) -> FloatArray:
        if not self._mle.converged:
            warn(
                "The likelihood was still rising when the optimiser stopped, as with separated "
                "data or a poor start. The exact region does not depend on the estimate.",
                ConvergenceWarning,
            )
        return self._mle.point

    def covariance(self) -> CovarianceFactor:
        return CovarianceFactor.of(self._mle.likelihood.gradients)

    def _ratio_intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        limits, errors = (
            np.empty((len(contrasts), 2)),
            np.linalg.norm(self.covariance().root, axis=1),
        )
        with serial_blas, progress(len(contrasts), "Profiling") as advance:
            for ends, j in zip(limits, contrasts.argmax(axis=1), strict=True):
                ends[:] = [self._end(j, side * errors[j], level.alpha) for side in (-1, 1)]
                advance(1)
        return limits

    def _end(self, j: int, step: float, alpha: float) -> float:
        """Where, in steps from the estimate, the profile deviance reaches its χ² quantile."""
        theta, axes = self._mle.point, np.eye(len(self._start))
        floor, free = (
            self._mle.likelihood.value - special.chdtri(1, alpha) / 2,
            np.delete(axes, j, 1),
        )

        def excess(t: float) -> float:
            held = newton(self._evaluate, theta + t * step * axes[j], free=free, levenberg=True)
            return max(held.likelihood.value - floor, -1e6)

        inner = 0.0
        for outer in 2.0 ** np.arange(1, 20):
            if excess(outer) < 0:
                return theta[j] + step * optimize.brentq(excess, inner, outer, xtol=1e-7)
            inner = outer
        return step * np.inf
