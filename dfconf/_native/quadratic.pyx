"""Ranks and outer radii of the sets ``|z| <= |g_i - M_i z|``."""

import numpy as np

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t, uint8_t

from dfconf._native.ranking cimport precedes

cdef enum:
    BISECTIONS = 44


def quadratic_ranks(
    const double[:, :, ::1] products,
    const double[:, ::1] points,
    const uint8_t[::1] earlier,
    double absolute,
    double relative,
):
    """The rank of each point z, where ``products[i, :d]`` is ``[M_i, g_i]``.

    Lengths that differ by at most ``absolute + relative * |z|`` are tied.
    """
    cdef Py_ssize_t d = points.shape[1], k, i, row, column
    ranks = np.ones(points.shape[0], dtype=np.int64)
    cdef int64_t[::1] out = ranks
    cdef double[::1] observed = np.linalg.norm(points, axis=1)
    cdef double entry, square
    with nogil:
        # Perturbations are the outer loop, so that each M_i is read from memory once.
        for i in range(1, products.shape[0]):
            for k in range(points.shape[0]):
                square = 0.0
                for row in range(d):
                    entry = products[i, row, d]
                    for column in range(d):
                        entry -= products[i, row, column] * points[k, column]
                    square += entry * entry
                out[k] += precedes(
                    sqrt(square), observed[k], earlier[i], absolute + relative * observed[k]
                )
    return ranks


cdef double squared_radius(
    const double* curvature, const double* linear, double constant, Py_ssize_t d
) noexcept nogil:
    # With s = min(a) - 1/lambda the dual is (c + sum b^2 / (a - min(a) + s)) / (min(a) - s).
    # Every s in (0, min(a)) gives an upper bound, so an inexact minimum errs on the safe side,
    # and a minimum on the boundary s = 0 is approached like any other.
    cdef double smallest = curvature[0], low = 0.0, high, shift, inverse, term, value, slope
    cdef Py_ssize_t j
    for j in range(1, d):
        smallest = min(smallest, curvature[j])
    if smallest <= 0.0:
        return INFINITY
    high = smallest
    for _ in range(BISECTIONS):
        shift = 0.5 * (low + high)
        value = constant
        slope = 0.0
        for j in range(d):
            inverse = 1.0 / (curvature[j] - smallest + shift)
            term = linear[j] * linear[j] * inverse
            value += term
            slope += term * inverse
        if slope * (smallest - shift) > value:
            low = shift
        else:
            high = shift
    return value / (smallest - shift)


def squared_radii(
    const double[:, ::1] curvature, const double[:, ::1] linear, const double[::1] constant
):
    """For each row, the largest ``|z|^2`` with ``sum(a z^2 + 2 b z) <= c``."""
    radii = np.empty(curvature.shape[0])
    cdef double[::1] out = radii
    cdef Py_ssize_t i
    with nogil:
        for i in range(curvature.shape[0]):
            out[i] = squared_radius(&curvature[i, 0], &linear[i, 0], constant[i], linear.shape[1])
    return radii
