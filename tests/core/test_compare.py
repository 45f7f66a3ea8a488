"""The table of several fits, and the layout that all tables share."""

import csv
import io
import re
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st

import dfconf as dc
from dfconf._report import Summary, Table, number
from dfconf._report.wrapping import columns, wrap

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.normal(size=(90, 3)), columns=["age", "wage", "noise"]).assign(
    g=RNG.choice(list("abc"), 90), unit=np.arange(90) % 30, year=np.arange(90) // 30
)
DATA["treated"] = DATA.unit < 12
DATA["y"] = 100 + 3 * DATA.age - 0.02 * DATA.wage + DATA.noise
SHORT = dc.sps("y ~ age", DATA).fit(rng=0)
LONG = dc.sps("y ~ age + wage + C(g)", DATA).fit(rng=0)
TRIAL = dc.experiment("y ~ treated + age | year", DATA, treatment="treated", groups="unit").fit()


def rows_of(summary):
    return {row[0]: row[1:] for row in summary.tables[0].data[1:] if row[0]}


def coefficients(**options):
    labels = list(rows_of(dc.compare(SHORT, LONG, **options)))
    return labels[: labels.index("Dep. Variable")]


def mixed():
    """Anything with params and conf_int will do. Its rows differ in kind."""
    bounds = SHORT.conf_int()
    bounds.attrs["kinds"]["Intercept"] = "approximate"
    return SimpleNamespace(
        params=SHORT.params, conf_int=lambda alpha: bounds, guarantee=SHORT.guarantee
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"keep": "age"}, ["age"]),
        ({"keep": ["wage", "age"]}, ["wage", "age"]),
        ({"keep": "g"}, ["C(g)[T.b]", "C(g)[T.c]"]),
        ({"keep": "C(g)", "drop": "C(g)[T.b]"}, ["C(g)[T.c]"]),
        ({"keep": "age$"}, ["age", "wage"]),
        ({"keep": re.compile("ag")}, ["age", "wage"]),
        ({"drop": ["Intercept", "g", "age"]}, ["wage"]),
        ({"keep": ["age", "g"], "rename": {"age": "Age", "g": "G"}}, ["Age", "G[T.b]", "G[T.c]"]),
        ({"keep": "age", "rename": str.upper}, ["AGE"]),
    ],
)
def test_keep_drop_and_rename(options, expected):
    assert coefficients(**options) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "ag"}, "matches none"),
        ({"drop": "C(h"}, "matches none"),
        ({"keep": 3}, "names or patterns"),
        ({"keep": "age", "drop": "age"}, "no coefficient"),
        ({"rename": {"age": "x", "wage": "x"}}, "same label"),
        ({"rename": ["age"]}, "dict"),
        ({"digits": -1}, "digits"),
        ({"names": ["one"]}, "one name"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(dc.InputError, match=message):
        dc.compare(SHORT, LONG, **options)


def test_a_model_is_told_to_fit():
    with pytest.raises(dc.InputError, match=r"fit\(\)"):
        dc.compare(SHORT.model)


def test_renamed_coefficients_share_a_row():
    other = dc.sps("y ~ wage", DATA).fit(rng=0)
    rows = rows_of(dc.compare(SHORT, other, rename={"age": "x", "wage": "x", "y": "Y"}, digits=2))
    assert rows["x"] == [f"{SHORT.params['age']:.2f}", f"{other.params['wage']:.2f}"]
    assert rows["Dep. Variable"] == ["Y", "Y"]


def test_digits_round_the_table_but_not_the_estimates_in_csv():
    table = dc.compare(SHORT, keep="age", digits=1)
    assert table.tables[0].data[2][1] == "[{:.1f}, {:.1f}]".format(*SHORT.conf_int().loc["age"])
    assert ["age", repr(float(SHORT.params["age"]))] in csv.reader(io.StringIO(table.as_csv()))


def test_decimal_points_are_in_line():
    table = dc.compare(LONG, drop="g")
    lines = [s for s in str(table).splitlines() if s.startswith(("Intercept", "age", "wage"))]
    assert len(lines) == 3 and len({line.index(".") for line in lines}) == 1
    assert r"\phantom" in table.as_latex()
    scraped = re.findall(r"<td[^>]*>([^<]*)</td>", table.as_html())
    assert float(scraped[2]) == pytest.approx(LONG.params["age"], rel=1e-3)


def test_the_foot_has_effects_clusters_rows_and_fit():
    rows = rows_of(dc.compare(TRIAL, smf.ols("y ~ age", DATA[:50]).fit(), drop="Intercept"))
    assert rows["year effects"] == ["Yes", "No"]
    assert rows["Clusters"] == ["30", ""] and rows["No. Observations"] == ["90", "50"]
    assert rows["R²"][0] == f"{smf.ols('y ~ treated + age + C(year)', DATA).fit().rsquared:.3f}"
    assert rows["Intervals"] == ["exact", "approximate"]
    assert "age" not in rows_of(dc.compare(TRIAL, drop="Intercept"))


def test_the_level_is_the_one_attained():
    small = dc.experiment("y ~ treated", DATA[9:17]).fit()
    assert rows_of(dc.compare(small, SHORT, alpha=0.1))["Level"] == ["91.0714%", "90%"]
    assert rows_of(dc.compare(small, SHORT))["Level"] == ["96.4286%", "95%"]


@pytest.mark.parametrize("alpha", [None, 0.2])
def test_other_packages_keep_their_numbers(alpha):
    theirs = sm.OLS(DATA.y.to_numpy(), sm.add_constant(DATA.age.to_numpy())).fit(cov_type="HC3")
    by_level = SimpleNamespace(
        params=pd.Series(theirs.params, ["const", "x1"]),
        conf_int=lambda level=0.95: theirs.conf_int(1 - level),
    )
    table = dc.compare(theirs, by_level, keep="x1", alpha=alpha, digits=5)
    expected = "[{:.5f}, {:.5f}]".format(*theirs.conf_int(alpha or 0.05)[1])
    assert table.tables[0].data[2][1:] == [expected] * 2
    assert len(table.notes) == 1 and "approximate" in table.notes[0] and "HC3" in table.notes[0]


def test_effects_are_reported_however_they_were_fitted():
    own = dc.ols("y ~ age | unit", DATA).fit()
    dummies = smf.ols("y ~ age + C(unit)", DATA).fit()
    rows = rows_of(dc.compare(own, dummies, SHORT, keep="age", rename={"unit": "Firm"}))
    assert rows["Firm effects"] == ["Yes", "Yes", "No"]


def test_a_panel_of_linearmodels_names_its_effects():
    panel = pytest.importorskip("linearmodels").PanelOLS
    theirs = panel.from_formula("y ~ age + EntityEffects", DATA.set_index(["unit", "year"])).fit()
    rows = rows_of(dc.compare(theirs, TRIAL))
    assert (rows["unit effects"], rows["year effects"]) == (["Yes", "No"], ["No", "Yes"])
    assert rows["Dep. Variable"] == ["y", "y"]


@pytest.mark.filterwarnings("ignore")
def test_a_fit_of_pyfixest_keeps_its_numbers():
    theirs = pytest.importorskip("pyfixest").feols("y ~ age | year", DATA, vcov={"CRV1": "unit"})
    table = dc.compare(theirs, alpha=0.1, digits=5)
    assert table.tables[0].data[2][1] == "[{:.5f}, {:.5f}]".format(*theirs.confint(0.1).iloc[0])
    rows = rows_of(table)
    facts = ["year effects", "Clusters", "No. Observations", "Intervals"]
    assert [rows[fact][0] for fact in facts] == ["Yes", "30", "90", "approximate"]


def test_each_kind_has_one_note_and_mixed_rows_are_marked():
    table = dc.compare(TRIAL, SHORT, LONG, mixed(), drop=["g", "wage"])
    assert [note.split()[1] for note in table.notes] == ["exact", "guaranteed", "approximate"]
    assert "(2), (3), (4)" in table.notes[1] and "marked a" in table.notes[2]
    data = table.tables[0].data
    assert [data[4][4][-1], data[6][4][-1], data[6][2][-1]] == ["a", "g", "]"]
    assert rows_of(dc.compare(mixed(), keep="age"))["Intervals"] == ["guaranteed"]


def test_many_fits_continue_below():
    text = str(dc.compare([LONG] * 12))
    assert max(map(len, text.splitlines())) <= 100
    assert text.count("[{}, {}]".format(*map(number, LONG.conf_int().loc["age"]))) == 12


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles_with_booktabs_alone(tmp_path):
    table = dc.compare(TRIAL, LONG, mixed(), rename={"age": "[5%] _a_ & $b$ α CO₂ ≈"}, digits=3)
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    source = start + table.as_latex() + TRIAL.summary().as_latex() + r"\end{document}"
    (tmp_path / "t.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "t.tex"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_a_wide_float_stays_on_the_page(tmp_path):
    table = dc.compare([LONG] * 7, keep="age").as_latex(caption="50% & more", label="tab:a_b")
    assert table.count(r"\begin{tabular}") == 2 and "Estimates with" not in table
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "t.tex").write_text(start + table + r"\end{document}", encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "t.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0 and b"Overfull" not in done.stdout
    assert "tab:a_b" in (tmp_path / "t.aux").read_text(encoding="utf-8")


def test_a_label_is_a_key_and_not_code():
    with pytest.raises(dc.InputError, match="label takes"):
        dc.compare(SHORT).as_latex(label="a} b")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mother's years of school", ["mother's", "years of", "school"]),
        ("C(region)[T.north]:age", ["C(region)", "[T.north]:", "age"]),
        ("a[T.1]:b[T.1]", ["a[T.1]:", "b[T.1]"]),
        ("bs(x,df=4,degree=2)", ["bs(x,df=4,", "degree=2)"]),
        ("an unbreakable_long_word here", ["an", "unbreakable_long_word", "here"]),
        ("over 1,000,000,000.5", ["over", "1,000,000,000.5"]),
    ],
)
def test_where_labels_break(text, expected):
    assert wrap(text, 12) == expected


