"""Sums of row products over many subsets of the rows, by table look-up.

One side of this matrix product is bits. So for every 4 or 5 units we tabulate all subset sums
over a strip of columns, and each subset then costs one addition per table instead of one per unit.
The 7 tables for 32 units and 16 columns take 22 KB, which stays in the first-level cache.
"""

import numpy as np

from libc.stdint cimport int64_t, uint32_t, uint64_t, uintptr_t

from dfconf._native.dispatch cimport cloned

cdef enum:
    UNITS = 32
    WIDE = 16
    NARROW = 4
    ENTRIES = 4 * 32 + 3 * 16
    LINE = 8  # doubles in a cache line

cdef struct Strip:
    const double* rows
    Py_ssize_t row_length
    const int64_t* starts
    const uint64_t* words
    Py_ssize_t word_count
    Py_ssize_t subsets
    const int64_t* left
    const int64_t* right
    double* sums


cdef inline double* aligned(double* memory) noexcept nogil:
    return <double*>((<uintptr_t>memory + 63) & ~<uintptr_t>63)


cdef inline void fill_table(
    const Strip* strip, const int64_t* starts, int units, double* table, int width
) noexcept nogil:
    """Entry e becomes the sum of the products of the units whose bits are set in e."""
    cdef double product[WIDE]
    cdef const double* row
    cdef double* upper
    cdef Py_ssize_t unit, t, entry, c
    for c in range(width):
        table[c] = 0.0
    for unit in range(units):
        for c in range(width):
            product[c] = 0.0
        for t in range(starts[unit], starts[unit + 1]):
            row = strip.rows + t * strip.row_length
            for c in range(width):
                product[c] += row[strip.left[c]] * row[strip.right[c]]
        upper = table + (<Py_ssize_t>width << unit)
        for entry in range(1 << unit):
            for c in range(width):
                upper[entry * width + c] = table[entry * width + c] + product[c]


cdef inline void add_strip(const Strip* strip, int width) noexcept nogil:
    cdef double memory[ENTRIES * WIDE + LINE]
    cdef double total[WIDE]
    cdef double* tables = aligned(memory)
    cdef const double* t0
    cdef const double* t1
    cdef const double* t2
    cdef const double* t3
    cdef const double* t4
    cdef const double* t5
    cdef const double* t6
    cdef const int64_t* starts
    cdef const uint64_t* words
    cdef double* sums
    cdef Py_ssize_t half, i, c, j
    cdef Py_ssize_t subsets = strip.subsets
    cdef uint64_t bits
    cdef int shift
    for half in range(2 * strip.word_count):
        starts = strip.starts + half * UNITS
        if starts[0] == starts[UNITS]:
            continue
        for j in range(4):
            fill_table(strip, starts + 5 * j, 5, tables + 32 * j * width, width)
        for j in range(3):
            fill_table(strip, starts + 20 + 4 * j, 4, tables + (128 + 16 * j) * width, width)
        words = strip.words + (half // 2) * subsets
        shift = UNITS * (half % 2)
        sums = strip.sums
        for i in range(subsets):
            bits = <uint32_t>(words[i] >> shift)
            t0 = tables + (bits & 31) * width
            t1 = tables + (32 + (bits >> 5 & 31)) * width
            t2 = tables + (64 + (bits >> 10 & 31)) * width
            t3 = tables + (96 + (bits >> 15 & 31)) * width
            t4 = tables + (128 + (bits >> 20 & 15)) * width
            t5 = tables + (144 + (bits >> 24 & 15)) * width
            t6 = tables + (160 + (bits >> 28)) * width
            # Going through a local array tells the compiler that the sums are not the tables.
            for c in range(width):
                total[c] = ((t0[c] + t1[c]) + (t2[c] + t3[c])) + ((t4[c] + t5[c]) + t6[c])
            for c in range(width):
                sums[c] += total[c]
            sums += width


# A constant width lets the compiler unroll and vectorise each copy.
cdef cloned add_wide_strip(const Strip* strip) noexcept nogil:
    add_strip(strip, WIDE)
    return 0


cdef cloned add_narrow_strip(const Strip* strip) noexcept nogil:
    add_strip(strip, NARROW)
    return 0


def subset_sums(
    const double[:, ::1] rows,
    const int64_t[::1] left,
    const int64_t[::1] right,
    const int64_t[::1] starts,
    const uint64_t[:, ::1] words,
):
    """``out[i, c]``: the sum of ``rows[t, left[c]] * rows[t, right[c]]`` over subset i.

    Unit u is the rows ``starts[u]:starts[u + 1]``. It belongs to subset i if bit ``u % 64`` of
    ``words[u // 64, i]`` is set.
    """
    if starts.shape[0] != 64 * words.shape[0] + 1:
        raise ValueError("starts must have one entry per bit of a subset, and one more")
    cdef Py_ssize_t columns = left.shape[0], subsets = words.shape[1]
    result = np.empty((subsets, columns))
    cdef double[:, ::1] out = result
    cdef double[::1] memory = np.empty(subsets * WIDE + LINE)
    cdef int64_t strip_left[WIDE]
    cdef int64_t strip_right[WIDE]
    cdef Strip strip = Strip(
        &rows[0, 0], rows.shape[1], &starts[0], &words[0, 0], words.shape[0], subsets,
        &strip_left[0], &strip_right[0], aligned(&memory[0]),
    )
    cdef Py_ssize_t first = 0, width, used, i, c
    with nogil:
        while first < columns:
            width = WIDE if columns - first > 2 * NARROW else NARROW
            used = min(width, columns - first)
            for c in range(width):
                strip_left[c] = left[first + min(c, used - 1)]
                strip_right[c] = right[first + min(c, used - 1)]
            for i in range(subsets * width):
                strip.sums[i] = 0.0
            if width == WIDE:
                add_wide_strip(&strip)
            else:
                add_narrow_strip(&strip)
            for i in range(subsets):
                for c in range(used):
                    out[i, first + c] = strip.sums[i * width + c]
            first += used
    return result
