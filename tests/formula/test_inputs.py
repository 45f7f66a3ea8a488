"""DataFrames as people have them."""

import io
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import patsy
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dfconf as dc
from dfconf._formula import Design


@pytest.fixture
def df():
    return pd.DataFrame(
        {
            "y": [1.2, 1.9, 3.4, 3.8, 5.3, 5.7, 7.4, 7.9],
            "x": np.arange(1, 9),
            "g": list("aabbccab"),
            "k": [1, 1, 2, 2, 3, 3, 4, 4],
            "w": [1, 1, 1, 1, 2, 2, 9, 9],
        }
    )


def fit(formula, data, **options):
    return dc.sps(formula, data, **{"eval_env": 1, **options}).fit(m=20, rng=0)


def assert_same(first, second):
    pd.testing.assert_series_equal(first.params, second.params, rtol=1e-10)
    pd.testing.assert_frame_equal(first.compare(0.5), second.compare(0.5), rtol=1e-8)


def with_gap(df, column, row=2):
    return df.assign(**{column: df[column].mask(df.index == row)})


def test_toy_values(df):
    np.testing.assert_allclose(fit("y ~ x", df).params, [0.1393, 0.9857], atol=5e-5)


@pytest.mark.parametrize(
    "right",
    [
        "x * g", "0 + g:x", "C(k, Sum) + x", "C(g, Treatment('b')):C(h) + 0", "C(k, Poly)",
        "(x + z + h)**2", "g / x", "bs(x, df=5):h", "cr(x, df=3) - 1", "bs(k, knots=[1.5, 2])",
        "te(cr(x, df=3), cc(z, df=3)) - 1", "bs(x, knots=[0], degree=0)", "bs(x, 4, degree=1)",
        "standardize(x, ddof=1) + center(z)", "I(x > 0) + np.exp(z)",
        "C(g, levels=['c', 'b', 'a'])",
        "g*h - g", "I((x > 0) & (z < 0))", "np.where(x > 0, z, 0)", "x.clip(0, 1)", "1",
        "np.column_stack([x, z])", "C(k // 2)", "I(g == 'a')", "x.apply(np.cos)",
        "pd.cut(x, [-9, 0, 9])", "x.groupby(g).transform('mean')", "g.str.upper()",
    ],
)  # fmt: skip
def test_design_equals_patsy(right):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(60, 3)), columns=["y", "x", "z"]).assign(
        g=rng.choice(list("abc"), 60), h=rng.random(60) < 0.5, k=rng.integers(0, 4, 60)
    )
    expected = patsy.dmatrix(right, data)
    model = dc.sps(f"y ~ {right}", data)
    assert model.exog_names == expected.design_info.column_names
    np.testing.assert_allclose(model.exog, expected, atol=1e-12)
    if "groupby" not in model.formula:
        np.testing.assert_allclose(model.design.encode(data).exog, expected, atol=1e-12)


@pytest.mark.parametrize(
    "convert",
    [
        lambda d: d.convert_dtypes(),
        lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
        lambda d: d.astype(object),
        lambda d: d.astype({"g": "category"}),
        lambda d: d.assign(y=[Decimal(str(v)) for v in d.y]),
        lambda d: d.assign(g=" " + d.g.where(d.index > 3, d.g + " ")),
        lambda d: d.assign(g=d.g.where(d.index > 3, "\u200b" + d.g + "\t")),
        lambda d: pd.read_csv(io.StringIO(d.to_csv(index=False).replace(",", ", ", 5))),
        lambda d: d.to_dict("list"),
        lambda d: pl.from_pandas(d.convert_dtypes()),
        lambda d: pl.from_pandas(d.convert_dtypes()).with_columns(pl.col("g").cast(pl.Categorical)),
    ],
)
@pytest.mark.parametrize("gap", ["x", "g", "flag"])
def test_column_types_do_not_matter(df, convert, gap):
    data = pd.concat([df, df.assign(y=df.y**2)], ignore_index=True)[::-1].reset_index(drop=True)
    data["flag"] = data.index % 3 == 0
    formula = "y ~ x + g + flag"
    assert_same(fit(formula, convert(with_gap(data, gap))), fit(formula, data.drop(2)))


def test_integer_levels_keep_their_labels_beside_missing_values(df):
    assert "C(k)[T.2]" in fit("y ~ C(k)", with_gap(df.astype({"k": "Int64"}), "k")).params


