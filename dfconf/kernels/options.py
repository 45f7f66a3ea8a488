"""The ``kernel=`` option of a model: checked, fixed on the inputs, and saved."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dfconf._checks import float_array
from dfconf._typing import FloatArray, State
from dfconf._usercode import look_up, name_of
from dfconf.exceptions import InputError
from dfconf.kernels.base import Kernel, KernelLike, spread_sample
from dfconf.kernels.named import NAMED, Gaussian

_CHECKED_ROWS = 300
# Leaves room for a kernel that is computed in single precision.
INDEFINITE = 1e-6


@dataclass(frozen=True, repr=False)
class CallableKernel(Kernel):
    """A user's callable."""

    function: Callable[[FloatArray, FloatArray], ArrayLike]

    def _gram(self, X: FloatArray, Y: FloatArray) -> FloatArray:
        raw = self.function(X.copy(), Y.copy())
        gram = np.array(float_array(f"What the kernel {self!r} returns", raw, finite=False))
        if gram.shape != (len(X), len(Y)):
            raise InputError(
                f"A kernel takes two arrays of rows and returns their Gram matrix. For {len(X)} "
                f"and {len(Y)} rows, {self!r} returned the shape {gram.shape}."
            )
        return gram

    def __repr__(self) -> str:
        return name_of(self.function)


def resolve(kernel: KernelLike | None, points: FloatArray) -> Kernel:
    """The kernel to use on these inputs. ``None`` is the Gaussian with its default bandwidth."""
    if isinstance(kernel, type) or not (kernel is None or callable(kernel)):
        raise InputError(
            "kernel must be an object such as dfconf.kernels.Gaussian(sigma=1.0), or a function "
            f"(X, Y) that returns the Gram matrix; got {kernel!r}."
        )
    kernel = Gaussian() if kernel is None else kernel
    if isinstance(kernel, Kernel) and type(kernel) in NAMED.values():
        return kernel.settled(points)
    own = kernel if isinstance(kernel, CallableKernel) else CallableKernel(kernel)
    gram = own(spread_sample(points, _CHECKED_ROWS))
    if np.abs(gram - gram.T).max() > INDEFINITE * np.abs(gram).max():
        raise InputError(
            f"The kernel {own!r} is not symmetric, so it is not positive semi-definite: k(x, y) "
            "differs from k(y, x)."
        )
    values = np.linalg.eigvalsh(gram)
    if values[0] < -INDEFINITE * abs(values[-1]):
        raise not_definite(own, f"its Gram matrix has the eigenvalue {values[0]:.3g}")
    return own


def not_definite(kernel: Kernel, evidence: str) -> InputError:
    return InputError(
        f"The kernel {kernel!r} is not positive semi-definite on these inputs: {evidence}."
    )


def describe(kernel: Kernel) -> str:
    """A short form for summaries."""
    if isinstance(kernel, CallableKernel):
        return repr(kernel)
    values = ", ".join(f"{name}={value:.4g}" for name, value in vars(kernel).items())
    return f"{type(kernel).__name__}({values})"


def to_state(kernel: KernelLike) -> State:
    if isinstance(kernel, Kernel) and type(kernel) in NAMED.values():
        return {"name": type(kernel).__name__, "parameters": dict(vars(kernel))}
    return {"code": name_of(kernel.function if isinstance(kernel, CallableKernel) else kernel)}


def from_state(state: State, namespace: Mapping[str, Any]) -> Kernel:
    if "code" in state:
        return CallableKernel(look_up("kernel", state["code"], namespace))
    return NAMED[state["name"]](**state["parameters"])
