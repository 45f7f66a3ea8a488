"""Sums of row products by group, and hashes of rows."""

import numpy as np

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from dfconf._native.dispatch cimport cloned


cdef cloned add_triangles(
    const double* rows, const int64_t* members, Py_ssize_t n, double* out, Py_ssize_t width
) noexcept nogil:
    """Four rows at a time, as loading and storing the sums costs more than the products."""
    cdef Py_ssize_t t = 0, i, j
    cdef const double* a
    cdef const double* b
    cdef const double* c
    cdef const double* d
    cdef double* sums
    cdef double fa, fb, fc, fd
    while t < n:
        a, sums = rows + members[t] * width, out
        if t + 4 <= n:
            b = rows + members[t + 1] * width
            c = rows + members[t + 2] * width
            d = rows + members[t + 3] * width
            for i in range(width):
                fa, fb, fc, fd = a[i], b[i], c[i], d[i]
                for j in range(i, width):
                    sums[j] += (fa * a[j] + fb * b[j]) + (fc * c[j] + fd * d[j])
                sums += width - i - 1
            t += 4
        else:
            for i in range(width):
                fa = a[i]
                for j in range(i, width):
                    sums[j] += fa * a[j]
                sums += width - i - 1
            t += 1
    return 0


def grouped_products(
    const double[:, ::1] rows,
    const int64_t[::1] left,
    const int64_t[::1] right,
    const int64_t[::1] codes,
    Py_ssize_t count,
):
    """``out[j, c]``: the sum of ``rows[t, left[c]] * rows[t, right[c]]`` where ``codes[t] == j``.

    The pairs are some of ``numpy.triu_indices``, in its order.
    """
    cdef Py_ssize_t n = rows.shape[0], width = rows.shape[1], pairs = left.shape[0], t, c
    if codes.shape[0] != n or (n and not 0 <= np.min(codes) <= np.max(codes) < count):
        raise ValueError("each row needs a code below count")
    result = np.zeros((count, pairs))
    cdef double[:, ::1] sums = result
    if 2 * pairs < width * (width + 1):
        with nogil:
            for t in range(n):
                for c in range(pairs):
                    sums[codes[t], c] += rows[t, left[c]] * rows[t, right[c]]
        return result
    # A counting sort, after which ends[c] is where group c ends among the members.
    cdef int64_t[::1] ends = np.cumsum(np.bincount(np.add(codes, 1), minlength=count + 1))
    cdef int64_t[::1] members = np.empty(n, dtype=np.int64)
    with nogil:
        for t in range(n):
            members[ends[codes[t]]] = t
            ends[codes[t]] += 1
        t = 0
        for c in range(count):
            if t < ends[c]:
                add_triangles(&rows[0, 0], &members[t], ends[c] - t, &sums[c, 0], width)
            t = ends[c]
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