@pytest.mark.parametrize("column", ["y", "x", "w", "g"])
def test_one_mask_for_all_columns(df, column):
    res = fit("y ~ x", with_gap(df, column), weights="w", groups="g")
    assert_same(res, fit("y ~ x", df.drop(2), weights="w", groups="g"))
    assert (res.nobs, res.n_dropped) == (7, 1)
    assert ["Rows dropped:", "1"] in [row[:2] for row in res.summary().tables[0].data]
    name = {"w": "weights", "g": "groups"}.get(column, column)
    with pytest.raises(dc.InputError, match=rf"^{name}\b.* missing .*: 2"):
        fit("y ~ x", with_gap(df, column), weights="w", groups="g", missing="raise")


def above(x):
    return x > 4


@pytest.mark.parametrize("gap", ["x", "y"])
@pytest.mark.parametrize(
    "term",
    [
        "center(x)", "standardize(x)", "patsy.center(x)", "bs(x, df=4)", "cr(x, df=3) - 1",
        "I(x > 4)", "C(x > 4)", "np.where(x > 4, 1, 0)", "I((x > 4) * 1)", "above(x)",
        "x.isin([1, 8])", "I(x - x.mean())", "I(x / np.std(x))", "I(~(x > 4))",
        "(x > 4).astype(int)", "I([v > 4 for v in x])", "center(np.log(x))",
    ],
)  # fmt: skip
def test_a_missing_value_drops_its_row_alone(df, term, gap):
    formula = f"y ~ {'I' if term.startswith('(') else ''}({term})"
    assert_same(fit(formula, with_gap(df, gap, 0)), fit(formula, df.drop(0)))


@pytest.mark.parametrize(
    ("term", "rows"),
    [
        ("x.shift()", [1, 2, 4, 5, 6, 7]),
        ("I(x.shift() > 4)", [1, 2, 4, 5, 6, 7]),
        ("x.fillna(0)", range(8)),
        ("x.isna()", range(8)),
        ("x.fillna(x.mean())", range(8)),
        ("np.where(np.isnan(x), 0, x)", range(8)),
        ("np.where(k > 2, x, 0)", range(8)),
        ("I(x.isna() | (x > 6))", range(8)),
        ("x.rolling(2).mean()", [1, 4, 5, 6, 7]),
    ],
)
@pytest.mark.parametrize("dtype", ["float", "Int64"])
def test_functions_that_handle_missing_values_mean_what_they_say(df, term, rows, dtype):
    data = with_gap(df.astype({"x": dtype}), "x")
    model = dc.sps(f"y ~ {term}", data)
    assert model.design.index.tolist() == list(rows)
    expected = eval(term.removeprefix("I"), {"np": np, **with_gap(df, "x")})
    np.testing.assert_allclose(model.exog[:, 1], np.asarray(expected, float)[list(rows)])


def test_weights_and_groups_align_by_index(df):
    for weights in (df.w[::-1], "w", df.w.to_numpy(), df.w.tolist(), df[["w"]]):
        assert fit("y ~ x", df, weights=weights).params.iloc[0] == pytest.approx(0.2133, abs=5e-5)
    shuffled = df.k.sample(frac=1, random_state=0)
    for subset in (df.x > 1, (df.x > 1)[::-1], (df.x > 1).to_numpy(), df.index[1:]):
        res = fit("y ~ x", df, weights=df.w[::-1], groups=shuffled, subset=subset)
        assert_same(res, fit("y ~ x", df[1:], weights="w", groups="k"))


def test_zero_weights_drop_rows(df):
    res = fit("y ~ x", df, weights=df.w.where(df.index != 2, 0))
    assert_same(res, fit("y ~ x", df.drop(2), weights="w"))


def test_absent_levels_are_removed(df):
    unused = df.assign(g=pd.Categorical(df.g, ["none", "a", "b", "c"]))
    assert_same(fit("y ~ g", unused), fit("y ~ g", df))
    lost = df.assign(y=df.y.mask(df.g == "a"))
    assert fit("y ~ g", lost).params.index.tolist() == ["Intercept", "g[T.c]"]


