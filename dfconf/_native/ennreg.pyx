"""The data term of ENNreg's loss, and its gradient.

A prototype's log precision is linear in (x, 1, ‖x‖²) and its mean in (x, 1), so two matrix products
give both for a block of rows, and two more carry the gradient back. The work between them is
written without branches or library calls, so that the compiler turns it into vector instructions.
"""

import numpy as np
from scipy.special import erfcx

from libc.math cimport copysign, exp, fabs, log, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from dfconf._native.dispatch cimport cloned_wide

cdef enum:
    ROWS = 64  # rows that stay in the first-level cache while they are pooled
    BLOCK = 512  # rows in one matrix product
    LINE = 8  # doubles in a cache line
    DEGREE = 23

cdef struct Tile:
    # Prototypes by rows. Each is overwritten by the loss's derivative with respect to it.
    double* log_precisions
    double* means
    Py_ssize_t stride
    Py_ssize_t rows
    Py_ssize_t prototypes
    const double* y
    const double* variances
    double* d_variances  # ROWS partial sums for each prototype
    double epsilon
    double lam
    double nu
    double loss

# (1 + z) exp(z²/2) P(N > z) is smooth in t = (z - 5)/(z + 5), so a polynomial holds every digit.
cdef double TAIL[DEGREE + 1]


def _scaled_tail(t):
    z = 5 * (1 + t) / (1 - t)
    return (1 + z) * erfcx(z / sqrt(2.0)) / 2


TAIL = np.polynomial.chebyshev.cheb2poly(
    np.polynomial.chebyshev.chebinterpolate(_scaled_tail, DEGREE)
)


cdef inline double exp_below_one(double x) noexcept nogil:
    """exp(x) for x between -700 and 0."""
    cdef double shifted, whole, r, r2, power, even, odd
    cdef uint64_t bits
    # Adding 1.5 * 2**52 rounds to an integer and leaves it in the low bits.
    shifted = x * 1.4426950408889634 + 6755399441055744.0
    whole = shifted - 6755399441055744.0
    r = (x - whole * 0.6931471803691238) - whole * 1.9082149292705877e-10
    memcpy(&bits, &shifted, 8)
    bits = (bits + 1023) << 52
    memcpy(&power, &bits, 8)
    r2 = r * r
    # Padé's approximant of order (6, 6), whose error is far below rounding for |r| < 0.35.
    even = 665280.0 + r2 * (75600.0 + r2 * (840.0 + r2))
    odd = r * (332640.0 + r2 * (10080.0 + r2 * 42.0))
    return power * (even + odd) / (even - odd)


cdef inline double floored(double x) noexcept nogil:
    """Exponentials stop near 1e-100, because products of subnormal numbers are slow."""
    return x if x > -230.0 else -230.0


