"""Ranks and shuffles for the rank test."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint64_t


def rank_rows(const double[:, ::1] values, const uint8_t[::1] earlier, double floor):
    """The rank of column 0 in each row."""
    ranks = np.empty(values.shape[0], dtype=np.int64)
    cdef int64_t[::1] out = ranks
    cdef Py_ssize_t k
    with nogil:
        for k in range(values.shape[0]):
            out[k] = rank_row(&values[k, 0], &earlier[0], values.shape[1], floor)
    return ranks


def shuffles(const uint64_t[:, ::1] words):
    """One Fisher-Yates permutation per row of random words."""
    orders = np.empty((words.shape[0], words.shape[1]), dtype=np.int64)
    cdef int64_t[:, ::1] out = orders
    cdef Py_ssize_t i, t, other
    with nogil:
        for i in range(words.shape[0]):
            for t in range(words.shape[1]):
                # The remainder's bias is below n / 2^64.
                other = words[i, t] % <uint64_t>(t + 1)
                out[i, t] = out[i, other]
                out[i, other] = t
    return orders