@pytest.mark.parametrize(
    ("formula", "change", "options", "message"),
    [
        ("y ~ x", {}, {"weights": [-1] + [1] * 7}, "negative"),
        ("y ~ x", {}, {"weights": [np.inf] + [1] * 7}, "weights is infinite"),
        ("y ~ x", {}, {"weights": [1, 2]}, "one value for each of the 8 rows"),
        ("y ~ x", {}, {"weights": "g"}, "weights must hold numbers"),
        ("y ~ x", {}, {"weights": pd.Series(np.ones(8), range(1, 9))}, "lacks the rows 0"),
        ("y ~ x", {}, {"groups": [1] * 8}, "one cluster"),
        ("y ~ x", {}, {"groups": "firm"}, "no column 'firm'"),
        ("y ~ x", {}, {"subset": [0, 1] * 4}, "booleans"),
        ("y ~ x", {}, {"subset": [False] * 8}, "no rows"),
        ("y ~ x", {}, {"missing": "none"}, "missing must be"),
        ("y ~ x", {"x": np.nan}, {}, "'x' is always missing"),
        ("y ~ x", {"x": ["1,5", "2,5"] * 4}, {}, r"'1,5'.*pd.to_numeric.*C\(x\)"),
        ("y ~ x", {"x": [1, 2, 3, "?", 5, 6, 7, 8]}, {}, r"'\?'.*pd.to_numeric"),
        ("y ~ x", {"x": [f"${j},000" for j in range(8)]}, {}, "as text"),
        ("y ~ x", {"x": [f"{j} kg" for j in range(8)]}, {}, "as text"),
        ("y ~ x", {"x": [f"2020-01-0{j + 1}" for j in range(8)]}, {}, "as text"),
        ("y ~ I(x * 2)", {"x": list("12345678")}, {}, "as text"),
        ("y ~ log(x)", {"x": list("1234567?")}, {}, "as text"),
        ("y ~ bs(x, df=4)", {"x": list("1234567?")}, {}, "as text"),
        ("g ~ x", {}, {}, "response g must hold numbers"),
        ("y ~ dose mg", {"dose mg": 1}, {}, r'Q\("dose mg"\)'),
        ("yield ~ x", {"yield": 1}, {}, r'Q\("yield"\)'),
        ("y ~ dose", {" Dose": 1}, {}, r'Did you mean Q\(" Dose"\)'),
        ("y ~ x + x**2", {}, {}, r"I\(x\*\*2\)"),
        ("y ~ x*x", {}, {}, r"I\(x\*\*2\)"),
        ("y ~ x - k", {}, {}, r"I\(a - b\)"),
        ("y - k ~ x", {}, {}, "one response"),
        ("y ~ x + (1 | g)", {}, {}, "groups="),
        ("y ~ x +", {}, {}, "Cannot read"),
        ("y ~ (x", {}, {}, "Cannot read"),
        ("y", {}, {}, "y ~ x1"),
        ("y ~ 0", {}, {}, "no terms"),
        ("y ~ y + x", {}, {}, "also on the right"),
        ("y ~ .", {"Unnamed: 0": range(8)}, {}, "index_col=0"),
        ("y ~ t", {"t": pd.date_range("2020", periods=8)}, {}, r"elapsed time.*C\(t\)"),
        ("y ~ t", {"t": pd.date_range("2020", periods=8).date}, {}, "elapsed time"),
        ("y ~ t", {"t": pd.period_range("2020", periods=8, freq="M")}, {}, "elapsed time"),
        ("y ~ t", {"t": pd.to_timedelta(range(8), "D")}, {}, "elapsed time"),
        ("y ~ x + k + x2", {"x2": np.arange(2, 18, 2)}, {}, "collinear: 'x', 'x2'"),
        ("y ~ g * h", {"h": list("uvuvuuvu")}, {}, r"zero in every row: 'g\[T.c\]:h\[T.v\]'"),
        ("y ~ C(x)", {}, {}, "8 usable rows for 8 coefficients"),
        ("y ~ g", {"g": "a"}, {}, "only the level 'a'"),
        ("y ~ C(g, Treatment('z'))", {}, {}, "no level 'z'"),
        ("y ~ x", {"x": [np.inf, *range(7)]}, {}, "x is infinite.*: 0"),
        ("y ~ np.log(x - 1)", {}, {}, r"np.log\(x - 1\) is infinite.*: 0"),
        ("y ~ center(sqrt(x - 3))", {}, {}, "undefined in 2 row.*: 0, 1"),
        ("y ~ x", {"x": np.arange(8) * 1e200}, {}, "Rescale"),
        ("y ~ x.mean()", {}, {}, "one value for each row"),
        ("y ~ x.nothing()", {}, {}, "Cannot evaluate"),
    ],
)
def test_mistakes_are_named(df, formula, change, options, message):
    with pytest.raises(dc.InputError, match=message):
        fit(formula, df.assign(**change), **options)


