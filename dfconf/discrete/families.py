"""Models for P(Y = 1 | x)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from dfconf._checks import float_array
from dfconf._typing import FloatArray
from dfconf._usercode import name_of
from dfconf.exceptions import InputError

_TINY = 1e-15


class LogitLink:
    """A link: the probability is ``cdf(exog @ θ + offset)``."""

    name = "logit"
    cdf = staticmethod(special.expit)

    def __init__(self, offset: FloatArray | float = 0.0) -> None:
        self.offset = offset

    def probabilities(
        self, exog: FloatArray, thetas: FloatArray, strict: bool = True
    ) -> FloatArray:
        """A row for each row of ``thetas``."""
        with np.errstate(over="ignore", invalid="ignore"):
            return self.cdf(thetas @ exog.T + self.offset)


class ProbitLink(LogitLink):
    name = "probit"
    cdf = staticmethod(special.ndtr)

    def score_weights(self, probabilities: FloatArray) -> FloatArray:
        """The density over p (1 - p): what multiplies a row's residual in the score."""
        tail = np.maximum(np.minimum(probabilities, 1 - probabilities), _TINY)
        return np.exp(-(special.ndtri(tail) ** 2) / 2) / np.sqrt(2 * np.pi) / (tail * (1 - tail))


@dataclass(frozen=True, eq=False)
class OwnFamily:
    """A user's ``function(exog, theta)``."""

    function: Callable
    start: FloatArray

    @property
    def name(self) -> str:
        return name_of(self.function)

    def probabilities(
        self, exog: FloatArray, thetas: FloatArray, strict: bool = True
    ) -> FloatArray:
        """Unless ``strict``, a θ outside the family's domain gives a row of NaN."""
        rows = np.empty((len(thetas), len(exog)))
        for row, theta in zip(rows, thetas, strict=True):
            try:
                with np.errstate(all="ignore"):
                    raw = self.function(exog, theta.copy())
            except (ArithmeticError, ValueError):
                if strict:
                    raise
                raw = np.nan
            values = float_array(f"What the family {self.name} returns", raw, finite=False)
            if values.shape not in ((), row.shape, (len(row), 1)):
                raise InputError(
                    f"The family {self.name} must return one probability for each of the "
                    f"{len(row)} rows; got the shape {values.shape}."
                )
            row[:] = values.ravel()
            if (wrong := ~((row >= 0) & (row <= 1))).any():
                if strict:
                    raise InputError(
                        f"The family {self.name} must return probabilities in [0, 1], but gives "
                        f"{row[wrong][0]:g} at theta={theta.tolist()}."
                    )
                row[:] = np.nan
        return rows

    def jacobian(self, exog: FloatArray, theta: FloatArray) -> FloatArray:
        """∂p/∂θ with a row for each row, by differences that stay inside the domain."""
        steps = 1e-6 * np.maximum(np.abs(theta), np.abs(self.start))
        steps[steps == 0] = 1e-6
        moved = theta + np.vstack([np.diag(steps), -np.diag(steps), 0 * theta])
        values = self.probabilities(exog, moved, strict=False)
        up, down = np.split(values[:-1] - values[-1], 2)
        slopes = np.where(np.isnan(up), -down, np.where(np.isnan(down), up, (up - down) / 2))
        return np.nan_to_num(slopes.T / steps)


LINKS = {"logit": LogitLink(), "probit": ProbitLink()}
Family = LogitLink | OwnFamily


def variances(probabilities: FloatArray) -> FloatArray:
    return np.maximum(probabilities * (1 - probabilities), _TINY)
