"""A file as people save it gives the clean file's fit, or a message that names the cause."""

import io

import numpy as np
import pandas as pd
import pytest

import dfconf as dc

RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "site": np.tile(["Zürich", "Oslo", "Lima", "Pune", "Kobe", "Accra"], 8),
        "treated": np.arange(48) // 6 % 2 == 0,
        "x": RNG.normal(size=48).round(3),
        "y": RNG.normal(size=48).round(3),
    }
)
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")
FITS = {
    "term": lambda d: dc.ols("y ~ x + site", d),
    "declared": lambda d: dc.conformal("y ~ x + C(site)", d),
    "absorbed": lambda d: dc.ols("y ~ x | site", d),
    "groups": lambda d: dc.sps("y ~ x", d, groups=d.site),
    "strata": lambda d: dc.experiment("y ~ treated", d, strata="site"),
    "matched": lambda d: dc.logit("treated ~ x", d, strata="site"),
    "equal": lambda d: dc.ols("y ~ I(site == 'Oslo')", d),
    "in": lambda d: dc.ols('y ~ site %in% c("Oslo", "Lima")', d),
    "isin": lambda d: dc.ols("y ~ Q('site').isin(['Oslo'])", d),
}


def read(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize("use", FITS)
@pytest.mark.parametrize("spelling", ["OSLO", "Oslo.", "Ｏｓｌｏ", "<b>Oslo</b>&nbsp;", "**Oslo**"])
def test_a_respelt_label_is_named_wherever_it_is_used(use, spelling):
    with pytest.warns(dc.InputWarning, match="differ only in case.*'Oslo'"):
        FITS[use](read(TEXT.replace("Oslo", spelling, 2)))


@pytest.mark.parametrize("use", ["absorbed", "groups", "equal"])
def test_a_mark_for_missing_is_no_cluster(use):
    with pytest.warns(dc.InputWarning, match="missing value: '\\?'"):
        FITS[use](read(TEXT.replace("Oslo", "?", 2)))


def test_an_id_that_is_both_number_and_text():
    ids = pd.Series([*range(12)] * 3 + list(map(str, range(12))))
    with pytest.warns(dc.InputWarning, match="or type"):
        dc.sps("y ~ x", CLEAN, groups=ids)


def test_labels_that_are_mended_or_declared_raise_no_warning():
    data = read(TEXT.replace("Oslo", "OSLO", 2))
    mended = dc.ols("y ~ I(site.str.lower() == 'oslo')", data).fit().params
    np.testing.assert_allclose(mended, FITS["equal"](CLEAN).fit().params)
    declared = data.astype({"site": "category"})
    assert len(dc.sps("y ~ C(site)", declared, groups="site").exog_names) == 7


@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace("Oslo", " Oslo\u00a0", 2).replace("ü", "u\u0308", 2),
        TEXT.replace("\n", "\n,,,\n", 3),
        TEXT.replace("\n", ",\n"),
        TEXT.replace(",", ", "),
    ],
    ids=["spaces and accents", "empty rows", "empty column", "space after comma"],
)
def test_harmless_changes_give_the_same_interval(text):
    found, expected = (FITS["strata"](d).fit(m=200).conf_int() for d in (read(text), CLEAN))
    pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize(
    ("text", "formula", "message"),
    [
        ("Report,,,\n" + TEXT, "y ~ x", "skiprows="),
        (TEXT.replace("\n", "\n,,mg,\n", 1), "y ~ x", "row of units"),
        (TEXT.replace(",", ", "), "y ~ I(treated == True | x > 0)", "skipinitialspace"),
    ],
    ids=["title", "units", "text for True"],
)
def test_the_cause_is_named(text, formula, message):
    with pytest.raises(dc.InputError, match=message):
        dc.ols(formula, read(text))
