"""Formulas, messages and output of `iv`."""

import numpy as np
import pandas as pd
import pytest

import dfconf as dc


@pytest.fixture(scope="module")
def d():
    rng, n = np.random.default_rng(0), 300
    d = pd.DataFrame(rng.normal(size=(n, 5)), columns=["w", "z", "z2", "u", "noise"])
    d["x"] = d.z + d.z2 + d.u + rng.normal(size=n)
    return d.assign(y=1 + d.w + 2 * d.x + d.u, g=rng.choice(list("abc"), n), i=np.arange(n) % 30)


def text(res):
    return " ".join(str(res.summary()).split())


@pytest.mark.parametrize(
    "formula",
    ["y ~ 1 + w + [x ~ z]", "y ~ [x~z] + w", "y ~ w + [ x ~ z ]", "y ~ . + [x ~ z]",
     "y ~ w + [x ~ z + w - w]"],
)  # fmt: skip
def test_spellings(d, formula):
    res = dc.iv(formula, d[["y", "x", "z", "w"]]).fit()
    pd.testing.assert_frame_equal(res.conf_int(), dc.iv("y ~ w + [x ~ z]", d).fit().conf_int())
    assert res.model.formula == formula and formula in repr(res)


@pytest.mark.parametrize(
    "formula", ["y ~ 0 + w + [x ~ z]", "y ~ w + [x ~ z] - 1", "y ~ -1 + w + [x ~ z]"]
)
def test_without_an_intercept_it_is_the_fit_on_arrays(d, formula):
    res = dc.iv(formula, d).fit()
    pd.testing.assert_frame_equal(res.conf_int(), dc.IV(d.y, d.w, d.x, d[["z"]]).fit().conf_int())
    plain = dc.IV(*d[["y", "w", "x", "z"]].to_numpy().T).fit()
    assert plain.conf_int().to_numpy() == pytest.approx(res.conf_int().to_numpy())


def test_factors_and_interactions(d):
    res = dc.iv("y ~ g + [x + x:g ~ z + z:g]", d).fit()
    assert list(res.first_stage.index) == ["x", "x:g[T.b]", "x:g[T.c]"]
    assert res.test_terms().df.to_dict() == {"Intercept": 1, "g": 2, "x": 1, "x:g": 2}
    assert res.test("x = 2, x:g[T.b] = 0, x:g[T.c] = 0").guarantee == "guaranteed"
    with pytest.raises(dc.InputError, match="Name one"):
        res.confidence_set()
    with pytest.raises(dc.InputError, match="only endogenous"):
        res.confidence_set("x", kind="ar")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ w + x", "one pair of brackets"),
        ("y ~ w + x | w + z", "one pair of brackets"),
        ("y ~ w | i | x ~ z", "one pair of brackets"),
        ("y ~ [x ~ z] + [w ~ z2]", "one pair of brackets"),
        ("y ~ w * [x ~ z]", "one pair of brackets"),
        ("y ~ w + [x ~ ]", "one pair of brackets"),
        ("y ~ [x + w ~ z]", r"too few instruments: 1 \('z'\) for 2 .*'x', 'w'"),
        ("y ~ [g ~ z]", r"too few.*g\[T.b\]"),
        ("y ~ w + z + [x ~ z + z2]", "'z' is both an instrument and a control"),
        ("y ~ g:z + [x ~ z]", "'z' is both an instrument and a control"),
        ("y ~ x + [x ~ z]", "'x' is both endogenous and a control"),
        ("y ~ [x ~ x + z]", "'x' is its own instrument"),
        (
            "y ~ w + [x ~ z + I(2 * w)]",
            r"instrument 'I\(2 \* w\)' is a combination of the controls",
        ),
        (
            "y ~ w + z2 + [I(w + z2) ~ z]",
            "endogenous regressor .* is a combination of the controls",
        ),
        ("y ~ [x ~ z + I(2 * z)]", "collinear: 'z'"),
        ("y ~ [x ~ I(i % 2)] | i", "absorb 'I"),
        ("y ~ [x ~ zz]", "no column 'zz'"),
    ],
)
def test_mistakes_are_named(d, formula, message):
    with pytest.raises(dc.InputError, match=message):
        dc.iv(formula, d).fit()


def test_too_few_rows_or_clusters_and_no_first_stage(d):
    with pytest.raises(dc.InputError, match="3 usable rows"):
        dc.iv("y ~ w + [x ~ z]", d[:3]).fit()
    with pytest.raises(dc.InputError, match="one cluster"):
        dc.iv("y ~ w + [x ~ z]", d, groups=np.zeros(300))
    flat = d.assign(z=np.tile([0, 0, 1, 1], 75), x=np.tile([0, 1], 150))
    with pytest.raises(dc.InputError, match="explain nothing"):
        dc.iv("y ~ [x ~ z]", flat).fit()
    few = dc.iv("y ~ w + [x ~ z]", d, groups="g").fit()
    assert few.confidence_set() == [(-np.inf, np.inf)] and "at least 6 clusters" in text(few)


