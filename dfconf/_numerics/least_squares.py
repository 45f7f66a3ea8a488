"""The least-squares solution, from the triangular factor of a QR decomposition."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from dfconf._checks import listing
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError

# NIST's Filip set, which is hard but of full rank, has 2e-10 here.
COLLINEAR = 1e-13
# Squares of products must neither overflow nor underflow.
_MAX_MAGNITUDE = 1e100


class RankError(InputError):
    """The design does not determine every coefficient."""


def triangle_of(matrix: FloatArray) -> FloatArray:
    """The R factor of a QR decomposition."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def stack_triangles(triangles: Iterable[FloatArray]) -> FloatArray:
    """The R factor of stacked blocks, from the R factor of each."""
    return triangle_of(np.vstack(list(triangles)))


@dataclass(frozen=True, eq=False)
class Basis:
    """Coordinates ``z = root @ (θ - estimate)``, in which the design is orthonormal."""

    root: FloatArray
    estimate: FloatArray
    condition: float  # of the design with columns of unit length
    magnitude: float  # of the terms that cancel in the residuals

    @property
    def whitener(self) -> FloatArray:
        """The matrix that turns rows of ``[X, y]`` into rows of ``[U, residual]``."""
        d = len(self.estimate)
        matrix = np.eye(d + 1)
        matrix[:d, :d] = np.linalg.inv(self.root)
        matrix[:d, d] = -self.estimate
        return matrix


def solve(triangle: FloatArray, names: Sequence[str]) -> Basis:
    """Solve from the R factor of ``[X, y]``, with columns scaled so that units do not matter."""
    d = len(names)
    peaks = np.abs(triangle).max(axis=0)
    extreme = ~(peaks < _MAX_MAGNITUDE) | ((peaks > 0) & (peaks < 1 / _MAX_MAGNITUDE))
    if extreme.any():
        culprits = np.array([*names, "the response"])[extreme]
        raise InputError(
            f"The values of {listing(culprits)} lie outside 1e-100 to 1e100. Rescale them."
        )
    lengths = np.linalg.norm(triangle, axis=0)
    if not lengths[:d].all():
        raise RankError(
            f"These columns are zero in every row: {listing(np.array(names)[lengths[:d] == 0])}. "
            "In an interaction, that is a combination of levels with no data: merge levels or "
            "drop the interaction."
        )
    root = triangle[:d, :d]
    scaled = root / lengths[:d]
    _, singular, directions = np.linalg.svd(scaled)
    lost = singular < COLLINEAR * singular[0]
    if lost.any():
        involved = np.abs(directions[lost]).max(axis=0) > 1e-6
        raise RankError(
            f"These columns are collinear: {listing(np.array(names)[involved], 12)}. One is a "
            "linear combination of the others; drop it, or fill or merge empty cells of an "
            "interaction."
        )
    estimate = np.linalg.solve(scaled, triangle[:d, d]) / lengths[:d]
    magnitude = lengths[d] + lengths[:d] @ np.abs(estimate)
    return Basis(root, estimate, float(singular[0] / singular[-1]), float(magnitude))


def whitener_of(exog: FloatArray, penalty: FloatArray | None = None) -> tuple[FloatArray, float]:
    """W with ``W W' = (X'X + diag(penalty))⁻¹``, and the condition number without units.

    A fold can lose a rare level. Directions that the rows do not determine are then left out.
    """
    root = triangle_of(exog)
    if penalty is not None:
        root = np.vstack([root, np.diag(np.sqrt(penalty))])
    lengths = np.linalg.norm(root, axis=0)
    lengths[lengths == 0] = 1.0
    _, singular, directions = np.linalg.svd(root / lengths, full_matrices=False)
    kept = singular > COLLINEAR * singular[0]
    condition = singular[0] / singular[kept][-1] if kept.any() else 1.0
    return directions[kept].T / singular[kept] / lengths[:, None], float(condition)
