"""Absorbing effects equals least squares on their dummies."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dfconf._blocks.effects import Effects, beside_others
from dfconf._formula.absorbed import Absorbed


@given(st.integers(0, 999), st.lists(st.integers(1, 30), min_size=1, max_size=4), st.booleans())
def test_residuals_and_effects_are_those_of_the_dummies(seed, sizes, weighted):
    rng = np.random.default_rng(seed)
    codes = [rng.integers(0, size, 70) for size in sizes]
    weights = rng.lognormal(size=70) if weighted else None
    columns = rng.normal(size=(70, 2)) + np.array([0, 1e6])
    dummies = np.hstack([np.eye(size)[code] for size, code in zip(sizes, codes, strict=True)])
    root = np.sqrt(weights)[:, None] if weighted else 1.0
    fitted = dummies @ np.linalg.lstsq(root * dummies, root * columns, rcond=None)[0]
    effects = Effects(codes, weights)
    np.testing.assert_allclose(effects.removed(columns), columns - fitted, atol=1e-7)
    total = sum(e[c] for e, c in zip(effects.estimates(columns[:, 0]), codes, strict=True))
    np.testing.assert_allclose(total, fitted[:, 0], atol=1e-9)


def test_dropping_a_singleton_can_make_another():
    kept = beside_others([np.array([0, 1, 1, 2, 2, 3, 3]), np.array([0, 0, 1, 1, 2, 1, 2])])
    assert kept.tolist() == [False, False, False, True, True, True, True]


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("y ~ I((a > 0) | (b > 0))", ()),
        ("y ~ x | firm + year", (("firm",), ("year",))),
        ('y ~ x | C(a)^Q("b | c") + d:e', (("a", "b | c"), ("d", "e"))),
    ],
)
def test_effects_are_read_off_the_formula(formula, terms):
    assert Absorbed.split(formula)[1].terms == terms
