"""Formulas as R users type them, against what R's lm gives (see r/values.R)."""

from pathlib import Path

import numpy as np
import pandas as pd
import patsy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dfconf as dc
from dfconf._formula import Design

DATA = pd.read_csv(Path(__file__).parent / "r" / "data.csv")
R = pd.read_csv(Path(__file__).parent / "r" / "values.csv", index_col="formula")
OLD, SHOWN = DATA[:40], DATA.iloc[[0, 1, 2, 3, *range(40, 48)]]


def numbers(text):
    return np.array(text.replace("NA", "nan").split(), dtype=float)


def exog(formula, data=OLD, **options):
    return Design.from_formula(formula, data, **options).exog


@pytest.mark.parametrize("formula", R.index)
def test_coefficients_and_predictions_are_rs(formula):
    design = Design.from_formula(formula, OLD, offsets=True)
    estimate = np.linalg.lstsq(design.exog, design.endog, rcond=None)[0]
    assert design.nobs == R.rows[formula]
    # patsy orders the terms differently.
    theirs = np.sort(numbers(R.coefficients[formula]))
    np.testing.assert_allclose(np.sort(estimate), theirs, rtol=1e-7, atol=1e-9)
    expected = numbers(R.predictions[formula])
    if design.offset is not None:
        np.testing.assert_allclose(dc.ols(formula, OLD).fit().predict(SHOWN), expected, rtol=1e-7)
    for part in (slice(None), slice(4, 5), slice(6, 9), slice(7, 11)):
        rows = design.encode(SHOWN[part])
        np.testing.assert_allclose(rows.series(rows.exog @ estimate), expected[part], rtol=1e-7)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ poly(x, z, degree = 2)",
        "y ~ ns(x, df = 4)",
        "y ~ cut(x, 3)",
        "y ~ cut(x, quantile(x), include.lowest = TRUE)",
        "y ~ interaction(g, b)",
        'y ~ relevel(factor(k, labels = c("v", "w", "x", "y", "z")), ref = "x")',
        "Sepal.Length ~ poly(x.1, 2) + I(x.1 > 0 & b)",
    ],
)
def test_what_was_learnt_is_saved(formula, tmp_path):
    dc.sps(formula, OLD).fit(m=20, rng=0).save(tmp_path / "fit")
    predicted = dc.load(tmp_path / "fit").predict(SHOWN)
    np.testing.assert_allclose(predicted, numbers(R.predictions[formula]), rtol=1e-7)


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("Sepal.Length + x.1 + `dose mg`", ["Sepal.Length", "x.1", "`dose mg`"]),
        ("I(x^2) + I(x ^ 2)", ["I(x^2)"]),
        ('C(g, "b")', ['C(g, "b")[T.a]', 'C(g, "b")[T.c]']),
        ('relevel(g, ref="c")', ['relevel(g, ref="c")[T.a]', 'relevel(g, ref="c")[T.b]']),
        ("cut(x, 3)", ["cut(x, 3)[T.(4.06,6.99]]", "cut(x, 3)[T.(6.99,9.94]]"]),
        ('g %in% c("a", "b")', ['g %in% c("a", "b")[T.True]']),
    ],
)
def test_labels_are_as_typed_and_can_be_tested(terms, names):
    res = dc.sps(f"y ~ {terms}", OLD).fit(m=40, rng=0)
    assert list(res.params.index) == ["Intercept", *names]
    assert res.test(f"{names[0]} = 0").pvalue == res.pvalues[names[0]]


