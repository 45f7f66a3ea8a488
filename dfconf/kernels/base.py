"""What all kernels share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from dfconf._checks import check_size, float_matrix
from dfconf._runtime import batches
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError

MAX_GRAM_CELLS = 5e8
_BLOCK_CELLS = 2**21


class Kernel(ABC):
    """The base of the built-in kernels. ``kernel(X, Y)`` is the Gram matrix between rows.

    A kernel of your own needs no class: any function ``(X, Y)`` that gives that matrix will do.

    References
    ----------
    Schölkopf and Smola (2002): positive definite kernels in learning.

    Examples
    --------
    >>> import dfconf as dc
    >>> dc.kernels.Linear()([1, 2], [3]).tolist()
    [[3.0], [6.0]]
    """

    def __call__(self, X: ArrayLike, Y: ArrayLike | None = None) -> FloatArray:
        """The Gram matrix. A vector counts as one column.

        Parameters
        ----------
        X : array
            One point in each row.
        Y : array, optional
            By default, X.

        Returns
        -------
        ndarray
            One row for each of X, and one column for each of Y.
        """
        left = float_matrix("X", X)
        right = left if Y is None else float_matrix("Y", Y)
        if left.shape[1] != right.shape[1]:
            raise InputError(
                f"X has {left.shape[1]} column(s) and Y has {right.shape[1]}; they must match."
            )
        cells = len(left) * len(right)
        check_size("The size of the Gram matrix", cells, MAX_GRAM_CELLS, "Use fewer rows.")
        with np.errstate(over="ignore", invalid="ignore"):
            kernel: Kernel = self.settled(left)
            gram = kernel._gram(left, right)
        if not np.isfinite(gram).all():
            raise InputError(
                f"The kernel {self!r} gives NaN or infinite values on these inputs. If they are "
                "large, rescale them, as with standardize(x) in the formula."
            )
        return gram

    def diagonal(self, X: ArrayLike) -> FloatArray:
        """k(x, x) for each row.

        Parameters
        ----------
        X : array
            One point in each row.

        Returns
        -------
        ndarray
        """
        points = float_matrix("X", X)
        kernel = self.settled(points)
        blocks = [kernel(points[part]).diagonal().copy() for part in batches(len(points), 64)]
        return np.concatenate([np.empty(0), *blocks])

    def expansion(self, points: FloatArray, centers: FloatArray, coef: FloatArray) -> FloatArray:
        """``self(points, centers) @ coef``, without holding the whole matrix.

        Parameters
        ----------
        points : ndarray
            One point in each row.
        centers : ndarray
        coef : ndarray
            One row for each centre.

        Returns
        -------
        ndarray
        """
        values = np.empty((len(points), *coef.shape[1:]))
        for part in batches(len(points), _BLOCK_CELLS // max(len(centers), 1)):
            values[part] = self(points[part], centers) @ coef
        return values

    def features(self, points: FloatArray) -> FloatArray | None:
        """Rows whose inner products are the kernel, if it has a short list of them.

        Parameters
        ----------
        points : ndarray
            One point in each row.

        Returns
        -------
        ndarray or None
        """
        return None

    def settled(self, points: FloatArray) -> Kernel:
        """This kernel with every parameter fixed, from the inputs alone.

        Parameters
        ----------
        points : ndarray
            One point in each row.

        Returns
        -------
        Kernel
        """
        return self

    @abstractmethod
    def _gram(self, X: FloatArray, Y: FloatArray) -> FloatArray: ...


KernelLike = Kernel | Callable[[FloatArray, FloatArray], ArrayLike]


def spread_sample(points: FloatArray, size: int) -> FloatArray:
    """Up to ``size`` distinct rows. Their order in the data, which may follow y, plays no part."""
    distinct = np.unique(points, axis=0)
    return distinct[np.linspace(0, len(distinct) - 1, min(size, len(distinct))).astype(int)]


def distances(X: FloatArray, Y: FloatArray, metric: str) -> FloatArray:
    from scipy.spatial.distance import cdist

    return cdist(X, Y, metric)
