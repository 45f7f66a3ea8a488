import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from dfconf import FuzzySet, InputError
from dfconf.possibility import Contour
from dfconf.possibility.fuzzy import Steps
from dfconf.ranks.calibration import conformal_quantile, rows_needed, shortage_note

INF = np.inf


def triangle(center, half=1.0):
    return FuzzySet(
        lambda y: np.maximum(1 - abs(y - center) / half, 0), (center - half, center + half)
    )


def bell(center, h):
    reach = 6 / h**0.5
    return FuzzySet(lambda y: np.exp(-h * (y - center) ** 2 / 2), (center - reach, center + reach))


def nested(radii, center=0.0):
    radii = np.array(radii, dtype=float)
    steps = Steps.counting(center - radii, center + radii, 1, len(radii) + 1)
    return Contour(steps, "guaranteed: in this test")


@pytest.mark.parametrize(
    ("alpha", "n", "expected"),
    [("0.2", 6, 6), ("0.1", 5, INF), ("0.1", 9, 9), ("0.1", 19, 18), ("0.1", 99, 90),
     ("0.44", 24, 14), ("0.1", 0, INF)],
)  # fmt: skip
def test_conformal_quantile(alpha, n, expected):
    assert conformal_quantile(np.arange(n, 0.0, -1), Fraction(alpha)) == expected


@given(st.fractions(Fraction(1, 500), Fraction(99, 100)))
def test_rows_needed_is_the_first_finite_quantile(alpha):
    n = rows_needed(alpha)
    assert conformal_quantile(np.ones(n), alpha) == 1
    assert conformal_quantile(np.ones(n - 1), alpha) == INF
    assert not shortage_note(n, alpha)
    assert f"at least {n} " in shortage_note(n - 1, alpha)


def test_triangle():
    fuzzy = triangle(2)
    assert fuzzy(1.5) == 0.5
    assert_allclose(fuzzy.membership([[0, 2], [np.nan, INF]]), [[0, 1], [np.nan, 0]])
    assert fuzzy.height == 1
    assert_allclose(fuzzy.possibility([-INF, 2.5, 4], [1.25, INF, 5]), [0.25, 0.5, 0])
    assert_allclose(fuzzy.necessity([-INF, 1.5, 2.5], [INF, 2.75, 3]), [1, 0.5, 0])
    assert_allclose(fuzzy.cut(0.3), [(1.3, 2.7)])
    assert_allclose(fuzzy.complement().cut(0.5), [(-INF, 1.5), (2.5, INF)])
    assert fuzzy.cut(1) == []
    assert_allclose(fuzzy.expectation_bounds(), (1.5, 2.5), atol=1e-4)


@pytest.mark.parametrize(
    ("tnorm", "height"), [("product", 0.5625), ("minimum", 0.75), ("Łukasiewicz", 0.5)]
)
def test_intersections(tnorm, height):
    both = triangle(0.1).intersection(triangle(0.6), tnorm)
    assert both.height == pytest.approx(height, rel=1e-12)
    assert both.normalized()(0.35) == pytest.approx(1)


def test_product_of_bells_is_a_bell_and_is_associative():
    a, b, c = bell(0, 1), bell(3, 2), bell(1e-3, 400)
    y = np.linspace(-2, 5, 71)
    assert_allclose(a.combine(b)(y), bell(2, 3)(y), rtol=1e-12)
    assert_allclose(a.combine(b).combine(c)(y), a.combine(b.combine(c))(y), atol=1e-12)


def test_total_conflict_is_an_error():
    with pytest.raises(InputError, match="total conflict"):
        triangle(0).combine(triangle(5))


def test_a_function_of_one_number_works():
    fuzzy = FuzzySet(lambda y: math.exp(-y) if y > 0 else 0, (0, 10))
    assert fuzzy.possibility(1, 2) == pytest.approx(math.exp(-1))


