"""Polynomials in the delay operator q⁻¹, one in each row, from the constant term up."""

import numpy as np

from dfconf._native.recursions import filter_rows
from dfconf._typing import BoolArray, FloatArray

ONE = np.ones((1, 1))


def monic(tails: FloatArray) -> FloatArray:
    return np.column_stack([np.ones(len(tails)), tails])


def padded(rows: FloatArray, width: int) -> FloatArray:
    wider = np.zeros((len(rows), width))
    wider[:, : rows.shape[1]] = rows
    return wider


def product(first: FloatArray, second: FloatArray) -> FloatArray:
    result = np.zeros((max(len(first), len(second)), first.shape[1] + second.shape[1] - 1))
    for j in range(first.shape[1]):
        result[:, j : j + second.shape[1]] += first[:, j, None] * second
    return result


def total(first: FloatArray, second: FloatArray) -> FloatArray:
    width = max(first.shape[1], second.shape[1])
    return padded(first, width) + padded(second, width)


def filtered(top: FloatArray, bottom: FloatArray, x: FloatArray) -> FloatArray:
    """``top / bottom`` applied to each row of x, from rest. A single row serves for all."""
    parts = top, bottom, np.atleast_2d(x)
    if top.shape[1] == bottom.shape[1] == 1:
        return top * parts[2]
    rows = max(map(len, parts))
    return filter_rows(
        *(np.ascontiguousarray(np.broadcast_to(p, (rows, p.shape[1]))) for p in parts)
    )


def spectral_radius(rows: FloatArray) -> FloatArray:
    """The largest modulus among the poles of ``1 / rows``."""
    order = rows.shape[1] - 1
    if order == 0:
        return np.zeros(len(rows))
    companion = np.tile(np.eye(order, k=-1), (len(rows), 1, 1))
    companion[:, 0] = -np.clip(rows[:, 1:], -1e100, 1e100)
    return np.abs(np.linalg.eigvals(companion)).max(axis=1)


def invertible(rows: FloatArray) -> BoolArray:
    """Poles on the unit circle count, as an integrator's does. A double one splits by 1e-8."""
    return spectral_radius(rows) <= 1 + 1e-7
