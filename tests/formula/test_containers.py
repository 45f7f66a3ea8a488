"""The same values give the same design however they are held, and are never changed."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dfconf as dc
from dfconf._formula import Design, codes_of
from dfconf._formula.partitions import Recipe

pa = pytest.importorskip("pyarrow")
pl = pytest.importorskip("polars")
dd = pytest.importorskip("dask.dataframe")

N, BIG, GRADES = 60, 1_500_000_000_000_000_000, ["lo", "mid", "hi"]
TERMS = [
    "x", "g", "h", "b", "k", "v", "C(k)", "C(id)", "x:g", "log(w)", "I(k^2)", "I(v > 0.2)",
    "I(v %in% c(0.2, 0.3))", "cut(v, c(0, 0.2, 1))", "v.between(0.2, 0.3)", "I(h >= 'mid')",
    "h.cat.codes", "I(g %in% c('a', 'b'))", f"I(id == {BIG + 1})", f"I(id %in% c({BIG + 2}, NA))",
    "I(id %% 2)", "C(id.fillna(0))", "C(ifelse(w > 1.2, id, NA))", "interaction(h, b)",
    "interaction(g, relevel(k, '2'))", "i(k, x, ref=2)", "i(g, h, ref2='lo')", "pnorm(x, w)",
    "plogis(x, w)", "scale(x)",
    "ifelse(is.na(x), 0, x)", "pmax(x, w, na.rm=TRUE)", "ifelse(b, x, k)",
    "np.nan_to_num(x)", "I(when.dt.day)", "C(when)", "C(v, Treatment(0.2))",
    "is.na(ifelse(k > 1, w, NA))", "as.logical(ifelse(b, 'T', 'F'))", "i(k, bin=list('2'=2:3))",
    "I(ordered(ifelse(b, 'u', 'v'), c('v', 'u')) > 'v')", "pmax(ifelse(b, x, 0), w, na.rm=TRUE)",
    "I(interaction(g, b) %in% 'a.True')",
]  # fmt: skip


def table(seed, gaps=0.04):
    rng = np.random.default_rng(seed)

    def column(values, kind):
        return pa.array(values, kind, mask=rng.random(N) < gaps)

    def levels(values):
        return rng.permutation(np.resize(values, N))

    grades = column(levels([0, 1, 2]), pa.int8())
    return pa.table(
        {
            "y": rng.normal(size=N),
            "x": column(rng.normal(size=N), pa.float64()),
            "w": 1 + rng.random(N),
            "v": column(levels([0.1, 0.2, 0.3, 0.4]).astype("float32"), pa.float32()),
            "k": column(levels([1, 2, 3]), pa.int64()),
            "id": column(BIG + levels([0, 1, 2]), pa.int64()),
            "b": column(levels([True, False]), pa.bool_()),
            # Sorted, so that a partition lacks some levels.
            "g": column(np.repeat(["c", "a", "b"], N // 3), pa.string()),
            "h": pa.DictionaryArray.from_arrays(grades, GRADES, ordered=True),
            "when": column(levels(np.arange(3)).astype("M8[D]").astype("M8[us]"), None),
        }
    )


def containers(arrow):
    numpy = arrow.to_pandas().assign(id=pd.Series(arrow["id"].to_pylist(), dtype=object))
    nullable = {"x": "Float64", "v": "Float32", "k": "Int8", "id": "Int64", "b": "boolean"}
    polars = pl.from_arrow(arrow).with_columns(pl.col("h").cast(pl.String).cast(pl.Enum(GRADES)))
    return {
        "numpy": numpy,
        "other index": numpy.set_axis(np.arange(N)[::-1]),
        "nullable": numpy.astype(nullable | {"g": "string"}),
        "arrow columns": arrow.to_pandas(types_mapper=pd.ArrowDtype),
        "arrow": arrow,
        "polars": polars.with_columns(pl.col("g").cast(pl.Categorical)),
        "lists": arrow.to_pydict() | {"v": numpy.v, "h": numpy.h},
    }


def partitioned(formula, frame):
    parts = [frame[:25], frame[25:]]
    recipe = Recipe.of(formula, frame[:0], {}, {}, "drop")
    recipe = recipe.with_moments([recipe.moments(part) for part in parts])
    coding = recipe.design([recipe.survey(part) for part in parts]).encoder.coding
    return np.vstack([recipe.arrays(part, coding)[0] for part in parts])


def check_same_design(formula, seed):
    held, untouched = containers(table(seed)), containers(table(seed))
    expected = Design.from_formula(formula, held["nullable"])
    for data in held.values():
        design = Design.from_formula(formula, data)
        np.testing.assert_array_equal(design.positions, expected.positions)
        np.testing.assert_array_equal(design.exog, expected.exog)
    for name in ("numpy", "nullable", "arrow columns"):
        pd.testing.assert_frame_equal(held[name], untouched[name])
    np.testing.assert_allclose(partitioned(formula, held["arrow columns"]), expected.exog)
    np.testing.assert_allclose(expected.encode(expected.data).exog, expected.exog)


@settings(max_examples=3, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(TERMS), min_size=1, max_size=3, unique=True), st.integers(0, 999))
def test_any_container_gives_the_same_design(terms, seed):
    check_same_design("y ~ " + " + ".join(terms), seed)


@pytest.mark.parametrize("first", range(4))
def test_every_term_does(first):
    check_same_design("y ~ " + " + ".join(TERMS[first::4]), first)


def test_dask_gives_the_fit_in_memory():
    frame = containers(table(0))["nullable"]
    formula = "y ~ interaction(g, b) + I(h >= 'mid') + C(id) + i(k, x, ref=2) + I(v > 0.2)"
    lazy, eager = (dc.sps(formula, data).fit(m=20) for data in (dd.from_pandas(frame, 3), frame))
    pd.testing.assert_series_equal(lazy.params, eager.params)


def test_what_differs_between_partitions_is_refused():
    frame = containers(table(0, gaps=0))["numpy"][["y", "x", "g", "k"]]
    with pytest.raises(dc.InputError, match="differ between partitions"):
        dc.sps("y ~ g.cat.codes", dd.from_pandas(frame, 3).astype({"g": "category"}))


@pytest.mark.parametrize(
    ("formula", "groups"), [("y ~ x + t", None), ("y ~ center(t)", None), ("y ~ x", "t")]
)
def test_dask_finds_a_column_that_was_made_the_index(formula, groups):
    frame = containers(table(0))["numpy"][["y", "x"]].assign(t=np.arange(N) // 2)
    lazy = dc.sps(formula, dd.from_pandas(frame.set_index("t"), 2), groups=groups).fit(m=20)
    eager = dc.sps(formula, frame, groups=groups).fit(m=20)
    pd.testing.assert_series_equal(lazy.params, eager.params)
    assert lazy.rank(eager.params + 0.01) == eager.rank(eager.params + 0.01)


def test_the_index_of_a_partition_hides_a_constant_but_not_a_variable():
    frame = containers(table(0))["numpy"][["y", "x"]].rename_axis("pi")
    formula = "y ~ I(pi * x)"
    np.testing.assert_allclose(
        partitioned(formula, frame), Design.from_formula(formula, frame).exog
    )
    with pytest.raises(dc.InputError, match="both the index"):
        Recipe.of(formula, frame[:0], {"pi": np.ones(N)}, {}, "drop")


@pytest.mark.parametrize("start", [BIG, -BIG, 2**63 + 5, 10**25])
def test_long_ids_stay_apart(start):
    ids = [None, *(start + j % 3 for j in range(1, 12))]
    data = {"y": np.arange(12.0), "id": ids}
    tables = [data, [{"y": y, "id": id} for y, id in zip(data["y"], ids, strict=True)]]
    columns = [ids]
    if start < 2**64:
        columns.append(pl.Series(ids, dtype=pl.Int64 if start < 0 else pl.UInt64))
        tables += [pl.DataFrame(data | {"id": columns[1]}), data | {"id": columns[1]}]
    for held in tables:
        for groups in ("id", *columns):
            design = Design.from_formula("y ~ C(id)", held, extras={"groups": groups})
            assert design.names[1:] == (f"C(id)[T.{start + 1}]", f"C(id)[T.{start + 2}]")
            assert codes_of(design.extras["groups"])[1].tolist() == [start + j for j in range(3)]
    np.testing.assert_allclose(Design.from_formula("y ~ 0 + id", data).exog, float(start))


def test_ids_that_were_read_as_floats_are_refused():
    data = {"y": np.arange(4.0), "id": BIG + 1000.0 * np.arange(4)}
    for formula, extras in (("y ~ C(id)", {}), ("y ~ 1", {"groups": "id"})):
        with pytest.raises(dc.InputError, match='dtype="Int64"'):
            Design.from_formula(formula, data, extras=extras)


def test_comparisons_are_those_of_pandas():
    frame = containers(table(1, gaps=0))["numpy"]
    formula = "y ~ I(v > 0.2) + I(v == 0.3) + I(h >= 'mid') + h.cat.codes"
    design = Design.from_formula(formula, frame)
    expected = [np.ones(N), frame.v > 0.2, frame.v == 0.3, frame.h >= "mid", frame.h.cat.codes]
    np.testing.assert_array_equal(design.exog, np.column_stack(expected))
    np.testing.assert_array_equal(design.encode(frame.astype({"h": str})).exog, design.exog)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("exp(x, w)", "exp takes 1 argument"),
        ("np.maximum(x, 0, w)", "maximum takes 2 argument"),
        ("sqrt(w, out=x)", "argument out is not"),
        ("log(w, out=x)", "argument out is not"),
        ("np.clip(x, 0, 1, w)", "argument out is not"),
        ("factor(g, exclude=NULL)", "argument exclude is not"),
        ("C(g, contr.sum(3, sparse=TRUE))", "argument sparse is not"),
        ("poly(w, 2, simple=TRUE)", "argument simple is not"),
        ("cut(w, seq(along.with=w))", "argument along.with is not"),
        ("bs(w, df=4, warn.outside=FALSE)", "argument warn.outside is not"),
        ("x + Error(g/k)", "groups="),
    ],
)
def test_an_unsupported_argument_is_named(term, message):
    with pytest.raises(dc.InputError, match=message):
        Design.from_formula(f"y ~ {term}", table(0))


def test_code_that_works_in_place_changes_nothing_else():
    def doubled(column):
        column.iloc[:] *= 2
        return column

    frame = containers(table(0))["numpy"].copy()
    design = Design.from_formula("y ~ 0 + doubled(w) + I(w)", frame)
    w = table(0)["w"].to_numpy()
    np.testing.assert_array_equal(design.exog, np.column_stack([2 * w, w]))
    np.testing.assert_array_equal(frame.w, w)


def test_integer_column_labels():
    frame = containers(table(0))["numpy"][["y", "x", "h"]]
    expected = Design.from_formula("y ~ x + h", frame).exog
    numbered = frame.set_axis(range(3), axis=1)
    for formula in ("Q(0) ~ .", "`0` ~ `1` + `2`", 'Q("0") ~ Q(1) + C(Q(2))'):
        design = Design.from_formula(formula, numbered)
        np.testing.assert_array_equal(design.exog, expected)
        np.testing.assert_array_equal(design.encode(numbered).exog, expected)


def test_a_model_can_refuse_columns_before_they_are_built(monkeypatch):
    def refuse(formula, coding, rows):
        raise dc.InputError(f"{rows} by {len(coding.names)}")

    monkeypatch.delattr("dfconf._formula.coding.Coding.matrix")
    with pytest.raises(dc.InputError, match="60 by 3"):
        Design.from_formula("y ~ g", table(0, gaps=0), check=refuse)