def test_wide_characters_take_two_columns():
    lines = Table([["年齢", number(1)], ["age", number(2)]]).as_text().splitlines()
    assert {columns(line) for line in lines} == {80}


WORD = st.integers(1, 100).map(lambda size: "w" * (size - 1) + "z")


@given(st.lists(st.lists(WORD, min_size=1, max_size=3), min_size=4, max_size=4), st.integers(1, 25))
def test_any_summary_fits_and_keeps_its_words_whole(words, count):
    label, heading, fact, note = map(" ".join, words)
    rows = [[label, *map(number, np.arange(count) + 0.125)], ["", fact, *[""] * (count - 1)]]
    text = Summary(note, [Table(rows, ["", *[heading] * count])], [note]).as_text()
    assert max(map(len, text.splitlines())) <= 100
    assert set(re.findall("[wz]+", text)) == {word for part in words for word in part}
    assert all(str(cell) in text for cell in rows[0][1:])


def test_an_interaction_has_one_row_in_any_order():
    k = np.arange(48)
    data = pd.DataFrame({"post": k % 2, "treat": k // 2 % 2, "a": k % 3, "b": k // 24})
    data["y"] = np.sin(k * k)
    fits = [dc.ols(f"y ~ {f}", data).fit() for f in ("post*treat | a^b", "treat*post | b^a")]
    for name in ("post:treat", "treat:post"):
        rows = dc.compare(*fits, keep=name, rename={name: "DiD"}).tables[0].data
        assert rows[1][0] == "DiD" and rows[1][1] == rows[1][2] != ""
        assert [row for row in rows if row[0].endswith("effects")] == [
            ["a^b effects", "Yes", "Yes"]
        ]
    assert "treat:post" not in str(dc.compare(*fits))


def test_pvalues_and_stars_are_each_fits_own():
    usual = smf.ols("y ~ age + wage", DATA).fit()
    table = dc.compare(LONG, usual, keep=["age", "wage"], show="pvalue", stars=True, digits=2)
    rows = table.tables[0].rows
    assert [cell.value for cell in rows[3][1:]] == [LONG.pvalues.wage, usual.pvalues.wage]
    assert [cell.mark for cell in (*rows[0][1:], *rows[2][1:])] == ["***", "***", "", ""]
    assert "*** p ≤ 0.01" in table.notes[-1] and "guaranteed p-values" in table.notes[0]
    assert "***," in table.as_csv() and "Level" not in rows_of(table)
    levels = LONG.pvalues.age, LONG.pvalues.age / 2
    both = dc.compare(LONG, keep="age", show="both", stars=levels).tables[0].rows
    assert (both[0][1].mark, both[1][1].text[0], both[2][1].text[0]) == ("*", "[", "(")


def test_the_foot_names_the_estimator_and_the_instruments():
    data = DATA.assign(z=DATA.age + DATA.wage, w=1 + DATA.year)
    iv = dc.iv("y ~ [age ~ z]", data).fit(m=100)
    others = dc.rlm("y ~ age", data).fit(m=40), dc.ols("y ~ age", data, weights="w").fit(m=40)
    rows = rows_of(
        dc.compare(SHORT, iv, *others, smf.ols("y ~ age", data).fit(), rename={"z": "Z"})
    )
    assert rows["Estimator"] == ["OLS", "2SLS", "Huber", "WLS", "OLS"]
    assert rows["Instruments"] == ["", "Z", "", "", ""]
    assert rows["First-stage F"][1] == f"{iv.first_stage.robust_f.iloc[0]:.1f}"


def test_extra_rows_are_added_replaced_and_dropped():
    extra = {
        "Controls": [False, True],
        "Mean": {"(2)": 1.234},
        "Estimator": ["a", "b"],
        "Seed": None,
    }
    rows = rows_of(dc.compare(SHORT, LONG, extra=extra, digits=1))
    assert (rows["Controls"], rows["Mean"]) == (["No", "Yes"], ["", "1.2"])
    assert rows["Estimator"] == ["a", "b"] and "Seed" not in rows


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"show": "se"}, "show"),
        ({"stars": [5, 1]}, "stars must be"),
        ({"extra": {"Controls": "no"}}, "each of the 2 fits"),
        ({"extra": {"Controls": {"(3)": 1}}}, "the fits are"),
        ({"extra": {"Sead": None}}, "not among"),
    ],
)
def test_bad_journal_options_are_named(options, message):
    with pytest.raises(dc.InputError, match=message):
        dc.compare(SHORT, LONG, **options)