@pytest.mark.parametrize(
    ("ours", "plain"),
    [
        ('C(g, "b")', "C(g, Treatment('b'))"),
        ('C(g, ref="b")', "C(g, Treatment('b'))"),
        ("C(k, 3)", "C(k, Treatment(3))"),
        ("C(g, sum)", "C(g, Sum)"),
        ('g %in% c("a", "b")', "I(g != 'c')"),
        ('I(k %in% c("1", "2"))', "I(k < 3)"),
        ("I((2 * k) %in% c(2, 4))", "I(k < 3)"),
        ("I(x > 2 && z > 0 || b)", "I(((x > 2) & (z > 0)) | b)"),
        ("I(g == 'a^b|c%in%`' | b)", "I(b)"),
        ("Sepal.Length.clip(1.2, 2)", "Q('Sepal.Length').clip(1.2, 2)"),
        ("k.map(lambda v: v & 1 == 0)", "I(k % 2 == 0)"),
        ("I(cbind(x, z)[:, 0:1])", "x"),
    ],
)
def test_other_spellings_are_patsys(ours, plain):
    np.testing.assert_array_equal(exog(f"y ~ {ours}"), patsy.dmatrix(plain, OLD))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + x^2", r"I\(x\*\*2\)"),
        ("y ~ d$x", "name the columns alone"),
        ("y ~ s(x)", r"ns\(x, df=4\)"),
        ("y ~ lag(x, 1)", r"x.shift\(1\)"),
        ("y ~ Sepal.Lenght", "no column 'Sepal.Lenght'. Did you mean"),
        ("y ~ I(x * T)", "no column 'T'"),
        ("y ~ I(cut == 'Ideal')", "no column 'cut'"),
        ("y ~ as.numeric(factor(k))", "positions of the levels"),
        ("y ~ relevel(factor(k - 1), ref=2)", 'ref="2"'),
        ("y ~ relevel(g, ref='z')", "no level 'z'"),
        ("y ~ factor(g, labels=c('u', 'u', 'v'))", "a different name for each"),
        ("y ~ I(factor(k) + 2)", "the column itself"),
        ("y ~ I(k == '2')", "mixes numbers and text"),
        ("y ~ I(g in ['a', 'b'])", "isin"),
        ("y ~ I(b & (x > 5) == 0)", "R and Python read"),
        ("y ~ standardize(x, center=5)", "True or False"),
        ("y ~ poly(k, 5)", "less than the 5 distinct"),
        ("y ~ poly(x, 5000)", "degree"),
        ("y ~ poly(x, 2, TRUE)", "raw=True"),
        ("y ~ ns(x, df=20000)", "columns for ns"),
        ("y ~ ns(x, knots=50)", "between the bounds"),
        ("y ~ cut(x, 1e9)", "breaks"),
        ("y ~ cut(x, 1:999999999)", "length of a sequence"),
        ("y ~ cut(x, c(1, 1, 5))", "different numbers"),
        ("y ~ x:offset(z)", "a term of its own"),
        ("y ~ I(x + offset(z))", "a term of its own"),
        ("y ~ x + offset(g)", "must hold numbers"),
        ("y ~ x + offset(log(z))", "infinite or undefined"),
    ],
)
def test_what_has_no_one_meaning_is_explained(formula, message):
    with pytest.raises(dc.InputError, match=message):
        exog(formula, offsets=True)


def test_the_users_own_names_come_first():
    own = {"poly": lambda x, k: x**k, "offset": lambda x: x + 1, "T": 3}
    found = exog("y ~ 0 + poly(x, T) + offset(z)", eval_env=own)
    np.testing.assert_allclose(found, np.column_stack([OLD.x**3, OLD.z + 1]))


def test_dropped_rows_teach_nothing():
    for term in ("poly(x, 3)", "ns(x, 3)", "cut(x, 3)"):
        far = OLD.assign(x=OLD.x.mask(OLD.gap.isna(), 99))
        np.testing.assert_allclose(exog(f"gap ~ {term}", far), exog(f"gap ~ {term}", OLD.dropna()))


@settings(max_examples=25, deadline=None)
@given(st.integers(1, 12), st.floats(-1e6, 1e6), st.floats(1e-1, 1e6))
def test_poly_is_orthonormal_in_any_units(degree, shift, unit):
    basis = exog(f"y ~ poly(x, {degree}) - 1", OLD.assign(x=shift + unit * OLD.x))
    np.testing.assert_allclose(basis.T @ basis, np.eye(degree), atol=1e-9)
    np.testing.assert_allclose(basis, exog(f"y ~ poly(x, {degree}) - 1"), atol=1e-6)


