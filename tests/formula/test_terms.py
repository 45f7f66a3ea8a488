"""The parser and the splines against patsy's, and formulas at and past the limits."""

import tracemalloc

import numpy as np
import pandas as pd
import patsy
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import dfconf as dc
from dfconf._formula.language.terms import read_terms

CODES = ["a", "b", "c", "d", "0", "1", "2", "f(a+b,'x)~')[1:]", "I( a*1e-3 )", "a // 2", "a > 1e-3"]
FORMULAS = st.recursive(
    st.sampled_from(CODES),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from(["+", " + ", "-", "*", ":", "/"]), inner).map("".join),
        st.tuples(st.sampled_from(["({})", "({})**2", "({})**3", "-{}", "+{}"]), inner).map(
            lambda pair: pair[0].format(pair[1])
        ),
    ),
    max_leaves=8,
)


@settings(max_examples=500)
@given(FORMULAS)
def test_terms_are_patsys(right):
    text = f"log( y ) ~ {right}"
    try:
        described = patsy.ModelDesc.from_formula(text)
    except patsy.PatsyError:
        with pytest.raises(dc.InputError):
            read_terms(text)
        return
    try:
        found = read_terms(text)
    except dc.InputError as error:
        assume("does nothing" not in str(error))
        raise
    terms = tuple(tuple(f.code for f in term.factors) for term in described.rhs_termlist)
    assert found == ("log(y)", terms)


@pytest.mark.parametrize(
    "options",
    ["df=3", "7", "df=5, degree=1", "df=6, include_intercept=True", "knots=[0.7, 0.2]",
     "df=4, degree=0", "df=5, lower_bound=-1, upper_bound=2"],
)  # fmt: skip
def test_splines_are_patsys(options):
    data = pd.DataFrame(np.random.default_rng(0).random((50, 2)), columns=["x", "y"])
    exog = dc.conformal(f"y ~ bs(x, {options})", data, lam=1).exog
    np.testing.assert_allclose(exog, patsy.dmatrix(f"bs(x, {options})", data), atol=1e-12)


def test_a_dot_for_many_columns():
    values = np.random.default_rng(0).normal(size=(30, 1201))
    data = pd.DataFrame(values).add_prefix("x").rename(columns={"x0": "y"})
    exog = dc.conformal("y ~ . - x1", data, lam=1).exog
    np.testing.assert_array_equal(exog[:, 1:], values[:, 2:])


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("name", "name has 10,000 levels in 10,000 rows"),
        ("firm", "levels of firm is 5,000"),
        ("C(firm)", "levels of C.firm. is 5,000"),
        ("bs(x0, df=20000)", "columns for bs"),
        ("cr(x0, 20000)", "columns for cr"),
        ("*".join(f"x{j}" for j in range(18)), "number of terms"),
        (f"({'+'.join(f'x{j}' for j in range(18))})**18", "number of terms"),
    ],
)
def test_columns_are_counted_before_they_are_built(terms, message):
    data = pd.DataFrame(np.random.default_rng(0).random((10_000, 19))).add_prefix("x")
    words = pd.Series(["".join(chr(97 + int(c)) for c in str(j)) for j in range(10_000)])
    data = data.assign(name=words, firm=np.tile(words[:5000], 2), y=data.x18)
    model = dc.sps
    tracemalloc.start()
    try:
        with pytest.raises(dc.InputError, match=message):
            model(f"y ~ {terms}", data)
        assert tracemalloc.get_traced_memory()[1] < 3e7
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", [object, "category"])
@pytest.mark.parametrize("twin", ["a.", "a&nbsp;", "a,", '"a"', "A&#160;"])
def test_levels_that_differ_by_a_stray_mark(twin, kind):
    data = pd.DataFrame({"g": pd.Series(["a", twin, "b"] * 4, dtype=kind), "y": np.sin(range(12))})
    with pytest.warns(dc.InputWarning, match="differ only in"):
        dc.conformal("y ~ g", data)


def test_grades_are_different_levels():
    data = pd.DataFrame({"g": ["A", "A+", "A-", "A'", "R&D"] * 3, "y": np.sin(range(15))})
    assert dc.conformal("y ~ g", data).exog.shape == (15, 5)