cdef inline void exponentials(double* x, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    # In one loop the comparison would keep the compiler from vectorising either.
    for i in range(count):
        x[i] = floored(x[i])
    for i in range(count):
        x[i] = exp_below_one(x[i])


cdef inline void normal(
    const double* z, double* density, double* tail, Py_ssize_t count
) noexcept nogil:
    """The standard normal density at z, and the probability above z."""
    cdef Py_ssize_t i, k
    cdef double t, t2, even, odd, side
    for i in range(count):
        density[i] = -0.5 * z[i] * z[i]
    exponentials(density, count)
    for i in range(count):
        t = (fabs(z[i]) - 5) / (fabs(z[i]) + 5)
        t2, even, odd = t * t, 0.0, 0.0
        for k in range((DEGREE + 1) // 2):
            odd = odd * t2 + TAIL[DEGREE - 2 * k]
            even = even * t2 + TAIL[DEGREE - 2 * k - 1]
        side = copysign(1.0, z[i])
        tail[i] = 0.5 * (1 - side) + side * density[i] * (even + t * odd) / (1 + fabs(z[i]))
        density[i] *= 0.3989422804014327


cdef inline void score(
    Tile* tile, const double* mu, double* v, double* h, double* d_mu
) noexcept nogil:
    """Add the rows' losses. v and h become the derivatives by the variance and by log h."""
    # Five points in standard units: a and b under F, then a, r and b under G.
    cdef double z[5][ROWS]
    cdef double phi[5][ROWS]
    cdef double above[5][ROWS]
    cdef double pl[2][ROWS]
    cdef double by_s[ROWS]
    cdef double by_root[ROWS]
    cdef double belief[ROWS]
    cdef double plausibility[ROWS]
    cdef Py_ssize_t i, k, rows = tile.rows
    cdef double eps = tile.epsilon, lam = tile.lam, nu = tile.nu
    cdef double r, mass, by_z, on_b, on_pl, pa, pb, fa, fb, ga, gr, gb, wide, on_p, on_z
    for i in range(rows):
        # The loss is even in the residual, and upper tails keep their digits.
        r = fabs(tile.y[i] - mu[i])
        by_s[i], by_root[i] = 1 / sqrt(v[i]), 1 / sqrt(1 + h[i] * v[i])
        z[0][i], z[1][i] = (r - eps) * by_s[i], (r + eps) * by_s[i]
        z[2][i], z[4][i] = z[0][i] * by_root[i], z[1][i] * by_root[i]
        z[3][i] = r * by_s[i] * by_root[i]
        pl[0][i] = -0.5 * h[i] * v[i] * z[2][i] * z[2][i]
        pl[1][i] = -0.5 * h[i] * v[i] * z[4][i] * z[4][i]
    for k in range(5):
        normal(z[k], phi[k], above[k], rows)
    for k in range(2):
        exponentials(pl[k], rows)
    for i in range(rows):
        pa, pb = pl[0][i] * by_root[i], pl[1][i] * by_root[i]
        mass = above[0][i] - above[1][i]
        r = mass - pa * (above[2][i] - above[3][i]) - pb * (above[3][i] - above[4][i])
        belief[i] = 0.5 * (r + fabs(r)) + nu
        plausibility[i] = mass + pa * (1 - above[2][i]) + pb * above[4][i]
        on_b, on_pl = -lam / belief[i], (lam - 1) / plausibility[i]
        # The loss's derivatives by the five points, then by log pl(a) and log pl(b).
        fa, fb = -(on_b + on_pl) * phi[0][i], (on_b + on_pl) * phi[1][i]
        ga, gb = (on_b + on_pl) * pa * phi[2][i], -(on_b + on_pl) * pb * phi[4][i]
        gr = on_b * (pb - pa) * phi[3][i]
        pa *= on_pl * (1 - above[2][i]) - on_b * (above[2][i] - above[3][i])
        pb *= on_pl * above[4][i] - on_b * (above[3][i] - above[4][i])
        r, by_z = h[i] * v[i], by_root[i] * by_root[i]
        on_p = -0.5 * r * (pa * z[2][i] * z[2][i] + pb * z[4][i] * z[4][i])
        wide = ga * z[2][i] + gr * z[3][i] + gb * z[4][i]
        on_z = -r * by_z * (0.5 * (pa + pb + wide) + on_p)
        d_mu[i] = copysign(by_s[i], mu[i] - tile.y[i]) * (
            fa + fb + by_root[i] * (ga + gr + gb - r * (pa * z[2][i] + pb * z[4][i]))
        )
        h[i] = on_z + on_p
        v[i] = (on_z - 0.5 * (fa * z[0][i] + fb * z[1][i] + wide)) * by_s[i] * by_s[i]
    for i in range(rows):
        tile.loss -= lam * log(belief[i]) + (1 - lam) * log(plausibility[i])


cdef cloned_wide pool_and_score(Tile* tile) noexcept nogil:
    cdef double top[ROWS]
    cdef double total[ROWS]
    cdef double mu[ROWS]
    cdef double v[ROWS]
    cdef double h[ROWS]
    cdef double d_mu[ROWS]
    cdef double rest[ROWS]
    cdef double* sums
    cdef double* q
    cdef double* m
    cdef double variance, u, on_mean, on_variance
    cdef Py_ssize_t i, j, rows = tile.rows
    for i in range(ROWS):
        top[i], total[i], mu[i], v[i] = -1e300, 0.0, 0.0, 0.0
    for j in range(tile.prototypes):
        q = tile.log_precisions + j * tile.stride
        for i in range(rows):
            top[i] = q[i] if q[i] > top[i] else top[i]
    for j in range(tile.prototypes):
        q, m = tile.log_precisions + j * tile.stride, tile.means + j * tile.stride
        variance = tile.variances[j]
        for i in range(rows):
            q[i] = floored(q[i] - top[i])
        for i in range(rows):
            u = exp_below_one(q[i])
            total[i] += u
            mu[i] += u * m[i]
            v[i] += u * u * variance
            q[i] = u
    for i in range(rows):
        h[i] = -fabs(top[i])
    exponentials(h, rows)
    for i in range(rows):
        h[i] = total[i] / h[i] if top[i] > 0 else total[i] * h[i]
    for i in range(rows):
        total[i] = 1 / total[i]
        mu[i] *= total[i]
        v[i] *= total[i] * total[i]
        rest[i] = v[i]
    score(tile, mu, v, h, d_mu)
    for i in range(rows):
        rest[i] = (h[i] - 2 * v[i] * rest[i] - d_mu[i] * mu[i]) * total[i]
        d_mu[i] *= total[i]
        v[i] *= total[i] * total[i]
    for j in range(tile.prototypes):
        q, m = tile.log_precisions + j * tile.stride, tile.means + j * tile.stride
        variance = tile.variances[j]
        sums = tile.d_variances + j * ROWS
        for i in range(rows):
            u, on_mean, on_variance = q[i] * rest[i], q[i] * d_mu[i], q[i] * q[i] * v[i]
            q[i] = u + on_mean * m[i] + on_variance * (2 * variance)
            m[i] = on_mean
            sums[i] += on_variance
    return 0


def _aligned(rows, columns):
    """Zeros that start on a cache line."""
    room = np.zeros(rows * columns + LINE)
    skip = (-room.ctypes.data % (8 * LINE)) // 8
    return room[skip : skip + rows * columns].reshape(rows, columns)


cdef class Loss:
    """The mean of −λ log(B + ν) − (1 − λ) log Pl over given rows. One thread may use it at a time.

    Parameters are packed as one row per prototype, (w, β, α, log γ, log σ, log h), and then the
    logarithm of each input's weight in the distance.
    """

    cdef list blocks
    cdef Py_ssize_t n, d, prototypes
    cdef double epsilon, lam, nu
    cdef object on_gate, on_mean, d_gate, d_mean, squared_weights, squared_gammas

    def __init__(self, x, y, Py_ssize_t prototypes, double epsilon, double lam, double nu):
        self.n, self.d = x.shape
        if self.n < 1 or prototypes < 1 or y.shape != (self.n,):
            raise ValueError("the loss needs rows, a response for each, and prototypes")
        self.prototypes, self.epsilon, self.lam, self.nu = prototypes, epsilon, lam, nu
        self.on_gate, self.d_gate = np.empty((2, prototypes, self.d + 2))
        self.on_mean, self.d_mean = np.empty((2, prototypes, self.d + 1))
        self.squared_weights, self.squared_gammas = np.empty(self.d), np.empty(prototypes)
        self.blocks = []
        scratch = _aligned(2, prototypes * BLOCK)
        for start in range(0, self.n, BLOCK):
            part = x[start : start + BLOCK].T
            rows = part.shape[1]
            # Rows of zeros fill the last cache line, and add nothing to any product.
            padded = rows + (LINE - 1) - (rows - 1) % LINE
            features = _aligned(self.d + 2, padded)
            features[: self.d, :rows], features[self.d, :rows] = part, 1.0
            linear = features[: self.d + 1]
            self.blocks.append((
                features, linear, features[self.d + 1], features[: self.d] ** 2,
                np.array(y[start : start + BLOCK], dtype=np.float64),
                scratch[0, : prototypes * padded].reshape(prototypes, padded),
                scratch[1, : prototypes * padded].reshape(prototypes, padded),
            ))

    def __call__(self, const double[::1] theta):
        """The loss and its gradient."""
        cdef Py_ssize_t j, k, start, d = self.d, count = self.prototypes, width = 2 * self.d + 4
        if theta.shape[0] != count * width + d:
            raise ValueError("theta does not match the inputs and the prototypes")
        gradient = np.zeros(theta.shape[0])
        cdef double[::1] out = gradient
        cdef double[::1] weights = self.squared_weights, gammas = self.squared_gammas
        cdef double[::1] work = np.zeros((1 + ROWS) * count), by_square
        cdef double* variances = &work[0]
        cdef double[:, ::1] gate = self.on_gate, mean = self.on_mean, q, m
        cdef const double[::1] y
        cdef const double* own
        cdef double* slope
        cdef double sharp, spread, share = 1.0 / self.n
        cdef Tile tile
        for k in range(d):
            weights[k] = exp(2 * theta[count * width + k])
        for j in range(count):
            own = &theta[j * width]
            gammas[j], variances[j] = exp(2 * own[2 * d + 1]), exp(2 * own[2 * d + 2])
            gate[j, d], gate[j, d + 1], mean[j, d] = own[2 * d + 3], -gammas[j], own[2 * d]
            for k in range(d):
                sharp = gammas[j] * weights[k]
                gate[j, k] = 2 * sharp * own[k]
                gate[j, d] -= sharp * own[k] * own[k]
                mean[j, k] = own[d + k]

        tile.prototypes, tile.variances, tile.d_variances = count, variances, variances + count
        tile.epsilon, tile.lam, tile.nu, tile.loss = self.epsilon, self.lam, self.nu, 0.0
        d_gate, d_mean = self.d_gate, self.d_mean
        for block in self.blocks:
            features, linear, norms, squares, y, q_array, m_array = block
            self.squared_weights.dot(squares, norms)
            q, m = self.on_gate.dot(features, q_array), self.on_mean.dot(linear, m_array)
            tile.stride = q.shape[1]
            with nogil:
                for k in range((y.shape[0] + ROWS - 1) // ROWS):
                    start = k * ROWS
                    tile.log_precisions, tile.means, tile.y = &q[0, start], &m[0, start], &y[start]
                    tile.rows = min(<Py_ssize_t>ROWS, y.shape[0] - start)
                    pool_and_score(&tile)
            by_square = squares.dot(self.squared_gammas.dot(q_array))
            for k in range(d):
                out[count * width + k] -= 2 * share * weights[k] * by_square[k]
            if block is self.blocks[0]:
                q_array.dot(features.T, d_gate)
                m_array.dot(linear.T, d_mean)
            else:
                d_gate += q_array.dot(features.T)
                d_mean += m_array.dot(linear.T)

        gate, mean = d_gate, d_mean
        for j in range(count):
            own, slope = &theta[j * width], &out[j * width]
            for k in range(d):
                sharp = 2 * share * gammas[j] * weights[k]
                slope[k] = sharp * (gate[j, k] - own[k] * gate[j, d])
                slope[d + k] = share * mean[j, k]
                spread = own[k] * (own[k] * gate[j, d] - 2 * gate[j, k])
                slope[2 * d + 1] -= sharp * spread
                out[count * width + k] -= sharp * spread
            slope[2 * d] = share * mean[j, d]
            slope[2 * d + 1] -= 2 * share * gammas[j] * gate[j, d + 1]
            spread = 0.0
            for k in range(ROWS):
                spread += tile.d_variances[j * ROWS + k]
            slope[2 * d + 2] = 2 * share * variances[j] * spread
            slope[2 * d + 3] = share * gate[j, d]
        return tile.loss * share, gradient