@pytest.mark.parametrize(
    ("terms", "options", "holds"),
    [
        ("poly(x, 4) * b", {}, True),
        ("ns(x, knots=4, Boundary.knots=c(0, 10)) + cut(z, c(-9, 0, 9))", {}, True),
        ("poly(x, 2)", {"lam": 1}, False),
        ("poly(x, 2):z", {}, False),
        ("ns(x, 3)", {}, False),
        ("cut(x, 3)", {}, False),
    ],
)
def test_full_conformal_knows_when_learning_matters(terms, options, holds):
    assert dc.conformal(f"y ~ {terms}", OLD, **options).fit(rng=0).guarantee.holds == holds


@pytest.mark.parametrize("terms", ["cr(x, df=4)", "cc(x, df=4) + cr(z, df=3)", "b * cr(x, df=3)"])
def test_a_spline_beside_an_intercept_keeps_its_span(terms, tmp_path):
    whole = patsy.dmatrix(terms, OLD)
    new = patsy.build_design_matrices([whole.design_info], SHOWN)[0]
    dc.sps(f"y ~ {terms}", OLD).fit(m=20, rng=0).save(tmp_path / "fit")
    expected = new @ np.linalg.lstsq(whole, OLD.y, rcond=1e-10)[0]
    np.testing.assert_allclose(dc.load(tmp_path / "fit").predict(SHOWN), expected)
    np.testing.assert_allclose(exog(f"y ~ {terms}", penalised=True), whole)
    assert exog("y ~ 0 + cr(x, df=4)").shape[1] == 4


def test_pandas_spellings():
    def table(formula, data, groups):
        return (
            dc.sps(formula, data, groups=groups).fit(m=20, alpha=0.5, rng=0).conf_int().to_numpy()
        )

    data = OLD[["y", "x", "b", "z"]].assign(firm=np.arange(40) // 2)
    expected = table("y ~ x + b", data, "firm")
    sparse = data.astype({"x": "Sparse[float]", "b": "Sparse[bool]", "firm": "Sparse[int]"})
    for case in (
        ("y ~ x + b", data.set_index(["firm", "b"]), "firm"),
        ("y ~ x + b", data, ["firm"]),
        ("y ~ x + b", sparse, "firm"),
        ("y ~ . - when", data.rename(columns={"z": " when"}), "firm"),
    ):
        np.testing.assert_array_equal(table(*case), expected)


@pytest.mark.parametrize("groups", [["g", "k"], ("g", "k"), "g + k", OLD[["g", "k"]]])
def test_two_way_clusters_are_explained(groups):
    with pytest.raises(dc.InputError, match="two-way clusters are not offered"):
        dc.sps("y ~ x", OLD, groups=groups)


def test_weights_in_conformal_are_explained():
    with pytest.raises(dc.InputError, match=r'no weights.*score="normalized"'):
        dc.conformal("y ~ x", OLD, weights="k")


def test_r_spellings_on_partitions():
    lazy = pytest.importorskip("dask.dataframe").from_pandas(OLD, npartitions=3)
    terms = 'poly(x.1, 2, raw=TRUE) + relevel(g, "b") + cut(x, c(0, 5, 12)) + I(z > 0 & b)'
    res = dc.sps(f"y ~ {terms} + offset(z)", lazy).fit(m=20, rng=0)
    expected = dc.sps(f"I(y - z) ~ {terms}", OLD).fit(m=20, rng=0)
    pd.testing.assert_series_equal(res.params, expected.params)
    np.testing.assert_allclose(res.predict(SHOWN), expected.predict(SHOWN) + SHOWN.z)
    for term in ("poly(x, 2)", "cut(x, 3)", "ns(x, 3)"):
        with pytest.raises(dc.InputError, match="partition by partition"):
            dc.sps(f"y ~ {term}", lazy)
