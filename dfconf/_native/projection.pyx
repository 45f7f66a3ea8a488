"""The linear algebra of each perturbation: small matrices, 16 of them side by side.

Perturbation i has the matrix ``P[a, b] = sums[i, slots[a, b]]``, with zero where the slot is -1.
In memory each entry of a matrix is a run of 16 numbers, so that every loop is vectorised.
"""

import numpy as np

from libc.math cimport sqrt
from libc.stdint cimport int64_t, uintptr_t

from dfconf._native.dispatch cimport cloned

cdef enum:
    LANES = 16

# Left to itself, GCC vectorises these sums along j, which is ten times slower. So is a vector
# type that is wider than the processor's registers.
cdef extern from *:
    """
    #if defined(DFCONF_HAS_CLONES)
    typedef double dfconf_lanes __attribute__((vector_size(32), aligned(8), may_alias));
    #elif defined(__GNUC__)
    typedef double dfconf_lanes __attribute__((vector_size(16), aligned(8), may_alias));
    #else
    typedef double dfconf_lanes;
    #endif
    #define DFCONF_PARTS (128 / (int)sizeof(dfconf_lanes))
    #define DFCONF_AT(runs, j) ((dfconf_lanes*)((runs) + 16 * (j)) + part)

    static inline void dfconf_combine(double* out, const double* weights, const double* runs,
                                      Py_ssize_t step, Py_ssize_t count) {
        for (int part = 0; part < DFCONF_PARTS; part += 4) {
            dfconf_lanes a = {0}, b = {0}, c = {0}, d = {0}, *sum = DFCONF_AT(out, 0);
            for (Py_ssize_t j = 0; j < count; j++) {
                const dfconf_lanes* x = DFCONF_AT(runs, j * step);
                a += weights[j] * x[0], b += weights[j] * x[1];
                c += weights[j] * x[2], d += weights[j] * x[3];
            }
            sum[0] = a, sum[1] = b, sum[2] = c, sum[3] = d;
        }
    }

    static inline void dfconf_subtract_dot(double* out, const double* first, Py_ssize_t step,
                                           const double* second, Py_ssize_t count) {
        for (int part = 0; part < DFCONF_PARTS; part += 4) {
            dfconf_lanes* sum = DFCONF_AT(out, 0);
            dfconf_lanes a = sum[0], b = sum[1], c = sum[2], d = sum[3];
            for (Py_ssize_t j = 0; j < count; j++) {
                const dfconf_lanes *x = DFCONF_AT(first, j * step), *y = DFCONF_AT(second, j);
                a -= x[0] * y[0], b -= x[1] * y[1], c -= x[2] * y[2], d -= x[3] * y[3];
            }
            sum[0] = a, sum[1] = b, sum[2] = c, sum[3] = d;
        }
    }
    """
    # out = sum(weights[j] * runs[j * step])
    void combine "dfconf_combine"(
        double* out, const double* weights, const double* runs, Py_ssize_t step, Py_ssize_t count
    ) noexcept nogil
    # out -= sum(first[j * step] * second[j])
    void subtract_dot "dfconf_subtract_dot"(
        double* out, const double* first, Py_ssize_t step, const double* second, Py_ssize_t count
    ) noexcept nogil

# Added to the diagonal of matrices near the identity, so that a singular one can be factored.
cdef double RIDGE = 1e-12

cdef struct Tile:
    const double* sums
    const int64_t* slots
    Py_ssize_t pairs
    Py_ssize_t width
    Py_ssize_t used
    double* matrix


cdef inline double* aligned(double* memory) noexcept nogil:
    return <double*>((<uintptr_t>memory + 63) & ~<uintptr_t>63)


cdef inline void gather(const Tile* tile, Py_ssize_t rows) noexcept nogil:
    """Spare lanes repeat the last perturbation."""
    cdef Py_ssize_t entry, lane
    cdef const double* line
    for lane in range(LANES):
        line = tile.sums + min(lane, tile.used - 1) * tile.pairs
        for entry in range(rows * tile.width):
            tile.matrix[entry * LANES + lane] = (
                line[tile.slots[entry]] if tile.slots[entry] >= 0 else 0.0
            )


