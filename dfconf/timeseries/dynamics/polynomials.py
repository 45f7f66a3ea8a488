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


def lagged(signal: FloatArray, lags: range) -> FloatArray:
    """A column for each lag, with zeros before the record."""
    columns = np.zeros((len(signal), len(lags)), order="F")
    for j, lag in enumerate(lags):
        columns[lag:, j] = signal[: max(len(signal) - lag, 0)]
    return columns


def unexplained(columns: FloatArray, values: FloatArray) -> FloatArray:
    """The residuals of least squares, whatever the columns' units and rank."""
    columns = columns / (np.abs(columns).max(axis=0) + 1e-300)
    return values - columns @ np.linalg.lstsq(columns, values, rcond=1e-10)[0]


def roots(rows: FloatArray) -> np.ndarray:
    """The roots in z of each row, the largest first."""
    order = rows.shape[1] - 1
    if order == 0:
        return np.zeros((len(rows), 0), dtype=complex)
    companion = np.tile(np.eye(order, k=-1), (len(rows), 1, 1))
    with np.errstate(all="ignore"):
        companion[:, 0] = -np.clip(np.nan_to_num(rows[:, 1:] / rows[:, :1]), -1e100, 1e100)
    values = np.linalg.eigvals(companion).astype(complex)
    return np.take_along_axis(values, np.argsort(-np.abs(values), axis=1, kind="stable"), axis=1)


def spectral_radius(rows: FloatArray) -> FloatArray:
    """The largest modulus among the poles of ``1 / rows``."""
    return np.abs(roots(rows)).max(axis=1, initial=0.0)


def stabilised(rows: FloatArray) -> FloatArray:
    """With the roots drawn in, if need be, until none is outside the unit circle."""
    return rows / np.maximum(spectral_radius(rows), 1.0)[:, None] ** np.arange(rows.shape[1])


def invertible(rows: FloatArray) -> BoolArray:
    """Poles on the unit circle count, as an integrator's does. A double one splits by 1e-8."""
    return spectral_radius(rows) <= 1 + 1e-7
