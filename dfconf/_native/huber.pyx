"""Huber's estimate on many subsets of the rows.

Each fit starts from least squares on its own rows, and takes its scale and its stopping rule from
them too. So its error is an odd function of those rows' errors after any number of steps.
"""

import numpy as np

from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t, uint8_t

from dfconf._native.dispatch cimport cloned_wide

cdef enum:
    LANES = 8
    MOST_STEPS = 60

cdef double HUBER = 1.345, NORMAL_MAD = 0.6744897501960817
# A step is Newton's, but rows beyond the corner keep this share of their reweighting weight.
cdef double DAMPING = 0.1
# In standard errors.
cdef double TOLERANCE = 1e-4

cdef struct Fit:
    Py_ssize_t n
    Py_ssize_t d
    Py_ssize_t levels
    Py_ssize_t stride
    double* columns  # the regressors, then the response
    double* roots
    int64_t* starts
    double* residuals
    double* scores
    double* weights
    double* change
    double* work
    double* gram
    double* step
    double* means  # for each level: of the regressors, then of the working response
    double* effects
    double* estimate


cdef inline double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef double parts[LANES]
    cdef double total = 0.0
    cdef Py_ssize_t t, lane
    if n >= LANES:
        for lane in range(LANES):
            parts[lane] = 0.0
        for t in range(n // LANES):
            for lane in range(LANES):
                parts[lane] += a[t * LANES + lane] * b[t * LANES + lane]
        for lane in range(LANES):
            total += parts[lane]
    for t in range(n - n % LANES, n):
        total += a[t] * b[t]
    return total


cdef inline double select(double* values, Py_ssize_t n, Py_ssize_t k) noexcept nogil:
    """The k-th smallest, by a quickselect without branches. Later places hold no smaller value."""
    cdef Py_ssize_t low = 0, high = n, below, t
    cdef double pivot, value, a, b
    while True:
        a, b = values[low], values[high - 1]
        pivot = max(min(a, b), min(max(a, b), values[(low + high) // 2]))
        below = low
        for t in range(low, high):
            value = values[t]
            values[t] = values[below]
            values[below] = value
            below += value < pivot
        if k < below:
            high = below
        elif below > low:
            low = below
        else:
            for t in range(low, high):
                value = values[t]
                values[t] = values[below]
                values[below] = value
                below += not value > pivot
            if k < below:
                return pivot
            low = below


cdef inline double robust_scale(Fit* fit) noexcept nogil:
    cdef Py_ssize_t n = fit.n, t
    cdef double lower, upper
    for t in range(n):
        fit.work[t] = fabs(fit.residuals[t])
    lower = select(fit.work, n, (n - 1) // 2)
    upper = fit.work[n // 2]
    if n % 2 == 0:
        for t in range(n // 2, n):
            upper = min(upper, fit.work[t])
    return (lower + upper) / 2 / NORMAL_MAD


cdef inline void solve_normal_equations(Fit* fit) noexcept nogil:
    """A coordinate that these rows do not determine gets no step."""
    cdef Py_ssize_t d = fit.d, a, b
    cdef double* gram = fit.gram
    cdef double value, largest = 0.0
    for a in range(d):
        largest = max(largest, gram[a * d + a])
    for a in range(d):
        for b in range(a):
            value = gram[a * d + b] - dot(gram + a * d, gram + b * d, b)
            gram[a * d + b] = value * gram[b * d + b]
        value = gram[a * d + a] - dot(gram + a * d, gram + a * d, a)
        gram[a * d + a] = 1 / sqrt(value) if value > 1e-11 * largest else 0.0
        fit.step[a] = (fit.step[a] - dot(gram + a * d, fit.step, a)) * gram[a * d + a]
    for a in range(d - 1, -1, -1):
        fit.step[a] *= gram[a * d + a]
        for b in range(a):
            fit.step[b] -= gram[a * d + b] * fit.step[a]


cdef inline void find_direction(Fit* fit) noexcept nogil:
    """The weighted least-squares step for the scores, and its change of the fitted values."""
    cdef Py_ssize_t n = fit.n, d = fit.d, a, b, t, level, first, size
    cdef double* column
    cdef double* means
    cdef double total, value
    for a in range(d):
        column = fit.columns + a * fit.stride
        for t in range(n):
            fit.work[t] = fit.weights[t] * column[t]
        fit.step[a] = dot(column, fit.scores, n)
        for b in range(a + 1):
            fit.gram[a * d + b] = dot(fit.work, fit.columns + b * fit.stride, n)
    for level in range(fit.levels):
        first, means = fit.starts[level], fit.means + level * (d + 1)
        size = fit.starts[level + 1] - first
        for t in range(size):
            fit.work[t] = fit.weights[first + t] * fit.roots[first + t]
        total = dot(fit.work, fit.roots + first, size)
        means[d] = dot(fit.scores + first, fit.roots + first, size) / total
        for a in range(d):
            value = dot(fit.work, fit.columns + a * fit.stride + first, size)
            means[a] = value / total
            fit.step[a] -= value * means[d]
            for b in range(a + 1):
                fit.gram[a * d + b] -= value * means[b]
    solve_normal_equations(fit)
    for level in range(fit.levels):
        means = fit.means + level * (d + 1)
        means[d] -= dot(means, fit.step, d)
    fitted(fit, fit.step, fit.means + d, d + 1, fit.change)


cdef inline void fitted(
    Fit* fit, const double* estimate, const double* effects, Py_ssize_t step, double* out
) noexcept nogil:
    cdef Py_ssize_t a, t, level
    cdef const double* column
    cdef double value
    for t in range(fit.n):
        out[t] = 0.0
    for level in range(fit.levels):
        for t in range(fit.starts[level], fit.starts[level + 1]):
            out[t] = effects[level * step] * fit.roots[t]
    for a in range(fit.d):
        column, value = fit.columns + a * fit.stride, estimate[a]
        for t in range(fit.n):
            out[t] += value * column[t]


cdef inline double descent(Fit* fit, double corner, double length) noexcept nogil:
    """How fast the loss still falls, after a step of this length."""
    cdef Py_ssize_t t
    for t in range(fit.n):
        fit.work[t] = max(-corner, min(corner, fit.residuals[t] - length * fit.change[t]))
    return dot(fit.work, fit.change, fit.n)


cdef inline double step_length(Fit* fit, double corner) noexcept nogil:
    cdef double start = dot(fit.scores, fit.change, fit.n), length = 1.0, slope
    cdef int _trial
    for _trial in range(20):
        slope = descent(fit, corner, length)
        if slope >= -0.25 * start or start <= 0:
            break
        length *= start / (start - slope)
    return length


cdef inline void move(Fit* fit, double length) noexcept nogil:
    cdef Py_ssize_t d = fit.d, a, t
    for a in range(d):
        fit.estimate[a] += length * fit.step[a]
    for a in range(fit.levels):
        fit.effects[a] += length * fit.means[a * (d + 1) + d]
    # Updating the residuals in place would keep the rounding of a start that an outlier threw far.
    fitted(fit, fit.estimate, fit.effects, 1, fit.residuals)
    for t in range(fit.n):
        fit.residuals[t] = fit.columns[d * fit.stride + t] - fit.residuals[t]


cdef cloned_wide run(Fit* fit, bint median) noexcept nogil:
    cdef Py_ssize_t n = fit.n, d = fit.d, t
    cdef double scale, corner, size, tuning = HUBER, final = HUBER
    cdef int _step
    if median:
        # A corner this close to zero moves the estimate by far less than its standard error.
        final = min(0.5, max(2 / sqrt(n), 4.0 * (d + fit.levels) / n))
    for t in range(n):
        fit.scores[t], fit.weights[t] = fit.columns[d * fit.stride + t], 1.0
    for t in range(fit.levels):
        fit.effects[t] = 0.0
    find_direction(fit)
    move(fit, 1.0)
    for _step in range(MOST_STEPS):
        scale = robust_scale(fit)
        corner = tuning * scale
        if not corner > 0:
            break
        for t in range(n):
            size = fabs(fit.residuals[t])
            fit.scores[t] = max(-corner, min(corner, fit.residuals[t]))
            fit.weights[t] = corner / max(size, corner) * (DAMPING if size > corner else 1.0)
        find_direction(fit)
        move(fit, step_length(fit, corner))
        if tuning == final and dot(fit.step, fit.step, d) <= (TOLERANCE * scale) ** 2:
            break
        tuning = max(tuning / 4, final)
    return 0


def huber_fits(
    const double[:, ::1] columns,
    const double[::1] roots,
    const int64_t[::1] levels,
    members,
    bint median,
):
    """The estimate from the rows in each row of the mask ``members``.

    ``columns`` holds the d regressors and then the response, one in each of its rows. ``levels`` is
    empty, or gives each row's level of a fixed effect in sorted order; the level's column is then
    ``roots``. With ``median`` the corner is so small that the fit is median regression, smoothed.
    """
    cdef const uint8_t[:, ::1] mask = np.ascontiguousarray(members, dtype=bool).view(np.uint8)
    cdef Py_ssize_t d = columns.shape[0] - 1, n = columns.shape[1], i, t, a, size
    if mask.shape[1] != n or roots.shape[0] != n or levels.shape[0] not in (0, n) or d < 1:
        raise ValueError("members, roots and levels need an entry for each row")
    cdef Py_ssize_t most = np.count_nonzero(np.diff(levels)) + 1
    result = np.zeros((mask.shape[0], d))
    cdef double[:, ::1] out = result
    cdef double[:, ::1] rows = np.empty((d + 7, n + 1))
    cdef double[::1] small = np.empty(d * (d + 1) + most * (d + 2))
    cdef int64_t[::1] places = np.empty(n + 1, dtype=np.int64)
    cdef int64_t[::1] starts = np.empty(most + 1, dtype=np.int64)
    cdef Fit fit = Fit(
        0, d, 0, n + 1, &rows[0, 0], &rows[d + 1, 0], &starts[0], &rows[d + 2, 0], &rows[d + 3, 0],
        &rows[d + 4, 0], &rows[d + 5, 0], &rows[d + 6, 0], &small[0], &small[d * d],
        &small[d * (d + 1)], &small[(d + most) * (d + 1)], NULL,
    )
    with nogil:
        for i in range(mask.shape[0]):
            size = 0
            for t in range(n):
                places[size] = t
                size += mask[i, t]
            for a in range(d + 1):
                for t in range(size):
                    rows[a, t] = columns[a, places[t]]
            fit.n, fit.levels, fit.estimate = size, 0, &out[i, 0]
            for t in range(size if levels.shape[0] else 0):
                fit.roots[t] = roots[places[t]]
                if t == 0 or levels[places[t]] != levels[places[t - 1]]:
                    starts[fit.levels] = t
                    fit.levels += 1
            starts[fit.levels] = size
            if size:
                run(&fit, median)
    return result