cdef inline void scale(double* out, const double* factors) noexcept nogil:
    cdef double product[LANES]
    cdef Py_ssize_t lane
    for lane in range(LANES):
        product[lane] = out[lane] * factors[lane]
    for lane in range(LANES):
        out[lane] = product[lane]


cdef inline void cholesky(
    double* matrix, Py_ssize_t size, Py_ssize_t steps, double* least
) noexcept nogil:
    """Factor the first ``steps`` columns of the lower triangle, and leave the Schur complement.

    The diagonal gets the factor's reciprocals, and ``least`` the smallest pivot.
    """
    cdef double pivot[LANES]
    cdef Py_ssize_t a, b, lane
    cdef double* row
    cdef double* other
    for a in range(size):
        row = matrix + a * size * LANES
        for b in range(a + 1):
            other = matrix + b * size * LANES
            subtract_dot(row + b * LANES, row, 1, other, min(b, steps))
            if b < min(a, steps):
                scale(row + b * LANES, other + b * LANES)
        if a < steps:
            for lane in range(LANES):
                pivot[lane] = row[a * LANES + lane] + RIDGE
            for lane in range(LANES):
                least[lane] = min(least[lane], pivot[lane])
            for lane in range(LANES):
                row[a * LANES + lane] = 1.0 / sqrt(max(pivot[lane], RIDGE / 4))


cdef inline void solve(const double* factor, double* vector, Py_ssize_t d) noexcept nogil:
    cdef Py_ssize_t a
    for a in range(d):
        subtract_dot(vector + a * LANES, factor + a * d * LANES, 1, vector, a)
        scale(vector + a * LANES, factor + a * (d + 1) * LANES)
    for a in range(d - 1, -1, -1):
        subtract_dot(
            vector + a * LANES, factor + ((a + 1) * d + a) * LANES, d,
            vector + (a + 1) * LANES, d - 1 - a,
        )
        scale(vector + a * LANES, factor + a * (d + 1) * LANES)


cdef cloned project_tile(
    const Tile* tile,
    const double* left,
    const double* right,
    const double* observed,
    Py_ssize_t d,
    Py_ssize_t rank,
    Py_ssize_t size,
    Py_ssize_t eliminated,
    double* work,
    double* out,
) noexcept nogil:
    cdef Py_ssize_t width = tile.width, kept = size - eliminated, a, b, lane
    cdef double* row = work
    cdef double* columns = row + width * LANES
    cdef double* form = columns + size * rank * LANES
    cdef double* entry
    cdef double least[LANES]
    gather(tile, d)
    for a in range(rank):
        for b in range(width):
            combine(row + b * LANES, left + a * d, tile.matrix + b * LANES, width, d)
        for b in range(size):
            combine(columns + (b * rank + a) * LANES, right + b * width, row, 1, width)
    for a in range(size):
        for b in range(a + 1):
            entry = form + (a * size + b) * LANES
            for lane in range(LANES):
                entry[lane] = observed[a * size + b]
            subtract_dot(entry, columns + a * rank * LANES, 1, columns + b * rank * LANES, rank)
    for lane in range(LANES):
        least[lane] = 1.0
    cholesky(form, size, eliminated, least)
    for a in range(kept):
        for b in range(kept):
            entry = form + ((eliminated + max(a, b)) * size + eliminated + min(a, b)) * LANES
            for lane in range(tile.used):
                out[(lane * kept + a) * kept + b] = entry[lane] if least[lane] > RIDGE / 4 else 0.0
    return 0


