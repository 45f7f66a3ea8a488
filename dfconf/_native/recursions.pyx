"""Re-simulated trajectories, and the rank of the sum of squares that their gradients explain.

LANES perturbations advance side by side, which hides the latency of a recursion. Time goes in
chunks that stay in the cache; each buffer keeps the ``pad`` rows before the chunk.
"""

import numpy as np

from libc.math cimport isfinite, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memmove, memset

from dfconf._native.dispatch cimport cloned
from dfconf._native.ranking cimport rank_row

cdef extern from *:
    """
    /* Left alone, GCC vectorises over time and shuffles the lanes; it should take the lanes. */
    #if defined(__GNUC__) && !defined(__clang__)
    #pragma GCC optimize("no-tree-loop-vectorize")
    #endif
    """

cdef enum:
    LANES = 16
    CHUNK = 32

LANE_COUNT = LANES


cdef struct Work:
    double* buffers
    Py_ssize_t count
    Py_ssize_t pad
    const int64_t* columns  # where each of the d regressors, and then the target, starts
    Py_ssize_t d
    double* gram
    double* factor


cdef class Workspace:
    """``count`` buffers. Column c is buffer ``sources[c]``, delayed by ``lags[c]``."""

    cdef Work work
    cdef object arrays

    def __init__(self, Py_ssize_t count, Py_ssize_t pad, sources, lags):
        cdef int64_t[::1] columns = (sources * (pad + CHUNK) + pad - lags) * LANES
        cdef Py_ssize_t size = columns.shape[0]
        cdef double[::1] buffers = np.zeros(count * (pad + CHUNK) * LANES)
        cdef double[::1] gram = np.empty(size * size * LANES), factor = np.empty(size * size)
        self.arrays = columns, buffers, gram, factor
        self.work = Work(&buffers[0], count, pad, &columns[0], size - 1, &gram[0], &factor[0])


cdef inline double* buffer(const Work* work, Py_ssize_t number) noexcept nogil:
    return work.buffers + (number * (work.pad + CHUNK) + work.pad) * LANES


cdef inline void clear(const Work* work) noexcept nogil:
    memset(work.buffers, 0, work.count * (work.pad + CHUNK) * LANES * sizeof(double))
    memset(work.gram, 0, (work.d + 1) * (work.d + 1) * LANES * sizeof(double))


cdef inline void add_lags(
    double* total, const double* now, const double* weights, Py_ssize_t count, double sign
) noexcept nogil:
    """Add ``sign * weights[j]`` times the row j steps before ``now``."""
    cdef Py_ssize_t j, lane
    cdef double weight
    for j in range(count):
        weight = sign * weights[j]
        for lane in range(LANES):
            total[lane] += weight * now[lane - j * LANES]


cdef inline void finish_chunk(const Work* work, Py_ssize_t rows) noexcept nogil:
    """Add the chunk's products to the Gram matrix, and make its end the past of the next."""
    cdef double total[LANES]
    cdef const double* left
    cdef const double* right
    cdef Py_ssize_t row, column, t, lane, number
    for row in range(work.d + 1):
        for column in range(min(row + 1, work.d)):
            left, right = work.buffers + work.columns[row], work.buffers + work.columns[column]
            for lane in range(LANES):
                total[lane] = work.gram[(row * (work.d + 1) + column) * LANES + lane]
            for t in range(rows):
                for lane in range(LANES):
                    total[lane] += left[t * LANES + lane] * right[t * LANES + lane]
            for lane in range(LANES):
                work.gram[(row * (work.d + 1) + column) * LANES + lane] = total[lane]
    for number in range(work.count):
        left = buffer(work, number) - work.pad * LANES
        memmove(<double*>left, left + rows * LANES, work.pad * LANES * sizeof(double))


cdef double explained(const Work* work, Py_ssize_t lane) noexcept nogil:
    """``Sᵀ (Σφφᵀ)⁻¹ S`` by Cholesky, without regressors that repeat others; 0 after overflow."""
    cdef Py_ssize_t size = work.d + 1, row, column, j
    cdef double* factor = work.factor
    cdef double entry, value = 0.0, diagonal, inverse = 0.0
    for column in range(work.d):
        diagonal = work.gram[(column * size + column) * LANES + lane]
        if not isfinite(diagonal):
            return 0.0
        for row in range(column, size):
            entry = work.gram[(row * size + column) * LANES + lane]
            for j in range(column):
                entry -= factor[row * size + j] * factor[column * size + j]
            if row == column:
                inverse = 1.0 / sqrt(entry) if entry > 1e-12 * diagonal else 0.0
            factor[row * size + column] = entry * inverse
        value += factor[work.d * size + column] * factor[work.d * size + column]
    return value if isfinite(value) else 0.0