def test_a_wrong_separator_and_a_repeated_name_are_named(df):
    with pytest.raises(dc.InputError, match="sep="):
        fit("y ~ x", pd.read_csv(io.StringIO(df.to_csv(sep=";", index=False))))
    with pytest.raises(dc.InputError, match="2 columns named 'x'"):
        fit("y ~ x", pd.concat([df, df.x], axis=1))


@pytest.mark.parametrize(
    ("formula", "change", "message"),
    [
        ("y ~ g", {"g": list("aAbbaAab")}, "differ only in case"),
        ("y ~ g", {"g": ["<b>a</b>", *"abbaaab"]}, "markup"),
        ("y ~ g", {"g": list("aa??bbab")}, "missing value"),
        ("y ~ y.shift()", {}, "arx"),
        ("y.diff() ~ y", {}, "arx"),
        ("y ~ before", {"before": lambda d: d.y.shift()}, "arx"),
    ],
)
def test_doubtful_input_warns_at_the_users_line(df, formula, change, message):
    with pytest.warns(dc.DfconfWarning, match=message) as caught:
        fit(formula, df.assign(**change))
    assert caught[0].filename == __file__


@pytest.mark.parametrize("name", ["dose mg", "Air.Flow", "yield", "a^b # c", 7])
def test_quoted_names_work_everywhere(df, name, tmp_path):
    data = df.rename(columns={"x": name})
    res = fit(f'y ~ Q("{name}")', data)
    res.save(tmp_path / "fit")
    np.testing.assert_allclose(dc.load(tmp_path / "fit").predict(data), fit("y ~ x", df).predict())
    assert res.test(f"Q('{name}') = 0").pvalue == res.pvalues.iloc[1]
    assert res.contains({"Intercept": 0.14, name: 0.99})


def test_r_habits(df):
    np.testing.assert_array_equal(dc.sps("y ~ log(x)", df).exog[:, 1], np.log(df.x))
    assert_same(fit("y ~ . - g", df, weights="w"), fit("y ~ x + k", df, weights="w"))
    assert fit("y ~ factor(k)", df).params.size == 4


def test_names_that_clash_with_functions(df):
    C = 3  # noqa: F841
    data = df.assign(C=df.x**2, log=df.x)
    expected = fit("y ~ C(k) + I(x**2) + np.log(x)", df).params.to_numpy()
    np.testing.assert_allclose(fit("y ~ C(k) + C + log(log)", data).params, expected)


def test_local_functions_and_variables(df):
    power, outside = [2], df.k.to_numpy()  # noqa: F841

    def double(x):
        return 2 * x

    res = dc.sps("y ~ double(x ** power[0]) + outside", df, subset=df.x > 1).fit(rng=0)
    power[0] = 5
    new = df.assign(outside=df.k)
    np.testing.assert_allclose(res.predict(new)[1:], res.fittedvalues)
    assert fit("y ~ np.log(x)", df, eval_env={}).nobs == 8


def test_dates(df):
    data = with_gap(df.assign(t=pd.date_range("2020", periods=8)), "t")
    res = fit("y ~ I((t - t.min()).dt.days + 1)", data)
    np.testing.assert_allclose(res.params, fit("y ~ x", df.drop(2)).params)
    np.testing.assert_allclose(res.predict(data[5:]), res.fittedvalues[4:])


def sixth(v):
    return v**6 / 1e18


@pytest.mark.parametrize("dtype", ["int16", "int64", "uint32", "Int32", "float32"])
@pytest.mark.parametrize(
    "term", ["I(year**6 / 1e18)", "I(np.power(year, 6) / 1e18)", "sixth(year)"]
)
def test_integers_do_not_overflow(df, term, dtype):
    data = df.assign(year=(2000 + df.x).astype(dtype))
    np.testing.assert_allclose(dc.sps(f"y ~ {term}", data).exog[:, 1], (2000.0 + df.x) ** 6 / 1e18)


def test_long_integers_keep_their_last_digits(df):
    model = dc.sps("y ~ I(ns - ns.min())", df.assign(ns=1_700_000_000 * 10**9 + df.x))
    assert model.exog[:, 1].tolist() == list(range(8))


def test_booleans_are_counted(df):
    assert dc.sps("y ~ I((x > 2) + (x > 6))", df).exog[:, 1].tolist() == [0, 0, 1, 1, 1, 1, 2, 2]


