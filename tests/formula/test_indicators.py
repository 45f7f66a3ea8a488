"""fixest's i(), against fixest itself (see r/indicators.R), and the naming of reference levels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dfconf as dc
from dfconf._formula import Design

FIXEST = pd.read_csv(Path(__file__).parent / "r" / "indicators.csv", index_col="term")
DATA = pd.read_csv(Path(__file__).parent / "r" / "data.csv").assign(
    rel=lambda d: d.k - 3,
    tr=lambda d: d.b * 1.0,
    h=lambda d: np.where(d.z > 0, "u", "v"),
    holed=lambda d: d.g.mask(d.index.isin([1, 4])),
    never=lambda d: np.where(d.k == 5, np.inf, d.rel),
)


@pytest.mark.parametrize("term", FIXEST.index)
def test_names_and_numbers_are_fixests(term):
    design, theirs = Design.from_formula(f"y ~ {term}", DATA), FIXEST.loc[term]
    estimate = np.linalg.lstsq(design.exog, design.endog, rcond=None)[0]
    assert design.nobs == theirs.rows
    assert list(design.names) == theirs.names.replace("(Intercept)", "Intercept").split(";")
    np.testing.assert_allclose(estimate, np.array(theirs.coefficients.split(), float), rtol=1e-7)
    alone = [design.encode(design.data.iloc[[j]]).exog[0] @ estimate for j in range(-4, 0)]
    np.testing.assert_allclose(alone, np.array(theirs.fitted.split(), float), rtol=1e-7, atol=1e-9)


def test_it_is_saved_and_its_names_can_be_tested(tmp_path):
    res = dc.sps("y ~ i(rel, tr, ref=-1) + i(g, h)", DATA).fit(m=40)
    res.save(tmp_path / "fit")
    np.testing.assert_allclose(dc.load(tmp_path / "fit").predict(DATA), res.fittedvalues)
    assert res.test("rel::-2:tr = 0").pvalue == res.pvalues["rel::-2:tr"]


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("i(rel, ref=9)", "no level 9"),
        ("i(g, ref=2)", "no level 2"),
        ("i(rel, keep=7:8)", r"no level \[7, 8\]"),
        ("i(rel, keep=0, ref=0)", "leaves no level"),
        ("i(rel, bin='bin::2')", "bin takes named sets"),
        ("i(rel, ref2=1)", "need a second variable"),
        ("C(i(rel))", "inside another function"),
        ("i(g, 1 / (k - 1))", "infinite or undefined"),
        ("i(rel, ref=0) + i(rel, ref=1)", "twice"),
        ("C(k, Treatment(-1))", "no level -1"),
        ("C(k, Treatment(0))", "no level 0"),
        ("C(k, Sum(-1))", "no level -1"),
        ("C(k + 2, ref=1)", "no level 1"),
        ("C('t' + rel.astype(str), Treatment(-1))", "no level -1"),
        ("C(k, contr.sum(4))", "asks for 4 levels"),
    ],
)
def test_an_absent_level_is_never_a_position(term, message):
    with pytest.raises(dc.InputError, match=message):
        Design.from_formula(f"y ~ {term}", DATA)


@pytest.mark.parametrize(
    ("term", "baseline"),
    [
        ("C(rel.astype(str), Treatment(-1))", "k == 2"),
        ("C(rel.astype(float).astype(str), Treatment(-1))", "k == 2"),
        ("C(rel.map('{:+d}'.format), Treatment(1))", "k == 4"),
        ("C(rel, Treatment('-1'))", "k == 2"),
        ("C(rel, ref=1)", "k == 4"),
        ("C(rel, contr.SAS)", "k == 5"),
        ("C(rel, contr.treatment(5, base=2))", "k == 2"),
        ("C(g, Treatment(1))", "g == 'b'"),
        ("C(g, Treatment(-1))", "g == 'c'"),
    ],
)
def test_the_baseline_is_the_level_that_was_named(term, baseline):
    exog = Design.from_formula(f"y ~ {term}", DATA).exog
    np.testing.assert_array_equal(~exog[:, 1:].any(axis=1), DATA.eval(baseline))