def test_closed_ends_count_and_open_ends_do_not():
    c = nested([1, 2, 3])
    assert c([0, 1, 1.5, 3, 3.5, -INF]).tolist() == [1, 1, 0.75, 0.5, 0.25, 0.25]
    assert c.upper(2, 9) == 0.75
    assert c.lower(-2, 2) == c.lower([(-2, 0), (0, 2)]) == 0.5
    assert c.lower([(-2, -0.1), (0.1, 2)]) == c.lower([]) == c.upper([]) == 0
    assert c.upper([(-9, -4), (2.5, 2.6)]) == 0.5
    assert c.lower(-INF, INF) == c.lower([(-INF, 1), (0, INF)]) == 1
    assert (c.cut(0.5), c.cut(0.2)) == ([(-2, 2)], [(-INF, INF)])
    assert nested(range(1, 10)).cut(1 - 0.9) == [(-9, 9)]


@given(
    st.lists(st.tuples(st.integers(-6, 6), st.integers(-6, 6)), min_size=1, max_size=8),
    st.lists(st.tuples(st.integers(-7, 7), st.integers(0, 4)), max_size=3),
)
def test_steps_agree_with_counting(intervals, union):
    low, high = np.array(intervals, dtype=float).T
    steps = Steps.counting(low, high, 1, len(low) + 1)
    y = np.arange(-12, 12.5, 0.5)
    literal = (1 + ((low <= y[:, None]) & (y[:, None] <= high)).sum(axis=1)) / (len(low) + 1)
    event = [(a, a + length) for a, length in union]
    inside = np.array([any(a <= point <= b for a, b in event) for point in y])
    assert (steps(y) == literal).all()
    assert steps.possibility(event) == literal[inside].max(initial=0)
    assert steps.necessity(event) == 1 - literal[~inside].max()
    cut = steps.cut(0.4)
    assert [any(a <= point <= b for a, b in cut) for point in y] == list(literal > 0.4)


def test_choquet_expectations():
    c = nested([1, 2, 3])
    assert c.expectation_bounds() == (-INF, INF)
    assert c.expectation_bounds(lambda y: y**2 - y) == (pytest.approx(-0.25), INF)
    assert_allclose(c.expectation_bounds(lambda y: np.clip(y, -5, 10)), (-11 / 4, 16 / 4))
    assert_allclose(c.expectation_bounds(math.sin), np.array([-1, 1]) * (3 + math.sin(1)) / 4)
    assert c.expectation_bounds(lambda y: y >= -1.5) == (c.lower(-1.5, INF), c.upper(-1.5, INF))
    assert c.expectation_bounds(lambda y: 7) == (7, 7)
    with pytest.raises(InputError, match="g is NaN"):
        c.expectation_bounds(np.log)


def test_probabilities_of_a_low_contour_are_normalised():
    c = nested([-1, 1, 2])
    assert c.height == c(0) == 0.75
    assert c.upper(-INF, INF) == 1
    assert c.upper(1.5, 2) == pytest.approx(2 / 3)
    assert c.cut(0.8) == []


def test_a_combined_contour_says_that_it_is_not_valid():
    both = pickle.loads(pickle.dumps(nested([1, 2, 3]).combine(nested([1, 2, 3], 2.5))))
    assert both.guarantee.startswith("approximate:") and "does not inherit" in repr(both)
    assert_allclose(both([0.75, 1.25, 9]), [1, 0.75, 1 / 12])
    positive = nested([1, 2, 3]).combine(FuzzySet.interval(0, INF))
    assert positive.cut(0.5) == [(0, 2)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FuzzySet(lambda y: 2 + 0 * y, (0, 1)).height, r"\[0, 1\]; got 2"),
        (lambda: FuzzySet(np.tanh, (1, 0)), "low < high"),
        (lambda: FuzzySet(0.5, (0, 1)), "must be a function"),
        (lambda: triangle(0).possibility(2, 1), "a ≤ b"),
        (lambda: triangle(0).possibility(2), "pairs"),
        (lambda: triangle(0).necessity(np.nan, 1), "NaN"),
        (lambda: triangle(0).cut(90), "at most 1"),
        (lambda: triangle(0).intersection(triangle(0), "max"), "tnorm must be one of"),
        (lambda: triangle(0).combine(3), "must be a FuzzySet"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
