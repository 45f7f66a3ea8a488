"""A row's prediction does not depend on which other rows are predicted with it."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import dfconf as dc

pytestmark = pytest.mark.filterwarnings("ignore::dfconf.DfconfWarning")


def sample(n, seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=n), "g": rng.choice(["a", "b"], n)})
    return data.assign(y=data.x + rng.normal(size=n), b=rng.random(n) < 0.5)


DATA, NEW = sample(60, 0), sample(12, 1)
ENV = {
    "pd": pd,
    "scipy": scipy,
    "cube": lambda x: x**3,
    "demean": lambda x: x - x.mean(),
    "winsorize": lambda x: x.clip(*x.quantile([0.02, 0.98])),
    "impute": lambda x: x.where(x < 50, x.median()),
    "options": {"df": 4},
    "limits": (-1, 1),
}
FAMILIES = {
    "sps": (dc.sps, "y", {}, "band"),
    "kernel_ridge": (dc.kernel_ridge, "y", {"lam": 0.1}, "predict"),
    "kernel_lasso": (dc.kernel_lasso, "y", {"lam": 0.1}, "predict"),
    "svr": (dc.svr, "y", {}, "predict"),
    "ls_svc": (dc.ls_svc, "b", {}, "predict"),
    "classification": (dc.classification, "b", {}, "predict"),
    "ennreg": (dc.ennreg, "y", {}, "predict"),
    **{
        method: (dc.conformal, "y", {"method": method}, "predict_interval")
        for method in ("full", "split", "jackknife+", "cv+")
    },
}
LEARNT = "standardize(x) + I(cube(x) / x.diff().std()) + g.str.upper() + I(x > x.median())"
DEPENDENT = [
    "x.rank()", "scipy.stats.zscore(x)", "scipy.stats.rankdata(x)", "pd.qcut(x, 3)", "pd.cut(x, 3)",
    "pd.qcut(x, 3, labels=False)", "demean(x)", "winsorize(x)", "x.shift()", "x.cumsum()",
    "x.ffill()", "x.groupby(g).transform('mean')", "np.sort(x)", "center(x.rank())",
    "x.apply(lambda v: v - x.mean())", "I(x * pd.factorize(g)[0])", "bs(demean(x), df=4)",
    "g.astype('category').cat.codes", "I(np.argsort(x.values) / 10)",
]  # fmt: skip


@cache
def predictor(family, terms):
    model, response, options, query = FAMILIES[family]
    return getattr(model(f"{response} ~ {terms}", DATA, eval_env=ENV, **options).fit(rng=0), query)


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=8)
@given(rows=st.lists(st.integers(0, len(NEW) - 1), min_size=1, max_size=15))
def test_a_row_gets_the_same_answer_in_any_company(family, rows):
    predict = predictor(family, LEARNT)
    assert_allclose(predict(NEW.iloc[rows]), predict(NEW).iloc[rows], rtol=1e-8, atol=1e-10)
    assert_allclose(predict(DATA.iloc[rows]), predict().iloc[rows], rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_refuses_a_dependent_term_and_still_has_a_summary(family):
    predict = predictor(family, "demean(x)")
    with pytest.raises(dc.InputError, match=r"demean\(x\) depends on other rows"):
        predict(NEW[:1])
    assert str(predict.__self__.summary())


@pytest.mark.parametrize("term", DEPENDENT)
def test_a_dependent_term_is_refused_on_any_new_rows_and_after_loading(term, tmp_path):
    res = dc.conformal(f"y ~ {term}", DATA, eval_env=ENV).fit()
    res.save(tmp_path / "fit")
    for results in (res, dc.load(tmp_path / "fit", eval_env=ENV)):
        assert results.fittedvalues.notna().all()
        for new in (NEW[:1], NEW, sample(60, 2)):
            with pytest.raises(dc.InputError, match="depends on other rows"):
                results.predict_interval(new)


def test_dependence_that_only_a_new_row_brings_out():
    predict = predictor("full", "impute(x)")
    assert_allclose(predict(NEW), predictor("full", "x")(NEW))
    with pytest.raises(dc.InputError, match="depends on other rows"):
        predict({"x": 99.0})


def test_a_dependent_response_is_refused_on_held_out_rows():
    res = dc.conformal("demean(y) ~ x", DATA, eval_env=ENV).fit()
    with pytest.raises(dc.InputError, match="depends on other rows"):
        res.calibrate(NEW)


def test_a_series_may_read_its_neighbours_but_not_all_of_itself():
    def fit(formula, data):
        return dc.arx(formula, data, na=1, nb=1, eval_env=ENV).fit(m=20, rng=0)

    made = [frame.assign(change=frame.x.diff()) for frame in (DATA, NEW)]
    assert_allclose(
        fit("y ~ x.diff()", DATA).predict(NEW), fit("y ~ change", made[0]).predict(made[1])
    )
    for term in ("x.rank()", "scipy.stats.zscore(x)", "demean(x.diff())"):
        with pytest.raises(dc.InputError, match="depends on other rows"):
            fit(f"y ~ {term}", DATA).predict(NEW)


@pytest.mark.parametrize(
    ("term", "same"),
    [
        ("bs(x, **options)", "bs(x, df=4)"),
        ("np.clip(x, *limits)", "np.clip(x, -1, 1)"),
        ("np.clip(x, *x.quantile([0.1, 0.9]))", "x.clip(x.quantile(0.1), x.quantile(0.9))"),
        ("np.maximum(*[x, x**3])", "np.maximum(x, x**3)"),
        ("np.add(*[x**k for k in (1, 2)])", "I(x + x**2)"),
        ("x.clip(**{'lower': x**3})", "np.maximum(x, x**3)"),
        ("pd.cut(x, [-9, *limits, 9])", "pd.cut(x, [-9, -1, 1, 9])"),
    ],
)
def test_starred_arguments(term, same):
    assert_allclose(predictor("full", term)(NEW), predictor("full", same)(NEW))
