"""The compiled routines and each method of `ols` against their literal definitions."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

import dfconf as dc
from dfconf._inference.sps.focused import EvenFocusedTest, FocusedTest
from dfconf._native.grouping import grouped_products, row_keys
from dfconf._native.huber import huber_fits
from dfconf._native.projection import half_solutions, projected_forms

SEEDS = st.integers(0, 9999)
NO_LEVELS = np.empty(0, dtype=np.int64)


def all_signs(units):
    return np.array([(1, *rest) for rest in itertools.product([1, -1], repeat=units - 1)])


def frame(n=10, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, 3)), columns=["x", "z", "y"])
    return data.assign(y=data.y + data.x, one=1.0)


@given(SEEDS, st.integers(1, 40), st.integers(1, 6), st.booleans())
def test_grouped_products(seed, n, width, sparse):
    rng = np.random.default_rng(seed)
    rows, codes = rng.normal(size=(n, width)), rng.integers(0, 5, n)
    left, right = (part[:: 1 + sparse].copy() for part in np.triu_indices(width))
    expected = [(rows[codes == j].T @ rows[codes == j])[left, right] for j in range(5)]
    np.testing.assert_allclose(grouped_products(rows, left, right, codes, 5), expected, atol=1e-12)


def test_row_keys():
    rows, expected = np.array([[1.5, -0.0], [1.5, 0.0], [0.0, 1.5]]), []
    for row in rows + 0.0:
        key = 7
        for bits in row.view(np.uint64).tolist():
            key = ((key ^ bits) + 0x9E3779B97F4A7C15) % 2**64
            key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9 % 2**64
            key = (key ^ key >> 27) * 0x94D049BB133111EB % 2**64
            key ^= key >> 31
        expected.append(key >> 1)
    assert row_keys(rows, 7).tolist() == expected and len(set(expected)) == 2


@given(SEEDS, st.integers(1, 40), st.integers(1, 5), st.integers(0, 3))
def test_projected_forms(seed, count, d, eliminated):
    rng, width, size = np.random.default_rng(seed), d + 2, eliminated + 2
    sums, slots = rng.normal(size=(count, 9)) / 4, rng.integers(-1, 9, (width, width))
    left, right, observed = (
        rng.normal(size=(2, d)),
        rng.normal(size=(size, width)),
        4 * np.eye(size),
    )
    found = projected_forms(sums, slots, left, right, observed, eliminated)
    for row, form in zip(sums, found, strict=True):
        image = left @ np.where(slots < 0, 0, row[slots])[:d] @ right.T
        (a, b), (_, c) = (
            np.hsplit(h, [eliminated]) for h in np.vsplit(observed - image.T @ image, [eliminated])
        )
        bounded = (np.linalg.eigvalsh(a) > 0).all()
        np.testing.assert_allclose(form, bounded * (c - b.T @ np.linalg.solve(a, b)), 1e-6, 1e-8)


@given(SEEDS, st.integers(1, 40), st.integers(1, 5))
def test_half_solutions(seed, count, d):
    rng = np.random.default_rng(seed)
    rows = np.hstack([np.linalg.qr(rng.normal(size=(9, d)))[0], rng.normal(size=(9, 2))])
    signs, extra, probe = (
        rng.choice([-1, 1], (count, 9)),
        rng.normal(size=(1, d)),
        rng.normal(size=d),
    )
    sums = np.einsum("it,ta,tb->iab", signs, rows, rows).reshape(count, -1)
    slots = np.arange((d + 2) ** 2).reshape(d + 2, -1)
    found = half_solutions(np.ascontiguousarray(sums), rows.T @ rows, slots, extra, probe)
    for (half, sign), i in itertools.product(enumerate([1, -1]), range(count)):
        basis, responses = np.hsplit(rows[signs[i] == sign], [d])
        null = probe - np.linalg.pinv(basis) @ basis @ probe
        np.testing.assert_allclose(found[half, i, -1], null, atol=2e-2)
        if len(basis) > d:
            sides = np.hstack([basis.T @ responses, extra.T])
            np.testing.assert_allclose(
                found[half, i, :-1].T, np.linalg.solve(basis.T @ basis, sides), 1e-5
            )


@settings(max_examples=10)
@given(SEEDS, st.booleans())
def test_huber_fits_are_those_of_statsmodels(seed, effects):
    rng = np.random.default_rng(seed)
    columns = np.vstack([rng.normal(size=(2, 120)) / 11, rng.standard_t(2, 120)])
    levels, roots, members = (
        np.arange(120) // 40,
        rng.uniform(1, 2, 120),
        rng.random((2, 120)) < 0.6,
    )
    found = huber_fits(columns, roots, levels if effects else NO_LEVELS, members, False)
    exog = np.hstack([columns[:2].T, np.eye(3)[levels] * roots[:, None]])[:, : 5 if effects else 2]
    for half, estimate in zip(members, found, strict=True):
        expected = sm.RLM(columns[2, half], exog[half]).fit(tol=1e-12, conv="coefs", maxiter=500)
        np.testing.assert_allclose(estimate, expected.params[:2], atol=2e-3)


def test_the_smoothed_median_is_within_a_third_of_a_standard_error_of_the_median():
    rng, n = np.random.default_rng(0), 4000
    columns = np.vstack([np.full(n, n**-0.5), rng.lognormal(size=n)])
    members = rng.random((20, n)) < 0.5
    found = huber_fits(columns, np.ones(n), NO_LEVELS, members, True)[:, 0] / n**0.5
    expected = [np.median(columns[1, half]) for half in members]
    np.testing.assert_allclose(found, expected, atol=1.25 / (n / 2) ** 0.5 / 3)


@given(SEEDS, st.booleans(), st.integers(3, 40))
def test_a_halfs_estimate_is_equivariant_and_odd_in_its_own_errors(seed, median, n):
    rng = np.random.default_rng(seed)
    exog, errors, members = rng.normal(size=(2, n)), rng.standard_cauchy(n), np.ones((1, n), bool)
    members[0, 3::4], truth = False, np.array([3.0, -1.0])
    first, second = (
        huber_fits(np.vstack([exog, y]), np.ones(n), NO_LEVELS, members, median)[0]
        for y in (errors, truth @ exog - np.where(members[0], errors, 7.0))
    )
    np.testing.assert_allclose(second - truth, -first, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_focused_pattern_accepts_what_sps_accepts_with_some_other_coefficients(seed):
    data = frame(8, seed)
    res = dc.ols("y ~ x", data, intervals="focused").fit()
    products = res._fit.flips.tests.products
    norm = res._fit.flips.tests.of(products.directions(np.array([[0.0, 1.0]]))[0]).norm
    basis = data[["one", "x"]].to_numpy() @ products.transform[:2, :2] @ norm.axes.T
    intercepts = np.concatenate([np.linspace(-12, 12, 4801), np.linspace(-1e7, 1e7, 4001)])

    def accepts(b):
        errors = (data.y - b * data.x).to_numpy() - intercepts[:, None]
        sums = errors @ (all_signs(8)[:, :, None] * basis)
        statistics = np.square(sums) @ norm.weights
        return (statistics[0] <= statistics).any(axis=1)

    # A pattern whose set is no ellipse accepts the whole line.
    unbounded = accepts(1e6) | accepts(-1e6)
    for b in res.params.x + np.array([-2.0, -0.7, 0.4, 1.5]):
        assert res.test({"x": b}).pvalue == pytest.approx(np.mean(accepts(b) | unbounded))


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + z", "y ~ x + z | firm + year"])
def test_the_short_cut_for_even_weights_gives_the_same_projections(formula):
    data = frame(3000).assign(firm=np.arange(3000) // 5, year=np.arange(3000) % 7)
    res = dc.ols(formula, data).fit(m=200)
    for test in res._fit._marginals[0].tests(np.eye(len(res.params))):
        assert isinstance(test, EvenFocusedTest)
        general = FocusedTest(test.flips, test.norm).forms().matrices
        np.testing.assert_allclose(test.forms().matrices, general, atol=1e-8)


def test_half_samples_are_the_estimates_on_both_halves():
    data, ends = frame(11), []
    exog = data[["one", "x", "z"]].to_numpy()
    for signs in all_signs(11)[1:]:
        halves = [signs > 0, signs < 0]
        fits = [np.linalg.lstsq(exog[h], data.y[h], rcond=None)[0][1] for h in halves]
        ends.append(sorted(fits) if min(map(sum, halves)) >= 3 else [-np.inf, np.inf])
    lower, upper = np.sort(ends, axis=0).T
    found = dc.ols("y ~ x + z", data, intervals="halves").fit(alpha=0.25).conf_int().loc["x"]
    np.testing.assert_allclose(found, [lower[127], upper[-128]], rtol=1e-5)


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
def test_blocks_flip_the_scores_of_a_regression_inside_each_cluster(alternative):
    data = frame(70).assign(g=np.arange(70) % 7)
    res = dc.ols("y ~ x + z", data, groups="g").fit()
    assert res.methods.x == "7 blocks (symmetric errors)"
    for b in res.params.x + np.array([0.1, 0.3]) * (-1 if alternative == "greater" else 1):
        scores = [
            sm.OLS(rows.x, rows[["one", "z"]]).fit().resid @ (rows.y - b * rows.x)
            for _, rows in data.groupby("g")
        ]
        sums = np.vstack([all_signs(7), -all_signs(7)]) @ scores
        sums = {"two-sided": np.abs(sums), "greater": sums, "less": -sums}[alternative]
        found = res.test({"x": b}, alternative=alternative).pvalue
        assert found == pytest.approx(np.mean(sums >= sums[0] - 1e-10))


def test_four_rows_a_group_get_pitmans_test():
    data = frame(12).assign(g=np.repeat(list("abc"), 4))
    res = dc.ols("y ~ g", data).fit()
    assert res.methods["g[T.b]"] == "permutations (exchangeable errors)"
    for b in res.params["g[T.b]"] + np.array([-2.5, 1.0]):
        y = (data.y - b * (data.g == "b")).to_numpy()[:8]
        gaps = [abs(2 * y[list(c)].sum() - y.sum()) for c in itertools.combinations(range(8), 4)]
        expected = np.mean(np.array(gaps) >= gaps[0] - 1e-12)
        assert res.test({"g[T.b]": b}).pvalue == pytest.approx(expected, abs=0.015)


def test_a_factor_with_many_levels_gives_the_same_in_the_sparse_basis():
    data = frame(450).assign(f=np.arange(450) % 45, x=lambda d: d.x + 1e4)
    sparse = dc.ols("y ~ x + C(f)", data).fit(m=200)
    dense = dc.ols("y ~ x + C(f, Helmert)", data, intervals="halves").fit(m=200)
    assert sparse._fit.flips.tests.products.sparse and not dense._fit.flips.tests.products.sparse
    np.testing.assert_allclose(sparse.conf_int().loc["x"], dense.conf_int().loc["x"], rtol=1e-6)
    assert sparse.outer_ellipsoid().radius == pytest.approx(dense.outer_ellipsoid().radius)
