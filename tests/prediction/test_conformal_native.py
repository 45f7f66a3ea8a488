"""The compiled routines against their definitions, on integers so that ties are common."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dfconf._native import conformal as native

SEEDS = st.integers(0, 2**32)


def kth_largest(values, k):
    return np.sort(values, axis=-1)[..., -k]


@settings(max_examples=150)
@given(SEEDS, st.integers(1, 60), st.booleans())
def test_jackknife_reach(seed, n, ordered):
    rng = np.random.default_rng(seed)
    left_out = rng.integers(-9, 10, n) * 1.0
    left_out = left_out[np.argsort(-abs(left_out))] if ordered else left_out
    scores = np.where(rng.random(n) < 0.05, np.inf, abs(left_out))
    weights = rng.integers(-3, 4, (4, n)) / 4
    for k in range(1, n + 1):
        expected = [kth_largest(scores + side * weights * left_out, k) for side in (1, -1)]
        assert (expected == native.jackknife_reach(left_out, scores, weights, k).T).all()


@given(SEEDS, st.integers(1, 3000), st.integers(1, 12))
def test_fold_bound(seed, n, count):
    rng = np.random.default_rng(seed)
    edge, scale = rng.normal(size=(5, count)), rng.random((5, count))
    folds, scores = rng.integers(0, count, n), rng.standard_cauchy(n)
    for k in {1, n, int(rng.integers(1, n + 1))}:
        expected = kth_largest(edge[:, folds] + scale[:, folds] * scores, k)
        assert (native.fold_bound(edge, scale, folds, scores, k) == expected).all()


def literal_reach(a, b, k):
    """The largest τ ≥ 0 with |a - bτ| ≥ τ in k rows, in exact arithmetic."""
    pairs = [(Fraction(p), Fraction(q)) for p, q in zip(a, b, strict=True)]
    roots = {abs(p / (q + s)) for p, q in pairs for s in (1, -1) if q + s}
    far = max(roots) + 1
    best = max(t for t in {0, far, *roots} if sum(abs(p - q * t) >= t for p, q in pairs) >= k)
    return np.inf if best == far else float(best)


@settings(max_examples=120)
@given(SEEDS, st.integers(1, 12))
def test_full_reach(seed, n):
    rng = np.random.default_rng(seed)
    resid, weights = rng.integers(-5, 6, n) * 1.0, rng.integers(-8, 9, (1, n)) / 4
    for k in range(1, n + 1):
        reach = native.full_reach(resid, weights, np.array([2.0]), np.array([1e-12]), 1 - 1e-14, k)
        expected = [literal_reach(2 * resid, side * weights[0], k) for side in (-1, 1)]
        assert reach[0] == pytest.approx(expected, abs=1e-9)


@given(SEEDS)
def test_full_crossings(seed):
    rng = np.random.default_rng(seed)
    resid, weights, tau = rng.normal(size=20), rng.normal(size=20), rng.exponential(3, (99, 1))
    ends, returns = native.full_crossings(resid, weights, 1.5, 0.0, 1.0)
    for j, side in enumerate((-1, 1)):
        literal = abs(1.5 * resid - weights * side * tau) >= tau
        assert (((tau <= ends[j]) | (tau >= returns[j])) == literal).all()
