"""Gaussian random fuzzy numbers against their definition, and random fuzzy sets against them."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.stats import norm

import dfconf as dc

INF = np.inf
numbers = st.builds(dc.GRFN, st.floats(-5, 5), st.floats(0.01, 5), st.floats(0.01, 50))
ends = st.lists(st.floats(-9, 9) | st.sampled_from([-INF, INF]), min_size=2, max_size=2).map(sorted)


def parameters(g):
    return [g.mu, g.sigma, g.h]


def test_reference_values():
    g = dc.GRFN([2, 0, 100], [1, 2, 15], [2, 4, 0.01])
    a, b = [0.1629, -INF, 92.79], [3.837, 1, 145.1]
    close = {"abs": 1e-10}
    beliefs = [0.619393381820412, 0.573248420428572, 0.353057264123023]
    assert g.belief(a, b) == pytest.approx(beliefs, **close)
    plausibilities = [0.987945725341933, 0.788864959543938, 0.886663364462763]
    assert g.plausibility(a, b) == pytest.approx(plausibilities, **close)
    radii = [2.71332380715577, 0.815272269345435, 23.1694919087064]
    assert g.belief_interval([0.9, 0.1, 0.5])[1] - g.mu == pytest.approx(radii, **close)
    first, second = dc.GRFN(0, 2, 4), dc.GRFN(1, 1, 1)
    assert parameters(first.combine(second)) == pytest.approx([0.2, 1.61245154965971, 5], **close)
    soft = first.combine(second, rule="soft")
    assert parameters(soft) == pytest.approx([0.68, 1.0770329614269, 5], **close)
    assert first.conflict(second) == pytest.approx(0.587169819667648, **close)


@pytest.mark.parametrize(("a", "b"), [(-1, 1), (0.5, 4), (-INF, 0.3), (-2, INF), (1, 1)])
@pytest.mark.parametrize(("mu", "sigma", "h"), [(0, 1, 1), (1, 0.3, 0.2), (-1, 2, 30)])
def test_closed_forms_are_means_of_necessity_and_possibility(mu, sigma, h, a, b):
    def mean(measure):
        kinks = [p for p in (a, b, (a + b) / 2) if np.isfinite(p)]
        weighted = lambda m: measure(m) * np.exp(-0.5 * ((m - mu) / sigma) ** 2)  # noqa: E731
        total = quad(weighted, mu - 9 * sigma, mu + 9 * sigma, points=kinks, epsabs=1e-12)[0]
        return total / (sigma * np.sqrt(2 * np.pi))

    def member(y, m):
        return np.exp(-h * (y - m) ** 2 / 2)

    g = dc.GRFN(mu, sigma, h)
    necessity = mean(lambda m: (a <= m <= b) * (1 - max(member(a, m), member(b, m))))
    assert g.belief(a, b) == pytest.approx(necessity, abs=1e-9)
    possibility = mean(lambda m: member(np.clip(m, a, b), m))
    assert g.plausibility(a, b) == pytest.approx(possibility, abs=1e-9)
    assert g.contour(0.7) == pytest.approx(mean(lambda m: member(0.7, m)), abs=1e-9)


def test_expectation_bounds_integrate_the_cdf_bounds():
    g, y = dc.GRFN(1, 0.7, 2), np.linspace(-12, 14, 20001)
    lower, upper = (14 - np.sum((c[1:] + c[:-1]) / 2 * np.diff(y)) for c in g.cdf_bounds(y)[::-1])
    assert g.expectation_bounds() == pytest.approx((lower, upper))


def test_limits():
    vacuous, normal = dc.GRFN(0, 1, 0), dc.GRFN(1, 2, INF)
    assert (vacuous.belief(-9, 9), vacuous.plausibility(3, 3), vacuous.contour(7)) == (0, 1, 1)
    assert vacuous.belief_interval(0.1) == vacuous.expectation_bounds() == (-INF, INF)
    assert (vacuous.belief(-INF, INF), vacuous.cdf_bounds(2)) == (1, (0, 1))
    assert normal.cdf_bounds(2) == pytest.approx([norm.cdf(0.5)] * 2)
    assert normal.belief_interval(0.9) == pytest.approx(norm.interval(0.9, 1, 2))
    assert normal.expectation_bounds() == (1, 1)
    fuzzy, point = dc.GRFN(0, 0, 2), dc.GRFN(3, 0, INF)
    assert fuzzy.belief(-1, 2) == pytest.approx(1 - np.exp(-1))
    assert fuzzy.belief(*fuzzy.belief_interval(0.8)) == pytest.approx(0.8)
    assert (point.belief(3, 3), point.plausibility(4, 5), point.contour(3)) == (1, 0, 1)
    for rule in ("hard", "soft"):
        assert parameters(normal.combine(vacuous, rule)) == [1, 2, INF]
    assert parameters(normal.combine(dc.GRFN(3, 2, INF), "soft")) == pytest.approx([2, 2**0.5, INF])
    assert (vacuous.conflict(point), point.conflict(point), normal.conflict(normal)) == (0, 0, 1)
    with pytest.raises(dc.InputError, match="total conflict"):
        point.combine(dc.GRFN(4, 0, INF), "soft")


def test_no_mixture_of_extremes_gives_nan():
    grid = itertools.product([0, 1e-200, 1, 1e200], [0, 1e-320, 1e-30, 1, 1e300, INF])
    g = dc.GRFN(0, *np.transpose(list(grid)))
    for a, b in itertools.combinations_with_replacement([-INF, -1, 0, 2, 1e250, INF], 2):
        assert (g.belief(a, b) <= g.plausibility(a, b) + 1e-15).all()
        assert np.isfinite([g.contour(a), *g.cdf_bounds(a)]).all()
    assert not np.isnan([g.belief_interval(0.9), g.expectation_bounds()]).any()
    assert not np.isnan(g.conflict(g[:, None])).any()
    for rule in ("hard", "soft"):
        assert not np.isnan(parameters(g.combine(g[:, None], rule))).any()


@given(numbers, ends, st.floats(0.001, 0.999))
def test_invariants(g, interval, level):
    assert 0 <= g.belief(*interval) <= g.plausibility(*interval) + 1e-15 <= 1 + 1e-15
    assert g.belief(-INF, 1) + g.plausibility(1, INF) == pytest.approx(1)
    assert g.belief(*g.belief_interval(level)) == pytest.approx(level, abs=1e-10)


@given(numbers, numbers, numbers, st.sampled_from(["hard", "soft"]))
def test_combination_is_associative_and_commutative(a, b, c, rule):
    left, right = a.combine(b, rule).combine(c, rule), c.combine(b, rule).combine(a, rule)
    assert parameters(left) == pytest.approx(parameters(right), abs=1e-10)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: dc.GRFN(0, -1, 1), "sigma cannot be negative"),
        (lambda: dc.GRFN(0, 1, [1, -2]), "h cannot be negative"),
        (lambda: dc.GRFN([0, 1], 1, [1, 2, 3]), "do not broadcast"),
        (lambda: dc.GRFN(INF, 1, 1), "mu must be finite"),
        (lambda: dc.GRFN(0, 1, 1).belief(2, 1), "a ≤ b"),
        (lambda: dc.GRFN(0, 1, 1).belief_interval(90), "level"),
        (lambda: dc.GRFN(0, 1, 1).combine(3), "must be a GRFN"),
        (lambda: dc.GRFN([0, 1], 1, 1).plot(), "Pick one"),
        (lambda: dc.GaussianFuzzyNumber(0, -1), "h must be at least 0"),
        (lambda: dc.RandomFuzzySet(lambda rng: 1).belief(0, 1), "must return a FuzzySet"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(dc.InputError, match=cause):
        call()


@pytest.mark.parametrize("given", [(0, 1, 1), (0, 1, 0), (2, 0, INF)])
def test_plot(given, ax):
    assert len(dc.GRFN(*given).plot(ax).lines) == 3


def test_gaussian_fuzzy_numbers_agree_with_the_general_search():
    first, second = dc.GaussianFuzzyNumber(0, 1), dc.GaussianFuzzyNumber(2, 3)
    general = dc.FuzzySet(first.membership, span=(-5, 5))
    pooled, y = first.combine(second), np.linspace(-3, 4, 15)
    assert (pooled.mode, pooled.h) == (1.5, 4)
    assert pooled(y) == pytest.approx(general.combine(second)(y))
    assert first.conflict(second) == pytest.approx(1 - general.intersection(second).height)
    assert first.cut(0.3)[0] == pytest.approx(general.cut(0.3)[0])
    assert first.necessity(-1, 2) == pytest.approx(general.necessity(-1, 2))
    assert dc.GaussianFuzzyNumber(1, INF).necessity(1, 1) == 1
    assert dc.GaussianFuzzyNumber(1, 0).cut(0.5) == [(-INF, INF)]


def sampled(g):
    return dc.RandomFuzzySet(lambda rng: dc.GaussianFuzzyNumber(rng.normal(g.mu, g.sigma), g.h))


@pytest.mark.parametrize("rule", ["hard", "soft"])
def test_monte_carlo_pooling_agrees_with_the_closed_forms(rule):
    first, second = dc.GRFN(0, 2, 4), dc.GRFN(1, 1, 1)
    exact, pooled = first.combine(second, rule), sampled(first).combine(sampled(second), rule)
    for name in ("belief", "plausibility"):
        found = getattr(pooled, name)([-1, 0], [2, INF], draws=1000, rng=0)
        assert (abs(found.value - getattr(exact, name)([-1, 0], [2, INF])) < 4 * found.error).all()
        assert (found.error < 0.03).all()


def test_random_intervals_pool_by_dempsters_rule():
    low, high, both = (dc.FuzzySet.interval(*pair) for pair in ((0, 1), (2, 3), (0, 3)))
    first = dc.RandomFuzzySet(lambda rng: low if rng.random() < 0.5 else both)
    second = dc.RandomFuzzySet(lambda rng: high if rng.random() < 0.5 else both)
    found = first.combine(second).belief(0, 1, draws=500, rng=0)
    assert abs(found.value - 1 / 3) < 4 * found.error
    fresh = first.contour(2.5, draws=50)
    assert first.contour(2.5, draws=50, rng=fresh.seed) == fresh
    with pytest.raises(dc.InputError, match="total conflict"):
        dc.RandomFuzzySet(lambda _: low).combine(dc.RandomFuzzySet(lambda _: high)).belief(
            0, 1, draws=5
        )
