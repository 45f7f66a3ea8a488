"""Resampling binary labels, their statistic and its rank, in one pass.

Label j of sample ``order[j, s]`` is 1 if ``thresholds[j, s] < p[j]``. Each row of thresholds is
sorted, so a change in p[j] changes only the labels of the samples that it passes.
"""

import numpy as np

from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memcpy, memset

from dfconf._native.dispatch cimport cloned, cloned_wide
from dfconf._native.ranking cimport rank_row


cdef struct Samples:
    const double* thresholds
    const int32_t* order
    Py_ssize_t n
    Py_ssize_t m


cdef extern from *:
    ctypedef double* unaliased "double* __restrict"


cdef inline void add_row(
    unaliased total, const double* row, double sign, Py_ssize_t r
) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(r):
        total[c] += sign * row[c]


cdef enum:
    LANES = 32


cdef inline void move_labels(
    const Samples* samples, const double* p, int32_t* passed, const double* basis,
    Py_ssize_t r, double* sums
) noexcept nogil:
    """Turn the sums for labels that are 1 up to ``passed``, and that count, into those for p."""
    cdef Py_ssize_t j, s, others = samples.m - 1
    cdef const double* thresholds
    cdef const int32_t* order
    cdef double chance
    for j in range(samples.n):
        thresholds, order = samples.thresholds + j * others, samples.order + j * others
        s, chance = passed[j], p[j]
        while s < others and thresholds[s] < chance:
            add_row(sums + order[s] * r, basis + j * r, 1.0, r)
            s += 1
        while s > 0 and thresholds[s - 1] >= chance:
            s -= 1
            add_row(sums + order[s] * r, basis + j * r, -1.0, r)
        passed[j] = s


cdef cloned move_labels_of_any_width(
    const Samples* samples, const double* p, int32_t* passed, const double* basis,
    Py_ssize_t r, double* sums
) noexcept nogil:
    # A constant width lets the compiler unroll the innermost loop.
    if r == 2:
        move_labels(samples, p, passed, basis, 2, sums)
    elif r == 3:
        move_labels(samples, p, passed, basis, 3, sums)
    elif r == 4:
        move_labels(samples, p, passed, basis, 4, sums)
    elif r == 5:
        move_labels(samples, p, passed, basis, 5, sums)
    elif r == 6:
        move_labels(samples, p, passed, basis, 6, sums)
    else:
        move_labels(samples, p, passed, basis, r, sums)
    return 0


cdef inline double labels_to_move(
    const Samples* samples, const double* p, const int32_t* passed
) noexcept nogil:
    cdef Py_ssize_t j
    cdef double total = 0.0
    for j in range(samples.n):
        total += fabs(p[j] * (samples.m - 1) - passed[j])
    return total


