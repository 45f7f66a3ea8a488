"""Order statistics and the sweep of conformal prediction for blocks of rows, and stream tracking.

Training rows should come in order of decreasing score. Any order gives the same answer, but in
this one the k largest values stand near the front, and few of them need to be compared.
"""

import numpy as np

from libc.math cimport INFINITY, copysign, fabs, floor
from libc.stdint cimport int64_t
from libc.stdlib cimport qsort
from libc.string cimport memmove

from dfconf._native.dispatch cimport cloned


cdef inline double larger(double a, double b) noexcept nogil:
    return a if a > b else b


cdef inline double largest(const double* values, Py_ssize_t n, double sign) noexcept nogil:
    """Of sign * values. Separate lanes do not wait for each other."""
    cdef double lanes[4]
    cdef Py_ssize_t t, j
    for j in range(4):
        lanes[j] = -INFINITY
    for t in range(n // 4):
        for j in range(4):
            lanes[j] = larger(sign * values[4 * t + j], lanes[j])
    for t in range(n - n % 4, n):
        lanes[0] = larger(sign * values[t], lanes[0])
    return larger(larger(lanes[0], lanes[1]), larger(lanes[2], lanes[3]))


cdef inline Py_ssize_t to_front(
    double* values, Py_ssize_t n, double pivot, bint ties
) noexcept nogil:
    """Move what exceeds the pivot (or equals it, with ties) to the front, without a branch."""
    cdef Py_ssize_t t, front = 0
    cdef double value
    for t in range(n):
        value = values[t]
        values[t] = values[front]
        values[front] = value
        front += (value >= pivot) if ties else (value > pivot)
    return front


cdef inline double quickselect(double* values, Py_ssize_t n, Py_ssize_t k) noexcept nogil:
    cdef double pivot
    cdef Py_ssize_t front
    cdef size_t state = 1
    while n > 1:
        # Scattered pivots keep the time linear on patterned data.
        state = state * 1103515245 + 12345
        pivot = values[(state >> 8) % <size_t>n]
        front = to_front(values, n, pivot, False)
        if k <= front:
            n = front
            continue
        if front == 0:
            front = to_front(values, n, pivot, True)
            if k <= front or front == 0:
                return pivot
        values, n, k = values + front, n - front, k - front
    return values[0]


cdef inline double kth_largest(double* values, Py_ssize_t n, Py_ssize_t k) noexcept nogil:
    """For 1 <= k <= n. It overwrites the values."""
    # The answer lies between the least of the first k and the greatest of the rest.
    cdef double low = -largest(values, k, -1.0), high = largest(values + k, n - k, 1.0), value
    cdef Py_ssize_t t, wanted, kept = 0
    if low >= high:
        return low
    for t in range(k):
        value = values[t]
        values[kept] = value
        kept += value <= high
    wanted = kept
    for t in range(k, n):
        value = values[t]
        values[kept] = value
        kept += value >= low
    return quickselect(values, kept, wanted) if 0 < wanted <= kept else low


cdef inline double crossing(double a, double b, double slack, double slope) noexcept nogil:
    """How far from 0 the inequality |a - b τ| + slack >= slope τ holds without a break."""
    cdef double closing = slope + b * copysign(1.0, a)
    # Dividing by zero gives the infinity that is wanted, and keeps the loop free of branches.
    return larger(fabs(a) + slack, 1e-300) / larger(closing, 0.0)


cdef inline double comeback(double a, double b, double slack, double slope) noexcept nogil:
    """From where on that inequality holds again, which takes |b| > slope."""
    cdef double opening = b * copysign(1.0, a) - slope
    # Lines that are parallel but for rounding never meet again, unless they coincide.
    cdef double least = 2.0 * (1.0 - slope) if fabs(a) > slack else 0.0
    return (fabs(a) - slack) / opening if opening > least else INFINITY


cdef int descending(const void* first, const void* second) noexcept nogil:
    cdef double a = (<const double*>first)[0], b = (<const double*>second)[0]
    return (a < b) - (a > b)


cdef cloned sweep(
    const double* resid, const double* weights, Py_ssize_t n, double side, double stretch,
    double slack, double slope, Py_ssize_t k, double* ends, double* returns, double* out
) noexcept nogil:
    """The largest τ at which k rows score at least as high as the candidate side * τ."""
    cdef Py_ssize_t t, back = 0, passed = 0
    cdef double again
    for t in range(n):
        ends[t] = crossing(resid[t] * stretch, side * weights[t], slack, slope)
    if larger(largest(weights, n, 1.0), largest(weights, n, -1.0)) > slope:
        for t in range(n):
            again = comeback(resid[t] * stretch, side * weights[t], slack, slope)
            if again <= ends[t]:
                ends[t] = INFINITY
            elif again < INFINITY:
                returns[back] = again
                back += 1
    if back == 0:
        out[0] = kth_largest(ends, n, k)
        return 0
    out[0] = INFINITY
    if back >= k:
        return 0
    qsort(ends, n, sizeof(double), descending)
    qsort(returns, back, sizeof(double), descending)
    for t in range(k):
        while passed < back and returns[passed] > ends[t]:
            passed += 1
        if t + 1 + back - passed >= k:
            out[0] = ends[t]
            break
    return 0


def full_reach(
    const double[::1] resid, const double[:, ::1] weights, const double[::1] stretch,
    const double[::1] slack, double slope, Py_ssize_t k
):
    """How far the full conformal set reaches below and above each prediction."""
    cdef Py_ssize_t i, side, n = resid.shape[0]
    reach = np.empty((weights.shape[0], 2))
    cdef double[:, ::1] out = reach, work = np.empty((2, n))
    with nogil:
        for i in range(weights.shape[0]):
            for side in range(2):
                sweep(
                    &resid[0], &weights[i, 0], n, 2.0 * side - 1.0, stretch[i], slack[i], slope, k,
                    &work[0, 0], &work[1, 0], &out[i, side]
                )
    return reach


def full_crossings(
    const double[::1] resid, const double[::1] weights, double stretch, double slack, double slope
):
    """For one test row, each training row's crossing and comeback, below and above."""
    cdef Py_ssize_t t, side
    crossings = np.empty((2, 2, resid.shape[0]))
    cdef double[:, :, ::1] out = crossings
    cdef double a, b
    with nogil:
        for side in range(2):
            for t in range(resid.shape[0]):
                a, b = resid[t] * stretch, (2.0 * side - 1.0) * weights[t]
                out[0, side, t] = crossing(a, b, slack, slope)
                out[1, side, t] = comeback(a, b, slack, slope)
    return crossings


cdef cloned jackknife_side(
    const double* left_out, const double* scores, const double* weights, Py_ssize_t n, double side,
    Py_ssize_t k, double* work, double* out
) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(n):
        work[t] = scores[t] - side * weights[t] * left_out[t]
    out[0] = kth_largest(work, n, k)
    return 0


def jackknife_reach(
    const double[::1] left_out, const double[::1] scores, const double[:, ::1] weights, Py_ssize_t k
):
    """The k-th largest of scores + weights * left_out, and of scores - weights * left_out."""
    cdef Py_ssize_t i, side, n = scores.shape[0]
    reach = np.empty((weights.shape[0], 2))
    cdef double[:, ::1] out = reach
    cdef double[::1] work = np.empty(n)
    with nogil:
        for i in range(weights.shape[0]):
            for side in range(2):
                jackknife_side(
                    &left_out[0], &scores[0], &weights[i, 0], n, 2.0 * side - 1.0, k, &work[0],
                    &out[i, side]
                )
    return reach


def fold_bound(
    const double[:, ::1] edge, const double[:, ::1] scale, const int64_t[::1] folds,
    const double[::1] scores, Py_ssize_t k
):
    """For each row, the k-th largest of edge[folds] + scale[folds] * scores."""
    cdef Py_ssize_t i, t, n = scores.shape[0]
    bound = np.empty(edge.shape[0])
    cdef double[::1] out = bound, work = np.empty(n)
    with nogil:
        for i in range(edge.shape[0]):
            for t in range(n):
                work[t] = edge[i, folds[t]] + scale[i, folds[t]] * scores[t]
            out[i] = kth_largest(&work[0], n, k)
    return bound


cdef inline Py_ssize_t place_of(const double* ordered, Py_ssize_t n, double value) noexcept nogil:
    """How many of the increasing values are below this one."""
    cdef Py_ssize_t low = 0, middle
    while low < n:
        middle = (low + n) // 2
        if ordered[middle] < value:
            low = middle + 1
        else:
            n = middle
    return low


cdef inline double outward(double end, double slack, double rounding) noexcept nogil:
    return end + (slack - larger(-rounding * fabs(end), -slack / rounding))


def track(
    const double[:, ::1] band, const double[::1] endog, double[::1] scores, Py_ssize_t known,
    Py_ssize_t window, bint adaptive, double alpha, double step, double start, int64_t seen,
    int64_t missed, double rounding
):
    """Each row's lower end, upper end and control: its level if adaptive, or else its radius.

    The rows of ``band`` are low, high, scale and slack. A NaN response changes nothing. Past its
    first ``known`` values, ``scores`` is filled with those of the other responses.
    """
    cdef Py_ssize_t t, k, gone, place, n = min(known, window)
    cdef double control, radius, lower, upper, y, score
    found = np.empty((3, endog.shape[0]))
    cdef double[:, ::1] out = found
    cdef double[::1] work = np.zeros(min(window, scores.shape[0]) + 2)
    np.asarray(work)[:n] = np.sort(scores[known - n:known])
    cdef double* ordered = &work[0]
    with nogil:
        for t in range(endog.shape[0]):
            # Counts leave no rounding to add up, however the stream is cut.
            if adaptive:
                control = alpha + step * (seen * alpha - missed)
                k = <Py_ssize_t>floor(control * (n + 1) + 1e-9)
                radius = INFINITY if k < 1 else -INFINITY if k > n else ordered[n - k]
            else:
                control = radius = start + step * (missed - seen * alpha)
            lower = -outward(band[2, t] * radius - band[0, t], band[3, t], rounding)
            upper = outward(band[1, t] + band[2, t] * radius, band[3, t], rounding)
            if not lower <= upper:
                lower, upper = INFINITY, -INFINITY
            out[0, t], out[1, t], out[2, t], y = lower, upper, control, endog[t]
            if y != y:
                continue
            seen += 1
            missed += not lower <= y <= upper
            score = larger(band[0, t] - y, y - band[1, t]) / band[2, t]
            if adaptive:
                if n == window:
                    gone = place_of(ordered, n, scores[known - window])
                    n -= 1
                    memmove(ordered + gone, ordered + gone + 1, (n - gone) * sizeof(double))
                place = place_of(ordered, n, score)
                memmove(ordered + place + 1, ordered + place, (n - place) * sizeof(double))
                ordered[place] = score
                n += 1
            scores[known] = score
            known += 1
    return found