def test_a_weak_instrument_gives_rays_and_the_summary_explains_them(d, ax):
    barely = d.noise - 0.9 * np.polyfit(d.z, d.noise, 1)[0] * d.z
    res = dc.iv("y ~ [x ~ z]", d.assign(x=barely, y=d.u + d.z)).fit()
    (start, low), (high, stop) = res.confidence_set("x")
    assert -np.inf == start < low < 0 < high < stop == np.inf and res.pvalues["x"] < 0.001
    assert res.conf_int().loc["x"].tolist() == [-np.inf, np.inf]
    assert all(part in text(res) for part in ("] and [", "In pieces", "cannot rule out"))
    assert "unbounded" in str(res.plot_pvalues(ax=ax).get_legend_handles_labels()[1])


def test_instruments_that_disagree_are_doubted(d, ax):
    with pytest.warns(dc.DoubtWarning, match="instruments disagree"):
        res = dc.iv("y ~ w + [x ~ z + z2]", d.assign(y=d.y + 2 * d.z2)).fit()
    assert res.guarantee.kind == "doubtful" and res.confidence_set(kind="ar") == []
    assert res.overidentification().pvalue < 1e-6 and "Hansen's test" in text(res)
    assert res.confidence_set() == [tuple(res.conf_int(kind="robust").loc["x"])]
    assert res.plot_pvalues(ax=ax) is ax
    with pytest.raises(dc.InputError, match="more instruments"):
        dc.iv("y ~ w + [x ~ z]", d).fit().overidentification()


def test_perfect_stages(d):
    exact = dc.iv("y ~ w + [x ~ z]", d.assign(y=1 + d.w + 2 * d.x)).fit()
    low, high = exact.conf_int().loc["x"]
    assert 2 - 1e-9 < low <= 2 <= high < 2 + 1e-9 and "2SLS" in text(exact)
    own = dc.iv("y ~ w + [x ~ copy]", d.assign(copy=d.x)).fit(m=400)
    plain = dc.ols("y ~ w + x", d).fit(m=400)
    assert own.conf_int().loc["x"].tolist() == pytest.approx(plain.conf_int().loc["x"].tolist())
    assert own.first_stage.f.item() > 1e20 and "2SLS" in text(own)


def test_a_table_for_a_paper(d):
    res = dc.iv("y ~ w + [x ~ z] | i", d).fit()
    assert (res.n_clusters, res.fixed_effects) == (30, {"i": 30})
    assert res.conf_int(kind="cluster").equals(res.conf_int(kind="robust"))
    wide, each = res.conf_int(kind="simultaneous"), res.conf_int()
    assert (wide[0] < each[0]).all() and (wide[1] > each[1]).all()
    assert "i effects" in str(dc.compare(dc.ols("y ~ w + x", d).fit(), res))


def test_many_rows():
    rng, n = np.random.default_rng(1), 30_000
    w, z, u = rng.normal(size=(3, n))
    data = pd.DataFrame({"w": w, "z": z, "x": z + u, "y": w + 2 * (z + u) + u})
    res = dc.iv("y ~ w + [x ~ z]", data).fit()
    ours, usual = (res.conf_int(kind=k).loc["x"].diff()[1] for k in (None, "robust"))
    assert 0.8 < ours / usual < 1.25
    again = dc.iv("y ~ w + [x ~ z]", data.sort_values("y")).fit(workers=1)
    assert again.conf_int().to_numpy() == pytest.approx(res.conf_int().to_numpy(), abs=1e-4)


@pytest.mark.parametrize("effects", ["", " | firm"])
def test_a_slope_is_the_contrast_through_a_square(effects):
    rng = np.random.default_rng(0)
    z, w, u, e = rng.normal(size=(4, 400))
    data = pd.DataFrame({"z": z, "w": w + 1, "x": 2 * z + u, "firm": np.arange(400) % 40})
    data["y"] = data.x * (1 + data.w) + data.w**2 + u + e
    res = dc.iv("y ~ w + I(w**2) + [x ~ z]" + effects, data).fit(m=200)
    assert np.allclose(res.slopes("x")[["lower", "upper"]], res.conf_int().loc[["x"]])
    b = res.params
    assert res.slopes("w").estimate.item() == pytest.approx(
        b["w"] + 2 * b["I(w ** 2)"] * data.w.mean()
    )
    with pytest.raises(dc.InputError, match="is an instrument"):
        res.slopes("z")
