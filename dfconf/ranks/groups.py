"""The transformations G_0 = I, G_1, ... under which the noise keeps its distribution."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from dfconf._caching import cached_property
from dfconf._checks import check_choice, check_size, float_array
from dfconf._native.bitsums import subset_sums
from dfconf._runtime import batches, progress
from dfconf._typing import FloatArray, IntArray, WordArray
from dfconf._usercode import name_of
from dfconf.exceptions import InputError
from dfconf.ranks.draws import Draws, unpack_signs

# A name, or a function (rng, n) that draws one element of a group of your own.
Noise = Literal["symmetric", "exchangeable"] | Callable[[np.random.Generator, int], Any]
CONDITIONS = {
    "symmetric": "independent across rows and symmetric about zero",
    "exchangeable": "exchangeable (i.i.d. will do), and may be skewed",
}
CLUSTER_SYMMETRY = "symmetric in each: flipping all its signs leaves its distribution the same"
MAX_SIGNS = 4e9
MAX_OWN_CELLS = 1e8
_KEPT_PERMUTATIONS = 1e7
_BLOCK_WORDS = 256
_BLOCK_CELLS = 2**20


class Group(ABC):
    """m transformations of n residuals."""

    def __init__(self, draws: Draws, m: int, n: int) -> None:
        self.draws, self.m, self.n = draws, m, n

    @abstractmethod
    def apply(self, residuals: FloatArray, part: slice) -> FloatArray:
        """``G_i e`` for each row e and each i in ``part``, with the shape (rows, i, n)."""

    def products(self, residuals: FloatArray, basis: FloatArray) -> FloatArray:
        """``basis.T @ G_i e``, with the shape (m, rows of ``residuals``, columns of ``basis``)."""
        return self._over_parts(residuals, lambda moved: moved @ basis)

    def paired_products(self, residuals: FloatArray, partners: FloatArray) -> FloatArray:
        """Likewise when each row has a vector of its own in place of the basis."""
        return self._over_parts(residuals, lambda moved: moved @ partners[:, :, None])

    def _over_parts(
        self, residuals: FloatArray, project: Callable[[FloatArray], FloatArray]
    ) -> FloatArray:
        parts = batches(self.m, _BLOCK_CELLS // residuals.size)
        sums = [project(self.apply(residuals, part)).transpose(1, 0, 2) for part in parts]
        return np.ascontiguousarray(np.concatenate(sums))


class Signs(Group):
    """Sign changes: drawn from the seed, or ``given`` in packed form."""

    def __init__(self, draws: Draws, m: int, n: int, given: WordArray | None = None) -> None:
        super().__init__(draws, m, n)
        self.given = given

    def words(self, first: int, stop: int) -> WordArray:
        """The packed signs of 64 units for each word, so that a long pass need not hold them."""
        if self.given is None:
            return self.draws.sign_words(self.m, first, stop)
        return self.given[first:stop]

    @cached_property
    def _words(self) -> WordArray:
        check_size("m × rows", self.m * self.n, MAX_SIGNS, "Use a smaller m.")
        return self.words(0, -(-self.n // 64))

    def apply(self, residuals: FloatArray, part: slice) -> FloatArray:
        return residuals[:, None, :] * unpack_signs(self._words[:, part], self.n)

    def products(self, residuals: FloatArray, basis: FloatArray) -> FloatArray:
        own, columns = np.indices((len(residuals), basis.shape[1])).reshape(2, -1)
        return self._sums(residuals, basis, own, columns)

    def paired_products(self, residuals: FloatArray, partners: FloatArray) -> FloatArray:
        own = np.arange(len(residuals))
        return self._sums(residuals, partners.T, own, own)

    def _sums(
        self, residuals: FloatArray, basis: FloatArray, own: IntArray, columns: IntArray
    ) -> FloatArray:
        plus = np.zeros((self.m, len(own)))
        for part in batches(len(self._words), _BLOCK_WORDS):
            block = slice(64 * part.start, 64 * part.stop)
            rows = np.ascontiguousarray(np.hstack([residuals[:, block].T, basis[block]]))
            starts = np.minimum(np.arange(64 * (part.stop - part.start) + 1), len(rows))
            plus += subset_sums(rows, own, len(residuals) + columns, starts, self._words[part])
        return (2 * plus - plus[0]).reshape(self.m, len(residuals), -1)


class Permutations(Group):
    """Orders of the rows, drawn from the seed."""

    def orders(self, part: slice) -> IntArray:
        """The order of the rows in each of these perturbations."""
        return self.draws.permutations(part.start, part.stop, self.n)

    @cached_property
    def _kept(self) -> IntArray | None:
        return self.orders(slice(0, self.m)) if self.m * self.n <= _KEPT_PERMUTATIONS else None

    def apply(self, residuals: FloatArray, part: slice) -> FloatArray:
        return residuals.take(self.orders(part) if self._kept is None else self._kept[part], axis=1)


class OwnGroup(Group):
    """Elements from a user's ``draw(rng, n)``: each a matrix, or a function of a vector."""

    def __init__(self, draws: Draws, m: int, n: int, draw: Callable) -> None:
        super().__init__(draws, m, n)
        check_size("m × rows", m * n, MAX_OWN_CELLS, "Use a smaller m.")
        rng = draws.generator()
        self._label = f"The transformation that {name_of(draw)} returns"
        self._elements: list[Any] = [np.asarray]
        with progress(m - 1, "Drawing transformations") as advance:
            for _ in range(m - 1):
                self._elements.append(self._checked(draw(rng, n)))
                advance(1)

    def _checked(self, element: Any) -> Any:
        if callable(element):
            probe = self.draws.uniforms(0, 1, self.n)[0]
            image = float_array(self._label, element(probe.copy()))
            if image.shape != (self.n,):
                raise InputError(f"{self._label} must map {self.n} residuals to {self.n} numbers.")
            if not np.array_equal(image, element(probe.copy())):
                raise InputError(
                    f"{self._label} is itself random. Draw first, then return a fixed function."
                )
            return element
        check_size("m × rows²", self.m * self.n**2, MAX_OWN_CELLS, "Return functions instead.")
        matrix = np.array(float_array(self._label, element))
        if matrix.shape != (self.n, self.n):
            raise InputError(
                f"{self._label} must be a function or an {self.n} × {self.n} matrix; got the "
                f"shape {matrix.shape}."
            )
        return matrix.__matmul__

    def apply(self, residuals: FloatArray, part: slice) -> FloatArray:
        moved = [[element(row.copy()) for element in self._elements[part]] for row in residuals]
        return float_array(self._label, moved)


def check_noise(noise: Noise | str) -> Any:
    return noise if callable(noise) else check_choice("noise", noise, CONDITIONS)


def group_of(noise: Noise | str, draws: Draws, m: int, n: int) -> Group:
    """The m transformations of n rows that ``noise`` names or draws.

    Returns
    -------
    Group
    """
    if callable(noise):
        return OwnGroup(draws, m, n, noise)
    return (Signs if noise == "symmetric" else Permutations)(draws, m, n)


def condition_of(noise: Noise | str) -> str:
    """It completes "the errors are ..."."""
    if callable(noise):
        return f"invariant under the group that {name_of(noise)} draws from uniformly"
    return CONDITIONS[noise]
