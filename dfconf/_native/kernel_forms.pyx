"""Ranks of perturbed kernel gradients, and the dual bound behind the norm-bounded band."""

import numpy as np

from libc.math cimport INFINITY, exp, fabs, sqrt
from libc.stdint cimport int64_t, uint8_t

from dfconf._native.ranking cimport rank_row

cdef enum:
    BISECTIONS = 26
    LOG_RANGE = 28


def form_ranks(
    const double[:, :, ::1] sums,
    const double[:, ::1] shifts,
    double curvature,
    const double[::1] rounding,
    const uint8_t[::1] earlier,
):
    """For each candidate k, rank ``curvature * |a|² - 2 a·shifts[k]`` over ``a = sums[:, k]``.

    That is ``|a - shift|²`` less a constant, which may be large enough to swamp the rest.
    ``rounding[k]`` is the error of a value whose sums should be zero.
    """
    cdef Py_ssize_t m = sums.shape[0], k, i, j
    ranks = np.empty(sums.shape[1], dtype=np.int64)
    cdef int64_t[::1] out = ranks
    cdef double[::1] values = np.empty(m)
    cdef double square, cross, size, largest
    with nogil:
        for k in range(sums.shape[1]):
            largest = 0.0
            for i in range(m):
                square = cross = size = 0.0
                for j in range(sums.shape[2]):
                    square += sums[i, k, j] * sums[i, k, j]
                    cross += sums[i, k, j] * shifts[k, j]
                    size += fabs(sums[i, k, j] * shifts[k, j])
                values[i] = curvature * square - 2.0 * cross
                largest = max(largest, curvature * square + 2.0 * size)
            out[k] = rank_row(&values[0], &earlier[0], m, rounding[k] + 1e-12 * largest)
    return ranks


cdef struct Lens:
    # The points (u, v) with sum(a u² - 2 b u) <= c and |u + center|² + v² <= bound².
    const double* a
    const double* b
    const double* center
    double c
    double room  # bound² - |center|²
    double scale  # a typical multiplier
    Py_ssize_t r
    # If positive, t² / free joins the first sum, for a t that the ball does not bound.
    double free


cdef double lens_bound(
    const Lens* lens, const double* feature, double side, double outside, double* work
) noexcept nogil:
    """An upper bound on ``side * feature·u + sqrt(outside) * v + t``; -inf if the lens is empty.

    The ball's inequality plus any multiple of the other is an ellipsoid around the lens. The best
    multiple is the one whose maximiser meets both, and an inexact one errs on the safe side.
    """
    cdef double low = -LOG_RANGE, high = LOG_RANGE, best = INFINITY
    cdef double middle, multiple, radius, spread, value, pull, step, u, excess
    cdef Py_ssize_t j
    for _ in range(BISECTIONS):
        middle = 0.5 * (low + high)
        multiple = lens.scale * exp(middle)
        for j in range(lens.r):
            work[j] = 1.0 / (multiple * lens.a[j] + 1.0)
        radius, spread, value = lens.room + multiple * lens.c, outside, 0.0
        spread += lens.free / multiple
        for j in range(lens.r):
            pull = multiple * lens.b[j] - lens.center[j]
            radius += pull * pull * work[j]
            spread += feature[j] * feature[j] * work[j]
            value += feature[j] * pull * work[j]
        if radius < 0.0:
            return -INFINITY
        best = min(best, side * value + sqrt(radius * spread))
        step = side * sqrt(radius / spread) if spread > 0.0 else 0.0
        excess = lens.free * (step / multiple) ** 2 - lens.c
        for j in range(lens.r):
            u = (multiple * lens.b[j] - lens.center[j] + step * feature[j]) * work[j]
            excess += (lens.a[j] * u - 2.0 * lens.b[j]) * u
        if excess > 0.0:
            low = middle
        else:
            high = middle
    return best


def lens_ranges(
    const double[::1] a,
    const double[::1] b,
    double c,
    const double[::1] center,
    double bound,
    const double[:, ::1] features,
    const double[::1] outside,
    double free,
):
    """The range of ``features[p]·u + sqrt(outside[p]) v + t`` over the lens, as (lower, upper).

    It needs ``a >= 0`` and ``c > 0``. An empty lens gives (inf, -inf).
    """
    cdef Py_ssize_t r = a.shape[0], p
    cdef double room = bound * bound - np.dot(center, center)
    cdef Lens lens = Lens(&a[0], &b[0], &center[0], c, room, bound * bound / c, r, free)
    ranges = np.tile([INFINITY, -INFINITY], (features.shape[0], 1))
    cdef double[:, ::1] out = ranges, work = np.zeros((2, r))
    with nogil:
        if lens_bound(&lens, &work[0, 0], 1.0, 0.0, &work[1, 0]) > -INFINITY:
            for p in range(features.shape[0]):
                out[p, 0] = -lens_bound(&lens, &features[p, 0], -1.0, outside[p], &work[1, 0])
                out[p, 1] = lens_bound(&lens, &features[p, 0], 1.0, outside[p], &work[1, 0])
    return ranges