def filter_rows(const double[:, ::1] top, const double[:, ::1] bottom, const double[:, ::1] x):
    """Each row of x through its own ``top / bottom``, from rest. ``bottom[:, 0]`` must be 1."""
    filtered = np.empty((x.shape[0], x.shape[1]))
    cdef double[:, ::1] out = filtered
    cdef Py_ssize_t k, t, j
    cdef double total
    with nogil:
        for k in range(x.shape[0]):
            for t in range(x.shape[1]):
                total = 0.0
                for j in range(min(top.shape[1], t + 1)):
                    total += top[k, j] * x[k, t - j]
                for j in range(1, min(bottom.shape[1], t + 1)):
                    total -= bottom[k, j] * out[k, t - j]
                out[k, t] = total
    return filtered


cdef struct System:
    const double* errors  # n
    const double* signals  # count × (pad + n)
    const double* tops  # count × width
    const double* bottoms
    const int64_t* lengths  # count × 2: the terms in use; a top of 0 means no response
    Py_ssize_t n
    Py_ssize_t count
    Py_ssize_t width


cdef cloned resimulate(
    const System* system, const uint64_t* words, Py_ssize_t m, const Work* work
) noexcept nogil:
    # Buffers: the perturbed errors, their change, then each signal and its change.
    cdef double* errors = buffer(work, 0)
    cdef double* change = buffer(work, 1)
    cdef double* signal
    cdef double* response
    cdef const double* observed
    cdef double total[LANES]
    cdef double error
    cdef const uint64_t* signs
    cdef uint64_t bit, pattern
    cdef uint64_t flipped[LANES]
    cdef Py_ssize_t first = 0, rows, s, t, lane
    clear(work)
    for s in range(system.count):
        for t in range(work.pad * LANES):
            buffer(work, 2 + 2 * s)[t - work.pad * LANES] = system.signals[
                s * (work.pad + system.n) + t // LANES
            ]
    while first < system.n:
        rows = min(<Py_ssize_t>CHUNK, system.n - first)
        for t in range(rows):
            error = system.errors[first + t]
            signs, bit = words + (first // 64) * m, first % 64 + t
            # Flipping the sign bit needs neither a branch nor a conversion.
            memcpy(&pattern, &error, sizeof(double))
            for lane in range(LANES):
                flipped[lane] = pattern ^ (~signs[lane] >> bit << 63)
            memcpy(total, flipped, sizeof(total))
            for lane in range(LANES):
                errors[t * LANES + lane] = total[lane]
            for lane in range(LANES):
                change[t * LANES + lane] = total[lane] - error
        for s in range(system.count):
            signal, response = buffer(work, 2 + 2 * s), buffer(work, 3 + 2 * s)
            observed = system.signals + s * (work.pad + system.n) + work.pad + first
            for t in range(rows):
                for lane in range(LANES):
                    total[lane] = 0.0
                if system.lengths[2 * s]:
                    add_lags(
                        total, change + t * LANES, system.tops + s * system.width,
                        system.lengths[2 * s], 1.0
                    )
                    add_lags(
                        total, response + (t - 1) * LANES, system.bottoms + s * system.width + 1,
                        system.lengths[2 * s + 1] - 1, -1.0
                    )
                    for lane in range(LANES):
                        response[t * LANES + lane] = total[lane]
                error = observed[t]
                for lane in range(LANES):
                    signal[t * LANES + lane] = error + total[lane]
        finish_chunk(work, rows)
        first += rows
    return 0


cdef class Trajectories:
    """Candidates of a linear system, each ready to be simulated with its errors' signs changed.

    Regressor c is signal ``sources[c]``, delayed by ``lags[c]``. A change in the errors changes
    signal s through the filter ``tops[s] / bottoms[s]``. Simulating the change, and not the signal,
    keeps the observed trajectory exact even for an unstable candidate. ``signals`` begin with the
    past that the longest lag or filter needs, and ``words`` has whole groups of lanes. Values
    within ``floor`` of each other are tied.
    """

    cdef const double[:, ::1] errors
    cdef const double[:, :, ::1] signals, tops, bottoms
    cdef const int64_t[:, ::1] lengths
    cdef const uint64_t[:, ::1] words
    cdef double floor
    cdef Workspace space

    def __init__(self, errors, signals, tops, bottoms, lengths, sources, lags, words, floor):
        self.errors, self.signals, self.tops, self.bottoms = errors, signals, tops, bottoms
        self.lengths, self.words, self.floor = lengths, words, floor
        self.space = Workspace(
            2 + 2 * signals.shape[1], signals.shape[2] - errors.shape[1],
            np.append(2 + 2 * sources, 0), np.append(lags, 0)
        )

    cdef void simulate(self, Py_ssize_t k, const uint64_t* words, Py_ssize_t m) noexcept nogil:
        cdef System system = System(
            &self.errors[k, 0], &self.signals[k, 0, 0], &self.tops[k, 0, 0], &self.bottoms[k, 0, 0],
            &self.lengths[0, 0], self.errors.shape[1], self.signals.shape[1], self.tops.shape[2]
        )
        resimulate(&system, words, m, &self.space.work)

    cdef double slack(self, Py_ssize_t k) noexcept nogil:
        cdef double energy = 0.0
        cdef Py_ssize_t t
        for t in range(self.errors.shape[1]):
            energy += self.errors[k, t] * self.errors[k, t]
        return self.floor + 1e-15 * energy

    def ranks(self, const uint8_t[::1] earlier):
        """For each candidate, the rank of its prediction errors among their sign changes."""
        cdef Py_ssize_t width = self.words.shape[1], k, group, lane
        ranks = np.empty(self.errors.shape[0], dtype=np.int64)
        cdef int64_t[::1] out = ranks
        cdef double[::1] values = np.empty(width)
        with nogil:
            for k in range(out.shape[0]):
                for group in range(width // LANES):
                    self.simulate(k, &self.words[0, group * LANES], width)
                    for lane in range(LANES):
                        values[group * LANES + lane] = explained(&self.space.work, lane)
                out[k] = rank_row(&values[0], &earlier[0], earlier.shape[0], self.slack(k))
        return ranks

    def scores(self):
        """The vectors whose squared lengths are ranked: (candidates, perturbations, regressors)."""
        cdef Py_ssize_t width = self.words.shape[1], d = self.space.work.d, k, group, lane, j
        scores = np.zeros((self.errors.shape[0], width, d))
        cdef double[:, :, ::1] out = scores
        with nogil:
            for k in range(out.shape[0]):
                for group in range(width // LANES):
                    self.simulate(k, &self.words[0, group * LANES], width)
                    for lane in range(LANES):
                        if explained(&self.space.work, lane):
                            for j in range(d):
                                out[k, group * LANES + lane, j] = (
                                    self.space.work.factor[d * (d + 1) + j]
                                )
        return scores

    def above(
        self,
        const uint8_t[::1] earlier,
        const int64_t[:, ::1] orders,
        const int64_t[::1] counts,
        Py_ssize_t enough,
        Py_ssize_t patience,
    ):
        """For each candidate, a lower bound on how many perturbations outrank the observed data.

        It tries the first ``counts`` of the candidate's ``orders``, which must start with 0. It
        stops when it has found ``enough``, or none among the first ``patience``.
        """
        cdef Py_ssize_t k, first, lane, word, number
        found = np.zeros(self.errors.shape[0], dtype=np.int64)
        cdef int64_t[::1] out = found
        cdef uint64_t[:, ::1] chosen = np.empty((self.words.shape[0], LANES), dtype=np.uint64)
        cdef double values[LANES + 1]
        cdef uint8_t ahead[LANES + 1]
        cdef double slack
        with nogil:
            for k in range(out.shape[0]):
                first, slack = 0, self.slack(k)
                while first < counts[k] and out[k] < enough and (out[k] or first < patience):
                    for lane in range(LANES):
                        number = orders[k, first + lane] if first + lane < orders.shape[1] else 0
                        ahead[1 + lane] = number == 0 or earlier[number]
                        for word in range(chosen.shape[0]):
                            chosen[word, lane] = self.words[word, number]
                    self.simulate(k, &chosen[0, 0], LANES)
                    for lane in range(LANES):
                        values[1 + lane] = explained(&self.space.work, lane)
                    if first == 0:
                        values[0] = values[1]
                    out[k] += LANES + 1 - rank_row(values, ahead, LANES + 1, slack)
                    first += LANES
        return found


cdef cloned permute(
    const double* theta, Py_ssize_t p, const double* initial, const double* squares,
    const double* targets, const int32_t* order, Py_ssize_t n, const Work* work
) noexcept nogil:
    # Buffers: the target, x², σ², then for each parameter ∂σ² and ∂σ² / σ².
    cdef double* target = buffer(work, 0)
    cdef double* returns = buffer(work, 1)
    cdef double* variances = buffer(work, 2)
    cdef double* slopes
    cdef const double* direct
    cdef double total[LANES]
    cdef double inverse[LANES]
    cdef double drawn[LANES]
    cdef Py_ssize_t q = work.d - 1 - p, first = 0, rows, t, now, c, lane
    clear(work)
    for t in range(1, work.pad * LANES + 1):
        returns[-t], variances[-t] = initial[0], initial[1]
    while first < n:
        rows = min(<Py_ssize_t>CHUNK, n - first)
        for t in range(rows):
            now = t * LANES
            for lane in range(LANES):
                drawn[lane] = squares[order[(first + t) * LANES + lane]]
            for lane in range(LANES):
                total[lane] = theta[0]
            add_lags(total, returns + now - LANES, theta + 1, p, 1.0)
            add_lags(total, variances + now - LANES, theta + 1 + p, q, 1.0)
            for lane in range(LANES):
                variances[now + lane] = total[lane]
                inverse[lane] = 1.0 / total[lane]
            for lane in range(LANES):
                returns[now + lane] = total[lane] * drawn[lane]
            for lane in range(LANES):
                target[now + lane] = targets[order[(first + t) * LANES + lane]]
            for c in range(work.d):
                slopes = buffer(work, 3 + 2 * c) + now
                if c == 0:
                    for lane in range(LANES):
                        total[lane] = 1.0
                else:
                    direct = returns - c * LANES if c <= p else variances - (c - p) * LANES
                    for lane in range(LANES):
                        total[lane] = direct[now + lane]
                add_lags(total, slopes - LANES, theta + 1 + p, q, 1.0)
                for lane in range(LANES):
                    slopes[lane] = total[lane]
                slopes = buffer(work, 4 + 2 * c) + now
                for lane in range(LANES):
                    slopes[lane] = total[lane] * inverse[lane]
        finish_chunk(work, rows)
        first += rows
    return 0


def garch_ranks(
    const double[:, ::1] thetas,
    Py_ssize_t p,
    const double[:, ::1] initial,
    const double[:, ::1] squares,
    const double[:, ::1] targets,
    const int32_t[:, :, ::1] orders,
    const uint8_t[::1] earlier,
):
    """For each candidate, the rank of its squared innovations among their permutations.

    A row of ``initial`` holds x² and σ² before the sample, and the size of the ``targets``. These
    are the centred scores of the ``squares``. ``orders`` has the shape (groups, n, LANES).
    """
    cdef Py_ssize_t d = thetas.shape[1], n = squares.shape[1], k, group, lane
    cdef Workspace space = Workspace(
        3 + 2 * d, max(p, d - 1 - p), np.append(4 + 2 * np.arange(d), 0), 0
    )
    ranks = np.empty(thetas.shape[0], dtype=np.int64)
    cdef int64_t[::1] out = ranks
    cdef double[::1] values = np.empty(orders.shape[0] * LANES)
    with nogil:
        for k in range(thetas.shape[0]):
            for group in range(orders.shape[0]):
                permute(
                    &thetas[k, 0], p, &initial[k, 0], &squares[k, 0], &targets[k, 0],
                    &orders[group, 0, 0], n, &space.work
                )
                for lane in range(LANES):
                    values[group * LANES + lane] = explained(&space.work, lane)
            out[k] = rank_row(
                &values[0], &earlier[0], earlier.shape[0], 1e-15 * n * initial[k, 2] * initial[k, 2]
            )
    return ranks
