"""The range of a quotient of two affine functions over an ellipsoid, or bounds that enclose it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dfconf._typing import FloatArray


class EllipsoidProjection(NamedTuple):
    """On ellipsoid i, function k is ``center[i, k] + axes[i, k] @ z`` with ‖z‖ ≤ 1."""

    center: np.ndarray
    axes: np.ndarray


def _dot(first: FloatArray, second: FloatArray) -> FloatArray:
    return np.einsum("ikj,ikj->ik", first, second)


def fieller(top: EllipsoidProjection, bottom: EllipsoidProjection) -> FloatArray:
    """The exact ends of a real ratio, or NaN where its denominator can vanish."""
    ratio = top.center / bottom.center
    rest = top.axes - ratio[..., None] * bottom.axes
    room, lean = bottom.center**2 - _dot(bottom.axes, bottom.axes), _dot(rest, bottom.axes)
    room = np.where(room > 0, room, np.nan)
    half = np.sqrt(lean**2 + room * _dot(rest, rest))
    return ratio + np.array([-lean - half, -lean + half]) / room


def _longest(axes: np.ndarray) -> FloatArray:
    """The longer half-axis of an ellipse in the complex plane."""
    return np.sqrt((_dot(axes, axes.conj()).real + np.abs(_dot(axes, axes))) / 2)


def polar_ranges(
    top: EllipsoidProjection, bottom: EllipsoidProjection
) -> tuple[FloatArray, FloatArray]:
    """Outer bounds on the modulus of a quotient, and on its angle from that of the centres.

    The quotient is that of the centres times ``(1 + β) / (1 + α)``. Each of several bounds is
    tight somewhere, so the best is taken; one that does not apply is NaN.
    """
    beta, alpha = (f.axes / f.center[..., None] for f in (top, bottom))
    one = np.ones(top.center.shape)
    reals = [EllipsoidProjection(one, f.real) for f in (beta, alpha)]
    top_angle, bottom_angle = (
        np.arctan(fieller(EllipsoidProjection(0 * one, f.imag), real))
        for f, real in zip((beta, alpha), reals, strict=True)
    )
    # By the real parts, which fall short of the moduli by the cosines of those angles.
    low, high = fieller(*reals)
    low = low * np.cos(np.abs(bottom_angle).max(axis=0))
    high = high / np.cos(np.abs(top_angle).max(axis=0))
    turns = top_angle - bottom_angle[::-1]

    # By the error of the quotient and of its reciprocal, in which what the two share cancels.
    least, most, widest = _near_one(beta - alpha, alpha)
    inverse_least, inverse_most, inverse_widest = _near_one(alpha - beta, beta)
    widest = np.fmin(widest, inverse_widest)

    # By the logarithm, which follows the lopsidedness of a small ellipsoid.
    logs, angles = _logarithm(beta, alpha)
    low = np.fmax.reduce([low, least, 1 / inverse_most, np.exp(logs[0])])
    high = np.fmin.reduce([high, most, 1 / inverse_least.clip(0), np.exp(logs[1])])
    turns[0] = np.fmax.reduce([turns[0], -widest, angles[0]])
    turns[1] = np.fmin.reduce([turns[1], widest, angles[1]])
    return np.abs(top.center / bottom.center) * np.array([low, high]), turns


def _near_one(error: np.ndarray, shift: np.ndarray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Bounds on the modulus and the angle of ``1 + ε/(1 + α)``, which is ``1 + ε - εα/(1 + α)``."""
    nearest = 1 - np.linalg.norm(shift.real, axis=2)
    radius = _longest(error) / np.where(nearest > 0, nearest, np.nan)
    rest = radius * _longest(shift)
    along, across = (
        np.minimum(np.linalg.norm(part, axis=2) + rest, radius) for part in (error.real, error.imag)
    )
    widest = np.fmin(np.arctan(across / np.where(along < 1, 1 - along, np.nan)), np.arcsin(radius))
    return 1 - along, np.minimum(np.hypot(1 + along, across), 1 + radius), widest


def _logarithm(beta: np.ndarray, alpha: np.ndarray) -> list[FloatArray]:
    """Bounds on the real and the imaginary part of ``log(1 + β) - log(1 + α)``.

    To second order each is ``l·z + zᵀQz``. At a distance δ from the pole ``u = l/|l|`` the ball
    lies δ²/2 lower along u, which pays for all but a little of what Q can add there.
    """
    gap, sizes = beta - alpha, np.array([_longest(beta), _longest(alpha)])
    sizes[sizes >= 1] = np.nan
    apart, larger = _longest(gap), sizes.max(axis=0)
    rest = np.minimum((sizes**3 / (1 - sizes)).sum(axis=0) / 3, apart * larger**2 / (1 - larger))
    norm = np.minimum((sizes**2).sum(axis=0), apart * _longest(beta + alpha)) / 2
    bounds = []
    for part in (np.real, np.imag):
        length = np.linalg.norm(part(gap), axis=2)
        pole = part(gap) / length[..., None]
        # This is 2 Q u.
        bend = part(alpha * _dot(alpha, pole)[..., None] - beta * _dot(beta, pole)[..., None])
        along = _dot(bend, pole)
        across = np.square(bend - along[..., None] * pole).sum(axis=2)
        signs = np.array([-1.0, 1.0])[:, None, None]
        room = 2 * (length + signs * along) - 4 * norm
        bounds.append(
            along / 2 + signs * (length + across / np.where(room > 0, room, np.nan) + rest)
        )
    return bounds
