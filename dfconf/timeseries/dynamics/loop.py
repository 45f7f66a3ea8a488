"""A known linear controller, ``u = L r - F y``."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dfconf._checks import float_array
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.timeseries.dynamics.polynomials import ONE, filtered, product

# A gain, coefficients of 1, q⁻¹, ..., or a pair (numerator, denominator).
Filter = ArrayLike | tuple[ArrayLike, ArrayLike]

MAX_TERMS = 1000
# Logged signals are rounded, but a wrong gain or sign misses by far more.
_MISMATCH = 0.01


@dataclass(frozen=True, eq=False)
class Transfer:
    """``top / bottom``, each a single row, with ``bottom[0, 0] = 1``."""

    top: FloatArray
    bottom: FloatArray

    @classmethod
    def of(cls, name: str, given: Any) -> Transfer:
        paired = isinstance(given, tuple | list) and len(given) == 2
        parts = given if paired and any(np.ndim(part) for part in given) else (given, 1.0)
        try:
            top, bottom = (np.atleast_1d(float_array(name, part)) for part in parts)
            usable = all(p.ndim == 1 and 0 < len(p) <= MAX_TERMS for p in (top, bottom))
        except InputError:
            usable = False
        if not usable or bottom[0] == 0:
            raise InputError(
                f"{name} must be a gain, a list of up to {MAX_TERMS:,} coefficients of 1, q⁻¹, "
                "..., or a pair of such lists (numerator, denominator) whose denominator does not "
                f"start with 0, as in scipy.signal.lfilter; got {given!r}."
            )
        return cls(top[None] / bottom[0], bottom[None] / bottom[0])


def check_loop(
    feedback: Transfer, feedforward: Transfer, y: FloatArray, u: FloatArray, r: FloatArray
) -> None:
    """The data must obey the controller, or the region would be exact for some other loop."""

    def mismatch(forward: Transfer, sign: float) -> float:
        weights = [
            product(feedback.bottom, forward.bottom),
            product(feedback.bottom, -forward.top),
            product(sign * feedback.top, forward.bottom),
        ]
        # This form of the law needs no state, so the controller need not start from rest.
        known = slice(max(w.shape[1] for w in weights) - 1, None)
        terms = [filtered(w, ONE, x)[0, known] for w, x in zip(weights, (u, r, y), strict=True)]
        if not terms[0].size:
            return 0.0
        size = max(term.std() for term in terms) + 1e-9 * np.abs(terms).max()
        return float(np.sqrt(np.mean(np.sum(terms, axis=0) ** 2)) / (size or 1.0))

    if (miss := mismatch(feedforward, 1.0)) <= _MISMATCH:
        return
    advice = "Check the coefficients and their delays, and that the actuator never saturated."
    if mismatch(feedforward, -1.0) <= _MISMATCH:
        advice = "They do with the controller's sign reversed: F is subtracted."
    elif mismatch(feedback, 1.0) <= _MISMATCH:
        advice = "They follow u = F (r - y): pass the controller as feedforward= too."
    raise InputError(
        "The data do not follow u = L r - F y with this controller F and feedforward L: the "
        f"equation misses by {miss:.0%} of its terms. {advice}"
    )