def projected_forms(
    const double[:, ::1] sums,
    const int64_t[:, ::1] slots,
    const double[:, ::1] left,
    const double[:, ::1] right,
    const double[:, ::1] observed,
    Py_ssize_t eliminated,
):
    """Each quadratic form ``observed - CᵀC``, minimised over its first ``eliminated`` variables.

    ``C = left @ P[:d] @ right.T``, where ``left`` has d columns. A form that has no minimum is
    returned as zero.
    """
    cdef Py_ssize_t count = sums.shape[0], width = slots.shape[1], d = left.shape[1]
    cdef Py_ssize_t rank = left.shape[0], size = right.shape[0], first = 0
    if right.shape[1] != width or d > slots.shape[0] or np.max(slots) >= sums.shape[1]:
        raise ValueError("left, right and slots do not match the sums")
    if observed.shape[0] != size or observed.shape[1] != size or not 0 <= eliminated < size:
        raise ValueError("observed needs a row and a column for each row of right")
    result = np.empty((count, size - eliminated, size - eliminated))
    cdef double[:, :, ::1] out = result
    cdef double[::1] memory = np.empty(((d + 1) * width + size * (rank + size) + 1) * LANES)
    cdef Tile tile = Tile(NULL, &slots[0, 0], sums.shape[1], width, 0, aligned(&memory[0]))
    with nogil:
        while first < count:
            tile.sums, tile.used = &sums[first, 0], min(LANES, count - first)
            project_tile(
                &tile, &left[0, 0], &right[0, 0], &observed[0, 0], d, rank, size, eliminated,
                tile.matrix + d * width * LANES, &out[first, 0, 0],
            )
            first += LANES
    return result


cdef cloned solve_half(
    const Tile* tile,
    const double* total,
    double sign,
    const double* extra,
    Py_ssize_t extras,
    const double* probe,
    Py_ssize_t d,
    double* work,
    double* out,
) noexcept nogil:
    cdef Py_ssize_t width = tile.width, responses = width - d, a, b, lane
    cdef Py_ssize_t columns = responses + extras + 1
    cdef double* vector = work
    cdef double* factor = work + d * LANES
    cdef double* target
    cdef const double* source
    cdef double least[LANES]
    for lane in range(LANES):
        least[lane] = 1.0
    for a in range(d):
        for b in range(a + 1):
            target, source = factor + (a * d + b) * LANES, tile.matrix + (a * width + b) * LANES
            for lane in range(LANES):
                target[lane] = total[a * width + b] + sign * source[lane]
    cholesky(factor, d, d, least)
    for b in range(columns):
        for a in range(d):
            target = vector + a * LANES
            if b < responses:
                source = tile.matrix + (a * width + d + b) * LANES
                for lane in range(LANES):
                    target[lane] = total[a * width + d + b] + sign * source[lane]
            elif b < columns - 1:
                for lane in range(LANES):
                    target[lane] = 2 * extra[(b - responses) * d + a]
            else:
                for lane in range(LANES):
                    target[lane] = RIDGE * RIDGE * probe[a]
        solve(factor, vector, d)
        if b == columns - 1:
            solve(factor, vector, d)
        for lane in range(tile.used):
            for a in range(d):
                out[(lane * columns + b) * d + a] = vector[a * LANES + lane]
    return 0


def half_solutions(
    const double[:, ::1] sums,
    const double[:, ::1] total,
    const int64_t[:, ::1] slots,
    const double[:, ::1] extra,
    const double[::1] probe,
):
    """Solve the normal equations of both halves, whose products are ``(total ± P) / 2``.

    The result has the shape (2, perturbations, responses + rows of ``extra`` + 1, d): the estimate
    for each response, the solution for each ``extra`` right-hand side, and the part of ``probe``
    that lies in the half's null space.
    """
    cdef Py_ssize_t count = sums.shape[0], width = slots.shape[1], d = probe.shape[0]
    cdef Py_ssize_t extras = extra.shape[0], first = 0, half
    if not 0 < d <= min(slots.shape[0], total.shape[0], width) or total.shape[1] != width:
        raise ValueError("total, slots and probe do not match")
    if extra.shape[1] != d or np.max(slots) >= sums.shape[1]:
        raise ValueError("extra and slots do not match the sums")
    result = np.empty((2, count, width - d + extras + 1, d))
    cdef double[:, :, :, ::1] out = result
    cdef double[::1] memory = np.empty((d * (width + d + 2) + 1) * LANES)
    cdef Tile tile = Tile(NULL, &slots[0, 0], sums.shape[1], width, 0, aligned(&memory[0]))
    cdef const double* sides = &extra[0, 0] if extras else NULL
    with nogil:
        while first < count:
            tile.sums, tile.used = &sums[first, 0], min(LANES, count - first)
            gather(&tile, d)
            for half in range(2):
                solve_half(
                    &tile, &total[0, 0], 1.0 - 2.0 * half, sides, extras, &probe[0], d,
                    tile.matrix + d * width * LANES, &out[half, first, 0, 0],
                )
            first += LANES
    return result
