"""Counting label vectors by their sums, and drawing labels with given totals.

A tally is a sorted array of distinct keys, each a packed vector of sums, and the number of label
vectors that have each.
"""

import numpy as np

from libc.math cimport INFINITY, exp, fabs, fmax, log1p
from libc.stdint cimport int64_t


cdef inline Py_ssize_t first_at_least(const int64_t[::1] keys, int64_t value) noexcept nogil:
    cdef Py_ssize_t low = 0, high = keys.shape[0], middle
    while low < high:
        middle = (low + high) // 2
        if keys[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


def extended(
    const int64_t[::1] keys, const double[::1] counts, int64_t step, int64_t low, int64_t high
):
    """The tally after one more label, which adds ``step`` if it is 1. Keys stay in [low, high)."""
    cdef Py_ssize_t i = first_at_least(keys, low), i_stop = first_at_least(keys, high)
    cdef Py_ssize_t j = first_at_least(keys, low - step), j_stop = first_at_least(keys, high - step)
    cdef Py_ssize_t size = 0, most = i_stop - i + j_stop - j
    new_keys, new_counts = np.empty(most, dtype=np.int64), np.empty(most)
    cdef int64_t[::1] out_keys = new_keys
    cdef double[::1] out_counts = new_counts
    cdef int64_t without, with_it
    cdef Py_ssize_t first, second
    with nogil:
        while i < i_stop and j < j_stop:
            without, with_it = keys[i], keys[j] + step
            first, second = without <= with_it, with_it <= without
            out_keys[size] = min(without, with_it)
            out_counts[size] = first * counts[i] + second * counts[j]
            i, j, size = i + first, j + second, size + 1
        while i < i_stop:
            out_keys[size], out_counts[size] = keys[i], counts[i]
            i, size = i + 1, size + 1
        while j < j_stop:
            out_keys[size], out_counts[size] = keys[j] + step, counts[j]
            j, size = j + 1, size + 1
    return new_keys[:size], new_counts[:size]


def joined(
    const int64_t[::1] left_keys,
    const double[::1] left_counts,
    const int64_t[::1] right_keys,
    const double[::1] right_counts,
    int64_t low,
    Py_ssize_t size,
):
    """For each of ``size`` keys from ``low`` on, the number of pairs that add up to it."""
    totals = np.zeros(size)
    cdef double[::1] out = totals
    cdef Py_ssize_t i, j, start = right_keys.shape[0]
    cdef int64_t least
    with nogil:
        for i in range(left_keys.shape[0]):
            least = low - left_keys[i]
            while start > 0 and right_keys[start - 1] >= least:
                start -= 1
            j = start
            while j < right_keys.shape[0] and right_keys[j] - least < size:
                out[right_keys[j] - least] += left_counts[i] * right_counts[j]
                j += 1
    return totals


cdef inline double log_sum(double a, double b) noexcept nogil:
    if a == -INFINITY or b == -INFINITY:
        return fmax(a, b)
    return fmax(a, b) + log1p(exp(-fabs(a - b)))


def labels_with_totals(
    const double[::1] log_odds,
    const int64_t[::1] sizes,
    const int64_t[::1] totals,
    const double[:, ::1] uniforms,
):
    """Independent labels, given their total in each run of ``sizes`` rows.

    ``uniforms`` and the labels have a column for each sample.
    """
    cdef Py_ssize_t m = uniforms.shape[1], first = 0, s, n, k, j, r, i
    labels = np.empty((uniforms.shape[0], m), dtype=np.uint8)
    cdef unsigned char[:, ::1] out = labels
    cdef double[::1] chances = np.empty((np.asarray(sizes) * (np.asarray(totals) + 1)).max())
    cdef double[::1] ways = np.empty(np.max(totals) + 1)
    cdef int64_t[::1] left = np.empty(m, dtype=np.int64)
    cdef double taking
    with nogil:
        for s in range(sizes.shape[0]):
            n, k = sizes[s], totals[s]
            for r in range(k + 1):
                ways[r] = -INFINITY if r else 0.0
            # ways[r] is the log weight of r events among the rows from j on.
            for j in range(n - 1, -1, -1):
                chances[j * (k + 1)] = 0.0
                for r in range(min(k, n - j), 0, -1):
                    taking = log_odds[first + j] + ways[r - 1]
                    ways[r] = log_sum(ways[r], taking)
                    chances[j * (k + 1) + r] = exp(taking - ways[r]) if r < n - j else 1.0
            for i in range(m):
                left[i] = k
            for j in range(n):
                for i in range(m):
                    out[first + j, i] = uniforms[first + j, i] < chances[j * (k + 1) + left[i]]
                    left[i] -= out[first + j, i]
            first += n
    return labels
