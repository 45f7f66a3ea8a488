"""The inner loops of conditional inference in the Fourier domain, and labels with given totals.

A complex array has a column for each frequency.
"""

import numpy as np

from libc.math cimport INFINITY, exp, fabs, fmax, log1p
from libc.stdint cimport int64_t

from dfconf._native.dispatch cimport cloned


cdef cloned add_products(
    double* out, const double* a, const double* b, Py_ssize_t size
) noexcept nogil:
    """For ``size`` complex numbers, each a pair of doubles."""
    cdef Py_ssize_t f
    cdef double real, imaginary
    for f in range(size):
        real = a[2 * f] * b[2 * f] - a[2 * f + 1] * b[2 * f + 1]
        imaginary = a[2 * f] * b[2 * f + 1] + a[2 * f + 1] * b[2 * f]
        out[2 * f] += real
        out[2 * f + 1] += imaginary
    return 0


def multiplied(
    polynomial, const double[::1] weights, turns, Py_ssize_t first, Py_ssize_t size
):
    """``size`` coefficients, from ``first`` on, of the product with Σ weights[j] (turns · x)^j."""
    product = np.zeros((size, len(turns)), dtype=complex)
    cdef const double[:, ::1] old = polynomial.view(float)
    cdef const double[::1] turn = turns.view(float)
    cdef double[:, ::1] new = product.view(float)
    cdef double[::1] power = np.ones(len(turns), dtype=complex).view(float)
    cdef double[::1] term = np.empty(turn.shape[0])
    cdef Py_ssize_t j, k, f, width = turn.shape[0] // 2
    cdef double real
    with nogil:
        for j in range(weights.shape[0]):
            for f in range(width):
                term[2 * f] = weights[j] * power[2 * f]
                term[2 * f + 1] = weights[j] * power[2 * f + 1]
                real = power[2 * f] * turn[2 * f] - power[2 * f + 1] * turn[2 * f + 1]
                power[2 * f + 1] = power[2 * f] * turn[2 * f + 1] + power[2 * f + 1] * turn[2 * f]
                power[2 * f] = real
            for k in range(max(first - j, 0), min(first + size - j, old.shape[0])):
                add_products(&new[k + j - first, 0], &old[k, 0], &term[0], width)
    return product


def along_edges(
    values,
    factors,
    const int64_t[::1] sources,
    const int64_t[::1] targets,
    const int64_t[::1] choices,
    Py_ssize_t nodes,
):
    """Each edge adds its source's values, times its choice's factors, to its target."""
    reached = np.zeros((nodes, values.shape[1]), dtype=complex)
    cdef const double[:, ::1] old = values.view(float), by = factors.view(float)
    cdef double[:, ::1] new = reached.view(float)
    cdef Py_ssize_t e, width = values.shape[1]
    with nogil:
        for e in range(sources.shape[0]):
            add_products(&new[targets[e], 0], &old[sources[e], 0], &by[choices[e], 0], width)
    return reached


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