def test_prediction_on_new_rows(df):
    res = fit("y ~ I(x - x.mean()) + g", df)
    new = pd.DataFrame({"x": [1, np.nan, 3, 4], "g": ["a", "a", "b", None]}, index=[7, 7, 7, 0])
    predicted = res.predict(new)
    assert predicted.index.tolist() == res.band(new).index.tolist() == [7, 7, 7, 0]
    np.testing.assert_allclose(predicted, [res.predict()[0], np.nan, res.predict()[2], np.nan])
    for row in ({"x": 3, "g": "b"}, df.iloc[2]):
        assert res.predict(row).item() == pytest.approx(res.predict()[2])
    assert res.band(df[:0]).shape == (0, 2)
    with pytest.raises(dc.InputError, match=r"g has .*'z'.*'a', 'b', 'c'"):
        res.predict({"x": 1, "g": "z"})
    with pytest.raises(dc.InputError, match="as text"):
        fit("y ~ x", df).predict({"x": "1,5"})


def test_splines_continue_their_end_polynomials(df):
    new = {"x": [-1, 4.5, 11]}
    cubic = fit("y ~ x + I(x**2) + I(x**3)", df).predict(new)
    np.testing.assert_allclose(fit("y ~ bs(x, df=3)", df).predict(new), cubic)


def test_a_variable_never_stands_in_for_a_column_at_prediction(df):
    x = df.x  # noqa: F841
    with pytest.raises(dc.InputError, match=r"lacks the column.*'x'"):
        dc.sps("y ~ x", df).fit(rng=0).predict(df[["k"]])


def test_the_frame_and_the_fit_do_not_touch_each_other(df):
    data = with_gap(df, "g").astype({"x": float})
    before = data.copy()
    res = fit("y ~ x", data, weights="w")
    pd.testing.assert_frame_equal(data, before)
    snapshot = pickle.dumps((res.model.design, res.resid))
    for column in ("x", "y", "w"):
        data.loc[0, column] = 99
    assert pickle.dumps((res.model.design, res.resid)) == snapshot


def test_a_huge_design_is_refused_before_it_is_built():
    data = pd.DataFrame({"y": np.arange(200_000.0), "id": np.arange(200_000)})
    with pytest.raises(dc.InputError, match="above the limit"):
        dc.sps("y ~ C(id)", data)
    with pytest.raises(dc.InputError, match="limit of 500,000,000"):
        dc.sps("y ~ C(id % 2500) + C(id % 2499)", data)


@given(st.lists(st.sampled_from([*"xyk+-*:/()~.01^, ", "C(", "I(", "log(", "g", "**"]), max_size=8))
@pytest.mark.filterwarnings("ignore")
def test_any_formula_gives_a_fit_or_an_input_error(pieces):
    data = {"y": np.sin(range(12)), "x": range(12), "k": [1, 2, 3] * 4, "g": ["a", "b"] * 6}
    try:
        assert fit("y ~ " + "".join(pieces), data).nobs == 12
    except dc.InputError as error:
        assert str(error)


def test_a_line_of_totals_gets_a_warning():
    data = pd.DataFrame({"x": np.arange(9.0), "y": np.sqrt(np.arange(9.0)).round(2)})
    data.loc["Total"] = data.sum().round(2)
    with pytest.warns(dc.InputWarning, match=r"last row \('Total'\) is the sum"):
        dc.sps("y ~ log1p(x)", data)
    assert dc.sps("y ~ x", data[:-1]).fit().nobs == 9


@pytest.mark.parametrize(
    "labels",
    [
        ["25-34", "35-44", "45-54", "75+"],
        ["0-9g/day", "10-19", "20-29", "30+"],
        ["0", "1–4", "5–9", ">9"],
        ["00-04", "05-09", "10-14", "15-19"],
        ["$0-9,999", "$10,000-19,999", "$20,000 - 29,999", "unknown"],
    ],
)
def test_ranges_are_category_labels(labels):
    data = pd.DataFrame({"y": np.arange(8.0), "age": labels * 2})
    design = Design.from_formula("y ~ age", data)
    assert design.names[1:] == tuple(f"age[T.{label}]" for label in sorted(labels)[1:])
    np.testing.assert_array_equal(design.exog, Design.from_formula("y ~ C(age)", data).exog)


@pytest.mark.parametrize(
    "labels",
    [
        ["2020-01", "2020-02", "2020-03", "2020-04"],
        ["01-15", "01-16", "02-15", "02-16"],
        ["1.5", "2.5", "7", "3-4"],
    ],
)
def test_dates_and_numbers_are_not_taken_for_ranges(labels):
    with pytest.raises(dc.InputError, match="as text"):
        Design.from_formula("y ~ x", {"y": np.arange(8.0), "x": labels * 2})