cdef cloned_wide distances(
    const double* sums, const double* center, const double* metric, Py_ssize_t m, Py_ssize_t r,
    unaliased centered, unaliased values
) noexcept nogil:
    """``|metric @ (sums[i] - center)|`` for m samples, a multiple of LANES, side by side."""
    cdef Py_ssize_t block, first, i, c, row
    cdef double[LANES] entries, squares
    for c in range(r):
        for i in range(m):
            centered[c * m + i] = sums[i * r + c] - center[c]
    for block in range(m // LANES):
        first = block * LANES
        for i in range(LANES):
            squares[i] = 0.0
        for row in range(r):
            if metric == NULL:
                for i in range(LANES):
                    entries[i] = centered[row * m + first + i]
            else:
                for i in range(LANES):
                    entries[i] = 0.0
                for c in range(r):
                    add_row(entries, centered + c * m + first, metric[row * r + c], LANES)
            for i in range(LANES):
                squares[i] += entries[i] * entries[i]
        for i in range(LANES):
            values[first + i] = sqrt(squares[i])
    return 0


def projected_ranks(
    const double[:, ::1] thresholds,
    const int32_t[:, ::1] order,
    const double[:, ::1] probabilities,
    const int32_t[:, ::1] passed,
    const double[:, :, ::1] basis,
    const double[:, :, ::1] start,
    const double[:, ::1] expected,
    const double[:, :, ::1] metric,
    const double[::1] rounding,
    const uint8_t[::1] earlier,
):
    """For each candidate, rank ``|metric @ (basisᵀ labels - expected)|`` over the m samples.

    ``start`` is ``basisᵀ labels`` for labels that are 1 up to ``passed``. These three have one
    entry for each candidate, or one for all. An empty ``metric`` is the identity, and an empty
    ``expected`` the mean over the samples. A shared basis must add up without rounding, because
    a candidate starts from the sums of the one before it if that is nearer.
    """
    cdef Py_ssize_t m = earlier.shape[0], r = basis.shape[2], padded = m + (LANES - 1) * m % LANES
    cdef Py_ssize_t k, own, i
    cdef Samples samples = Samples(&thresholds[0, 0], &order[0, 0], thresholds.shape[0], m)
    ranks = np.empty(probabilities.shape[0], dtype=np.int64)
    cdef int64_t[::1] out = ranks
    cdef double[:, ::1] sums = np.zeros((padded, r))
    cdef double[::1] center = np.empty(r), values = np.empty(padded)
    cdef double[::1] centered = np.empty(r * padded)
    cdef int32_t[::1] now = np.empty(samples.n, dtype=np.int32)
    cdef const double* p
    with nogil:
        for k in range(probabilities.shape[0]):
            own, p = k if basis.shape[0] > 1 else 0, &probabilities[k, 0]
            if own == k or (
                labels_to_move(&samples, p, &passed[0, 0]) < labels_to_move(&samples, p, &now[0])
            ):
                memcpy(&sums[0, 0], &start[own, 0, 0], m * r * sizeof(double))
                memcpy(&now[0], &passed[own, 0], samples.n * sizeof(int32_t))
            move_labels_of_any_width(&samples, p, &now[0], &basis[own, 0, 0], r, &sums[0, 0])
            if expected.shape[0]:
                memcpy(&center[0], &expected[k, 0], r * sizeof(double))
            else:
                memset(&center[0], 0, r * sizeof(double))
                for i in range(m):
                    add_row(&center[0], &sums[i, 0], 1.0 / m, r)
            distances(
                &sums[0, 0], &center[0], &metric[k, 0, 0] if metric.shape[0] else NULL, padded, r,
                &centered[0], &values[0]
            )
            out[k] = rank_row(&values[0], &earlier[0], m, rounding[k])
    return ranks


cdef cloned add_misfit(
    const uint8_t* labels, const int64_t* neighbors, Py_ssize_t k, double expected, Py_ssize_t m,
    uint16_t* counts, double* values
) noexcept nogil:
    cdef Py_ssize_t j, i
    cdef const uint8_t* row
    memset(counts, 0, m * sizeof(uint16_t))
    for j in range(k):
        row = labels + neighbors[j] * m
        for i in range(m):
            counts[i] += row[i]
    for i in range(m):
        values[i] += (counts[i] - expected) * (counts[i] - expected)
    return 0


def neighbor_ranks(
    const double[:, ::1] thresholds,
    const int32_t[:, ::1] order,
    const double[:, ::1] probabilities,
    const uint8_t[::1] observed,
    const int64_t[::1] points,
    const int64_t[:, ::1] neighbors,
    const uint8_t[::1] earlier,
):
    """Rank the squared distance, over ``points``, between p and the mean label of the neighbours.

    There must be fewer than 65,536 neighbours.
    """
    cdef Py_ssize_t m = earlier.shape[0], n = observed.shape[0], size = neighbors.shape[1]
    cdef Py_ssize_t k, j, s, t
    ranks = np.empty(probabilities.shape[0], dtype=np.int64)
    cdef int64_t[::1] out = ranks
    cdef uint8_t[:, ::1] labels = np.empty((n, m), dtype=np.uint8)
    cdef uint16_t[::1] counts = np.empty(m, dtype=np.uint16)
    cdef double[::1] values = np.empty(m)
    with nogil:
        for k in range(probabilities.shape[0]):
            for j in range(n):
                labels[j, 0] = observed[j]
                for s in range(m - 1):
                    labels[j, order[j, s]] = thresholds[j, s] < probabilities[k, j]
            memset(&values[0], 0, m * sizeof(double))
            for t in range(points.shape[0]):
                add_misfit(
                    &labels[0, 0], &neighbors[t, 0], size, size * probabilities[k, points[t]], m,
                    &counts[0], &values[0]
                )
            out[k] = rank_row(&values[0], &earlier[0], m, 0.0)
    return ranks
