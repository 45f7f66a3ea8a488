"""Sums of row products by block, the swap search that balances blocks, and keys for rows."""

import numpy as np

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from dfconf._native.dispatch cimport cloned


cdef cloned add_products(
    const double* rows, const int64_t* codes, double* sums, Py_ssize_t n, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t t, i, j
    cdef const double* row
    cdef double* line
    cdef double factor
    for t in range(n):
        row = rows + t * width
        line = sums + codes[t] * width * width
        for i in range(width):
            factor = row[i]
            for j in range(i + 1):
                line[j] += factor * row[j]
            line += width
    return 0


def block_products(const double[:, ::1] rows, const int64_t[::1] codes, Py_ssize_t count):
    """``out[j] = rows[codes == j].T @ rows[codes == j]``, for j below ``count``."""
    cdef Py_ssize_t n = rows.shape[0], width = rows.shape[1], block, i, j
    if codes.shape[0] != n or (n and not 0 <= np.min(codes) <= np.max(codes) < count):
        raise ValueError("each row needs a code below count")
    result = np.zeros((count, width, width))
    cdef double[:, :, ::1] sums = result
    if n and width:
        with nogil:
            add_products(&rows[0, 0], &codes[0], &sums[0, 0, 0], n, width)
            for block in range(count):
                for i in range(width):
                    for j in range(i):
                        sums[block, j, i] = sums[block, i, j]
    return result


cdef cloned sweep(
    const double* features,
    int64_t* labels,
    double* sums,
    const int64_t* offsets,
    Py_ssize_t tries,
    Py_ssize_t n,
    Py_ssize_t width,
    double margin,
) noexcept nogil:
    cdef Py_ssize_t a, b, best, t, c
    cdef double gain, most, step
    cdef double* own
    cdef double* other
    for a in range(n):
        best, most, own = -1, 0.0, sums + labels[a] * width
        for t in range(tries):
            b = a + offsets[t]
            b -= n * (b >= n)
            if labels[b] == labels[a]:
                continue
            gain, other = 0.0, sums + labels[b] * width
            for c in range(width):
                step = features[b * width + c] - features[a * width + c]
                gain += step * (other[c] - own[c] - step)
            # The margin lets the first of equal partners win, whatever the rounding.
            if gain > most + margin:
                best, most = b, gain
        if best >= 0:
            other = sums + labels[best] * width
            for c in range(width):
                step = features[best * width + c] - features[a * width + c]
                own[c] += step
                other[c] -= step
            labels[a], labels[best] = labels[best], labels[a]
    return 0


def balanced(
    const double[:, ::1] features, start, const int64_t[:, ::1] offsets, double margin
):
    """Labels whose blocks have more alike sums of features than those of ``start``.

    In sweep s, each unit in turn swaps with the one among those ``offsets[s]`` further on that
    lowers the blocks' squared sums the most, if that is by more than twice ``margin``.
    """
    result = np.array(start, dtype=np.int64)
    cdef int64_t[::1] labels = result
    cdef Py_ssize_t n = features.shape[0], width = features.shape[1], s, c
    if len(result) != n or result.min() < 0 or not 0 <= np.min(offsets) <= np.max(offsets) < n:
        raise ValueError("each unit needs a label, and each offset must be below their number")
    cdef double[:, ::1] sums = np.zeros((result.max() + 1, width))
    with nogil:
        for s in range(n):
            for c in range(width):
                sums[labels[s], c] += features[s, c]
        for s in range(offsets.shape[0]):
            sweep(
                &features[0, 0], &labels[0], &sums[0, 0], &offsets[s, 0],
                offsets.shape[1], n, width, margin,
            )
    return result


def row_keys(const double[:, :] rows, uint64_t salt):
    """A 63-bit hash of each row's values, by the finaliser of SplitMix64."""
    result = np.empty(rows.shape[0], dtype=np.int64)
    cdef int64_t[::1] keys = result
    cdef Py_ssize_t t, c
    cdef uint64_t key, bits
    cdef double value
    with nogil:
        for t in range(rows.shape[0]):
            key = salt
            for c in range(rows.shape[1]):
                # Adding zero gives -0.0 the bits of 0.0.
                value = rows[t, c] + 0.0
                memcpy(&bits, &value, 8)
                key = (key ^ bits) + 0x9E3779B97F4A7C15ULL
                key = (key ^ (key >> 30)) * 0xBF58476D1CE4E5B9ULL
                key = (key ^ (key >> 27)) * 0x94D049BB133111EBULL
                key ^= key >> 31
            keys[t] = <int64_t>(key >> 1)
    return result
