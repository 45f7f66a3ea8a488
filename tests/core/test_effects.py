"""Absorbing effects equals least squares on their dummies."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import stdtrit

import dfconf as dc
from dfconf._formula.absorbed import Absorbed, design_with_effects
from dfconf._formula.data.columns import level_codes
from dfconf._inference.panel import Panel
from dfconf._inference.sps.dummies import Dummies
from dfconf._numerics.fixed_effects import FixedEffects, sum_of_effects, without_singletons
from dfconf._numerics.rows import Rows


@given(st.integers(0, 999), st.lists(st.integers(1, 30), min_size=1, max_size=4), st.booleans())
def test_residuals_and_effects_are_those_of_the_dummies(seed, sizes, weighted):
    rng = np.random.default_rng(seed)
    codes = [rng.integers(0, size, 70) for size in sizes]
    weights = rng.lognormal(size=70) if weighted else None
    columns = rng.normal(size=(70, 2)) + np.array([0, 1e6])
    dummies = np.hstack([np.eye(size)[code] for size, code in zip(sizes, codes, strict=True)])
    root = np.sqrt(weights)[:, None] if weighted else 1.0
    fitted = dummies @ np.linalg.lstsq(root * dummies, root * columns, rcond=None)[0]
    effects = FixedEffects(codes, weights)
    np.testing.assert_allclose(effects.demean(columns), columns - fitted, atol=1e-7)
    total = sum(e[c] for e, c in zip(effects.estimates(columns[:, 0]), codes, strict=True))
    np.testing.assert_allclose(total, fitted[:, 0], atol=1e-9)


@given(st.integers(0, 999), st.lists(st.integers(1, 6), min_size=1, max_size=3), st.booleans())
def test_counted_products_are_those_of_the_written_dummies(seed, sizes, weighted):
    rng, n = np.random.default_rng(seed), 60
    within, labels = rng.permutation(n) % 12, np.arange(6) % 4
    weights = rng.lognormal(size=n) if weighted else None
    places = [rng.integers(0, size, n) + sum(sizes[:j]) for j, size in enumerate(sizes)]
    written = np.hstack([rng.normal(size=(n, 3)), sum(np.eye(sum(sizes))[p] for p in places)])
    left, whitener = FixedEffects([within], weights).demean(written), rng.normal(size=(3, 3))
    rows = Rows(left[:, :2], left[:, 2], weights, within // 2)
    found = Dummies(rows, within, places, sum(sizes)).sums(whitener, labels, 1)
    left *= np.sqrt(weights)[:, None] if weighted else 1.0
    for unit in range(4):
        data, dummies = np.hsplit(left[labels[rows.clusters] == unit], [3])
        gram = (dummies.T @ dummies)[np.triu_indices(sum(sizes))]
        np.testing.assert_allclose(found.grams[unit], gram, atol=1e-10)
        np.testing.assert_allclose(found.crossed[unit], dummies.T @ data @ whitener, atol=1e-10)


@pytest.mark.parametrize(("entry", "terms"), [(dc.ols, "x + z"), (dc.iv, "w + [x ~ z]")])
def test_counting_the_dummies_changes_no_interval(entry, terms):
    rng, n = np.random.default_rng(0), 6000
    data = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("wxyz")).eval("x = x + z")
    data = data.assign(firm=rng.integers(0, 1500, n), year=rng.integers(0, 7, n), one=1.0)
    # Weights have the dummies written out.
    counted, written = (
        entry(f"y ~ {terms} | firm + year", data, weights=weights).fit().conf_int()
        for weights in (None, "one")
    )
    pd.testing.assert_frame_equal(counted, written, rtol=1e-7)


def test_a_singleton_does_not_move_a_shifted_term():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(81, 2)), columns=["x", "y"])
    data = data.assign(firm=np.insert(np.arange(80) // 4, 40, 99), lag=data.x.shift(1))
    shifted, given = (dc.ols(f"y ~ {term} | firm", data).fit() for term in ("I(x.shift(1))", "lag"))
    assert (shifted.nobs, shifted.n_singletons, shifted.n_dropped) == (79, 1, 2)
    np.testing.assert_array_equal(shifted.params, given.params)


@given(st.lists(st.integers(-9, 9) | st.integers(-(2**63), 2**63 - 1), min_size=1))
def test_level_codes_are_the_ranks_of_the_levels(ids):
    assert level_codes(pd.Series(ids)).tolist() == [sorted(set(ids)).index(i) for i in ids]


def test_dropping_a_singleton_can_make_another():
    kept = without_singletons([np.array([0, 1, 1, 2, 2, 3, 3]), np.array([0, 0, 1, 1, 2, 1, 2])])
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


@given(
    st.integers(0, 999),
    st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=4),
)
def test_slopes_are_those_of_the_dummies_also_within_blocks(seed, entries):
    rng = np.random.default_rng(seed)
    factors = [rng.integers(0, size, 90) for size in (14, 5, 3)]
    codes = [factors[k] for k, _ in entries]
    slopes = [rng.integers(0, 3, 90) + 20.0 if sloped else None for _, sloped in entries]
    weights, y, blocks = rng.lognormal(size=90), rng.normal(size=90), factors[0] % 2
    whole = FixedEffects(codes, weights, slopes)
    for effects in (whole, whole.within(blocks)):
        dummies = np.hstack(
            [
                np.eye(c.max() + 1)[c] * (1 if s is None else s[:, None])
                for c, s in zip(effects.codes, slopes, strict=True)
            ]
        )
        root = np.sqrt(weights)
        fitted = dummies @ np.linalg.lstsq(root[:, None] * dummies, root * y, rcond=1e-10)[0]
        np.testing.assert_allclose(effects.demean(y[:, None])[:, 0], y - fitted, atol=1e-7)
        total = sum_of_effects(effects.estimates(y), effects.codes, slopes)
        np.testing.assert_allclose(total, fitted, atol=1e-7)
        assert effects.determined(effects.codes, slopes).all()


def unbalanced():
    k = np.arange(14 * 7)
    d = pd.DataFrame({"id": k // 7, "t": k % 7, "g": k * k % 5, "u": np.cos(k * k)})
    d["x"], d["w"] = np.sin(3.0 * k * k) + 0.1 * d.id * d.t, 1.0 + k % 3
    d["tr"], d["post"] = d.id % 2, (d.t > 3) * 1
    d["y"] = 2 * d.x + d.tr * d.post + np.sin(d.id) * d.t + np.cos(7.0 * k * k)
    return d[(k * k + 3 * k) % 13 != 2].copy()


def panel_of(formula, data):
    return Panel.of(*design_with_effects(formula, data, {}))


# From fixest 0.14.2: the first coefficient, its iid and clustered errors, and their counts K.
@pytest.mark.parametrize(
    ("right", "coef", "iid", "cluster", "counts"),
    [
        ("x | id[t]", 1.978717539, 0.1417716125, 0.1562409988, (29, 16)),
        ("x | id[[t]]", -0.124936229, 0.1437216365, 0.1217239772, (16, 16)),
        ("x | id[t] + t", 1.915754739, 0.1510810592, 0.1677065997, (35, 22)),
        ("x | id[t, u] + t", 1.927910051, 0.1713492734, 0.2268006687, (49, 36)),
        ("x | id[[t]] + t", 1.957365038, 0.1280128042, 0.1306585701, (22, 22)),
        ("x | id + g[[u, t]]", 1.637399439, 0.1728724115, 0.2834725343, (21, 8)),
        ("x | id + tr^post[u]", 1.698233927, 0.1525396371, 0.167489254, (22, 9)),
        ("tr*post | id + t", 3.10103842, 1.143648271, 1.770246965, (21, 8)),
        ("x + C(id):t | id + t", 1.915754739, 0.149499015, 0.166326275, (34, 21)),
    ],
)
def test_numbers_are_fixests(right, coef, iid, cluster, counts):
    data = unbalanced()
    res, panel = dc.ols(f"y ~ {right}", data).fit(), panel_of(f"y ~ {right}", data)
    d, name = len(res.params), res.params.index[0]
    assert (d + panel.lost, d + panel.lost_to_clusters) == counts
    assert res.params[name] == pytest.approx(coef)
    for kind, error, df in (("asymptotic", iid, 82 - counts[0]), ("cluster", cluster, 13)):
        upper = res.conf_int(kind=kind).loc[name, 1]
        assert (upper - coef) / stdtrit(df, 0.975) == pytest.approx(error)
    np.testing.assert_allclose(res.predict(data), data.y - res.resid, atol=1e-8)


def test_slopes_take_weights_and_any_origin_and_are_saved(tmp_path):
    data = unbalanced().assign(stamp=lambda d: 1.7e9 + 60 * d.t)
    res = dc.ols("y ~ x | id[stamp] + t", data, weights="w").fit()
    assert res.params["x"] == pytest.approx(1.964121338)
    res.save(tmp_path / "fit")
    np.testing.assert_allclose(
        dc.load(tmp_path / "fit").predict(data), data.y - res.resid, atol=1e-6
    )
    with pytest.raises(dc.InputError, match="name must hold numbers"):
        dc.ols("y ~ x | id[name]", data.assign(name="a"))


def test_an_experiment_with_slopes_is_that_with_their_columns():
    data = unbalanced().assign(treated=lambda d: (d.u > 0) * 1)
    absorbed, built = (
        dc.experiment(formula, data, treatment="treated").fit()
        for formula in ("y ~ treated | g[x]", "y ~ treated + C(g):x | g")
    )
    np.testing.assert_allclose(
        absorbed.conf_int(kind="asymptotic"), built.conf_int(kind="asymptotic")
    )
    np.testing.assert_allclose(absorbed.conf_int(), built.conf_int(), atol=0.1)


@pytest.mark.parametrize("right", ["tr*post", "post*tr", "tr:post"])
@pytest.mark.parametrize("types", [(int, int), (bool, bool), (bool, int), (int, bool)])
def test_a_difference_in_differences_keeps_its_interaction(right, types):
    data = unbalanced().astype(dict(zip(("tr", "post"), types, strict=True)))
    res = dc.ols(f"y ~ {right} | id + t", data).fit()
    assert res.params.tolist() == pytest.approx([3.10103842])
    assert "False" not in res.params.index[0]


def test_what_is_dropped_is_reported():
    data = unbalanced()
    assert panel_of("y ~ tr*post | id + t", data).dropped == ["tr", "post"]
    assert panel_of("y ~ x + C(id):t | id + t", data).dropped == ["C(id)[13]:t"]
    assert panel_of("y ~ I(x + 1e7 * t) + x + u | id + t", data).dropped == ["x"]
    assert "'tr', 'post'" in str(dc.ols("y ~ tr*post | id + t", data).fit().summary())
    with pytest.raises(dc.InputError, match="absorb 'tr', 'post', and the formula has no other"):
        dc.ols("y ~ tr + post | id + t", data).fit()
    with pytest.raises(dc.InputError, match="absorb 'tr'"):
        dc.iv("y ~ x + [tr ~ u] | id", data).fit()


@pytest.mark.parametrize("kind", [int, bool, "category"])
@pytest.mark.parametrize("term", ["C(t, Treatment(1)):tr", "tr:relevel(factor(t), ref='1')"])
def test_the_named_reference_period_is_left_out(term, kind):
    data = unbalanced().astype({"tr": kind})
    params = dc.ols(f"y ~ x + {term} | id + t", data).fit().params.drop("x")
    assert len(params) == 6
    assert params.iloc[0] == pytest.approx(-1.046545067)  # fixest's i(t, tr, ref=1), period 0


def test_predictions_that_the_rows_do_not_determine_are_nan():
    data = unbalanced().assign(t=lambda d: d.t + 10 * (d.id > 6))
    res = dc.ols("y ~ x | id + t", data).fit()
    new = {"x": 0.0, "id": [0, 0, 9, 9], "t": [1, 11, 1, 11]}
    assert res.predict(new).isna().tolist() == [False, True, True, False]
    data.loc[data.id == 0, "u"] = 1.0
    res = dc.ols("y ~ x | id[u]", data).fit()
    assert res.predict({"x": 0.0, "id": [0, 0, 1], "u": [1, 2, 2]}).isna().tolist() == [0, 1, 0]


def test_predictions_for_the_rows_that_the_fit_dropped_are_nan():
    data = unbalanced()
    data.loc[0, ["id", "g"]] = 99
    data.loc[data.id == 5, "y"] = np.nan
    panel = panel_of("y ~ x + C(g) | id + t", data)
    found = panel.predict(data, panel.columns, np.ones(len(panel.columns)))
    assert found.isna().equals(data.id.isin([5, 99]))
    res = dc.ols("y ~ x | id + t", data).fit()
    assert res.predict(data.astype({"id": float})).isna().equals(found.isna())
    with pytest.raises(dc.InputError, match="no estimated effect: 98"):
        res.predict(data.assign(id=98))


@given(
    st.integers(0, 999),
    st.sampled_from(["id + t", "id[t] + t", "t + id[[t]] + id", "id[t, u] + t[u]"]),
)
def test_absorbed_terms_are_found_whatever_the_rows_and_weights(seed, effects):
    data = unbalanced().sample(frac=0.95, random_state=seed).assign(w=lambda d: d.u**2 + 0.1)
    design, absorbed = design_with_effects(
        f"y ~ tr + post + I(0.1 * id + t / 3) + x | {effects}", data, {"weights": "w"}
    )
    assert Panel.of(design, absorbed).names == ["x"]
