"""All the randomness of a fit, as a pure function of its seed.

Every value is read at a fixed position of the raw Philox stream. That stream is the same in all
NumPy versions, which ``Generator`` methods are not, and no batch size, thread count or partition
can change what is read. Saved fits depend on these positions: never move them.
"""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from dfconf._caching import cached_property
from dfconf._checks import check_integer
from dfconf._native.ranking import shuffles
from dfconf._typing import ByteArray, FloatArray, IntArray, RngLike, WordArray
from dfconf.exceptions import InputError

_SIGNS, _TIES, _PERMUTATIONS, _UNIFORMS, _NORMALS, _OWN, _BLOCKS, _SHUFFLES = range(8)
_WORDS_PER_COUNT = 4
# Keeps the key apart from that of data which a user simulates with the same seed.
_SPAWN_KEY = (int.from_bytes(b"dfconf", "big"),)
ALL_PLUS = np.uint64(2**64 - 1)


@dataclass(frozen=True)
class Draws:
    """Signs, permutations, uniforms and the tie-break order that belong to one seed.

    Examples
    --------
    >>> import dfconf as dc
    >>> dc.ranks.Draws(0).signs(m=3, n=4)[0]
    array([1., 1., 1., 1.])
    """

    seed: int

    @classmethod
    def from_rng(cls, rng: RngLike) -> Draws:
        """An integer is the seed, a generator supplies one, and ``None`` draws a fresh one."""
        if rng is None:
            return cls(secrets.randbits(32))
        if isinstance(rng, Integral):
            return cls(check_integer("rng", rng, 0))
        if isinstance(rng, np.random.RandomState):
            return cls(int(rng.randint(2**32, dtype=np.int64)))
        if isinstance(rng, np.random.Generator | np.random.SeedSequence | np.random.BitGenerator):
            return cls(int(np.random.default_rng(rng).integers(2**32)))
        raise InputError(f"rng must be an integer, a numpy.random.Generator or None; got {rng!r}.")

    @cached_property
    def _entropy(self) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.seed, spawn_key=_SPAWN_KEY)

    def _words(self, purpose: int, lanes: Sequence[int], count: int, skip: int = 0) -> WordArray:
        """``count`` words from each lane, after ``skip`` words (a multiple of 4)."""
        generator = np.random.Philox(self._entropy)
        state = generator.state
        words = np.empty((len(lanes), count), dtype=np.uint64)
        for row, lane in zip(words, lanes, strict=True):
            state["state"]["counter"][:] = (skip // _WORDS_PER_COUNT, lane, purpose, 0)
            generator.state = state
            row[:] = generator.random_raw(count)
        return words

    def sign_words(self, m: int, first: int, stop: int) -> WordArray:
        """Packed signs of the rows ``64 * first`` to ``64 * stop``, with shape (words, m).

        Sign (i, t) is + if bit ``t % 64`` of ``[t // 64 - first, i]`` is set. Perturbation 0 is
        the observed data, so its signs are all +.
        """
        count, lanes = stop - first, -(-m // 64)
        tiles = self._words(_SIGNS, range(lanes), 64 * count, 64 * first).reshape(lanes, count, 64)
        words = np.ascontiguousarray(tiles.transpose(1, 0, 2).reshape(count, 64 * lanes)[:, :m])
        words[:, 0] = ALL_PLUS
        return words

    def block_words(self, m: int, words: int) -> WordArray:
        """m random subsets of ``64 * words`` blocks, with shape (words, m)."""
        return self._words(_BLOCKS, range(words), m)

    def shuffle_words(self, stream: int, first: int, stop: int, n: int) -> WordArray:
        """Random words for shuffles ``first`` to ``stop`` of n items, with shape (shuffles, n)."""
        padded = n + -n % _WORDS_PER_COUNT
        words = self._words(_SHUFFLES, [stream], (stop - first) * padded, first * padded)
        return np.ascontiguousarray(words.reshape(-1, padded)[:, :n])

    def signs(self, m: int, n: int) -> FloatArray:
        """The same signs as an (m, n) array of ±1, for small problems and for checking."""
        return unpack_signs(self.sign_words(m, 0, -(-n // 64)), n)

    def permutations(self, first: int, stop: int, n: int) -> IntArray:
        """Permutations ``first`` to ``stop`` of n rows. Permutation 0 is the identity."""
        orders = shuffles(self._words(_PERMUTATIONS, range(first, stop), n))
        if first == 0:
            orders[0] = np.arange(n)
        return orders

    def uniforms(self, first: int, stop: int, n: int) -> FloatArray:
        """Streams ``first`` to ``stop`` of n uniforms each, strictly inside (0, 1)."""
        return _unit(self._words(_UNIFORMS, range(first, stop), n))

    def normals(self, stream: int, rows: int, columns: int) -> FloatArray:
        """Standard normals for searches and pictures. No guarantee rests on them."""
        from scipy.special import ndtri

        return ndtri(_unit(self._words(_NORMALS, [stream], rows * columns))).reshape(rows, columns)

    def generator(self) -> np.random.Generator:
        """A fresh generator for a user's own sampler, apart from every other stream."""
        return np.random.Generator(np.random.Philox(self._entropy, counter=[0, 0, _OWN, 0]))

    def tie_breaks(self, m: int) -> ByteArray:
        """1 for each perturbation that comes before number 0 in a random order of all m."""
        position = shuffles(self._words(_TIES, [0], m))[0]
        return (position < position[0]).view(np.uint8)


def _unit(words: WordArray) -> FloatArray:
    return ((words >> np.uint64(12)) + 0.5) * 2.0**-52


def unpack_signs(words: WordArray, n: int) -> FloatArray:
    """The first n signs of each perturbation as ±1, with shape (m, n).

    Returns
    -------
    array
    """
    packed = np.ascontiguousarray(words.T, dtype="<u8").view(np.uint8)
    return 2.0 * np.unpackbits(packed, axis=1, count=n, bitorder="little") - 1.0


def pack_signs(signs: FloatArray) -> WordArray:
    """Given signs of shape (m - 1, n) in the layout of `Draws.sign_words`."""
    plus = np.pad(signs > 0, ((1, 0), (0, -signs.shape[1] % 64)), constant_values=True)
    packed = np.ascontiguousarray(np.packbits(plus, axis=1, bitorder="little"))
    return np.ascontiguousarray(packed.view("<u8").T, dtype=np.uint64)
