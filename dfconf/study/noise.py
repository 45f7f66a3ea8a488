"""The laws of noise that a study can draw from."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dfconf._checks import check_choice, float_array
from dfconf._formula import Design
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import InputError

Sampler = Callable[[np.random.Generator, int], FloatArray]

# Each has mean 0 and variance 1 where these exist.
_LAWS: dict[str, Sampler] = {
    "normal": lambda rng, n: rng.standard_normal(n),
    "laplace": lambda rng, n: rng.laplace(0, 0.5**0.5, n),
    "t3": lambda rng, n: rng.standard_t(3, n) / 3**0.5,
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "discrete": lambda rng, n: rng.choice([-1.0, 1.0], n),
    "lognormal": lambda rng, n: (rng.lognormal(size=n) - np.e**0.5) / (np.e**2 - np.e) ** 0.5,
}
_ALIASES = {"gaussian": "normal", "heteroskedastic": "leverage"}


def sampler(
    noise: Any,
    scale: float | None,
    design: Design,
    residuals: FloatArray,
    clusters: IntArray | None,
) -> Sampler:
    """Named laws are as large as the weighted residuals, unless ``scale`` says otherwise."""
    if not isinstance(noise, str):
        return _supplied(noise, 1.0 if scale is None else scale)
    name = check_choice("noise", _ALIASES.get(noise, noise), [*_LAWS, "leverage", "residuals"])
    root = np.ones(design.nobs) if design.weights is None else np.sqrt(design.weights)
    shape = np.ones(design.nobs)
    if name == "leverage":
        shape = np.square(np.linalg.qr(design.exog * root[:, None])[0]).sum(axis=1)
    elif name == "residuals":
        shape = residuals * root
        if not shape.any():
            raise InputError(
                'noise="residuals" needs a response that the model does not fit exactly.'
            )
    typical = float(np.sqrt(np.mean(np.square(residuals * root)))) or 1.0
    spread = shape / np.sqrt(np.mean(shape**2)) * (typical if scale is None else scale) / root
    law = _LAWS[{"leverage": "normal", "residuals": "discrete"}.get(name, name)]
    if name == "residuals" and clusters is not None:
        return lambda rng, n: spread * law(rng, n)[clusters]
    return lambda rng, n: spread * law(rng, n)


def _supplied(noise: Any, scale: float) -> Sampler:
    if not hasattr(noise, "rvs") and not callable(noise):
        raise InputError(
            "noise must be a name, a frozen scipy.stats distribution or a function (rng, n); got "
            f"{noise!r}."
        )

    def draw(rng: np.random.Generator, n: int) -> FloatArray:
        values = noise.rvs(size=n, random_state=rng) if hasattr(noise, "rvs") else noise(rng, n)
        values = float_array("The noise", values)
        if values.shape != (n,):
            raise InputError(f"noise(rng, n) must give n = {n} values; got shape {values.shape}.")
        return scale * values

    return draw
