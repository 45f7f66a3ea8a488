from libc.math cimport INFINITY, fabs, isfinite, isnan
from libc.stdint cimport int64_t, uint8_t


cdef inline bint precedes(
    double value, double observed, uint8_t earlier, double slack
) noexcept nogil:
    """Whether a perturbed value ranks below the observed one. Within ``slack`` they are tied."""
    if value == observed or fabs(value - observed) <= slack:
        return earlier
    return value < observed


cdef inline int64_t rank_row(
    const double* values, const uint8_t* earlier, Py_ssize_t m, double floor
) noexcept nogil:
    """The rank of ``values[0]`` among m values. NaN counts as infinite, and infinities tie."""
    cdef double observed = INFINITY if isnan(values[0]) else values[0]
    cdef double slack = floor + 1e-10 * fabs(observed) if isfinite(observed) else 0.0
    cdef int64_t rank = 1
    cdef Py_ssize_t i
    for i in range(1, m):
        rank += precedes(INFINITY if isnan(values[i]) else values[i], observed, earlier[i], slack)
    return rank
