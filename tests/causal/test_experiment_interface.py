"""Designs as users declare them, and what the results say."""

import numpy as np
import pandas as pd
import pytest

import dfconf as dc

UNIT, YEAR = np.divmod(np.arange(150), 6)
PANEL = pd.DataFrame(
    {"unit": [f"u{u}" for u in UNIT], "year": 2000 + YEAR, "region": UNIT % 2}
).assign(ever=1 * (UNIT == 3), post=1 * (YEAR >= 3), d=1 * ((UNIT == 3) & (YEAR >= 3)))
PANEL[["x", "y"]] = np.random.default_rng(0).normal(size=(150, 2))
ROWS = PANEL[:12].assign(d=[0, 1] * 6, arm=list("abc") * 4, block=np.arange(12) // 6)
PATHS = {"treatment": "d", "groups": "unit", "time": "year"}


def text_of(res, *alpha):
    return " ".join(str(res.summary(*alpha)).split())


def panel_fit(data=PANEL, formula="y ~ d | unit + year"):
    return dc.experiment(formula, data, **PATHS).fit()


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("y ~ d", PANEL, {"groups": "unit"}, "varies within 'u3'.*time="),
        ("y ~ d", PANEL, {"groups": "region", "time": "year"}, "in a single period"),
        ("y ~ d", PANEL, {"time": "year"}, "time needs groups"),
        ("y ~ d", PANEL, {**PATHS, "strata": "post"}, "one stratum"),
        ("y ~ ever", PANEL, {"strata": "unit"}, "no other assignment"),
        ("y ~ ever | unit", PANEL, {"groups": "unit"}, "explain ever completely"),
        ("y ~ d + ever + post", PANEL, PATHS, "ever follows from which units"),
        ("y ~ d | ever + year", PANEL, PATHS, "ever follows from which units"),
        (
            "y ~ ever * post",
            PANEL,
            {**PATHS, "treatment": "ever:post"},
            "Name the one that was assigned",
        ),
        ("y ~ C(ever):C(post) | unit", PANEL, {"groups": "unit"}, "all its conditions hold"),
        ("y ~ d + x", ROWS, {}, "Name the column"),
        ("y ~ x", ROWS, {"treatment": "d"}, "not in the formula"),
        ("y ~ d * C(x)", ROWS, {"treatment": "d"}, "Each subgroup needs"),
        ("y ~ x * post", PANEL, {"treatment": "x"}, "a few arms"),
        ("y ~ d", ROWS.assign(d=1), {}, "same for all units"),
    ],
)
def test_a_design_that_cannot_be_used_is_explained(formula, data, options, message):
    with pytest.raises(dc.InputError, match=message):
        dc.experiment(formula, data, **options).fit()


@pytest.mark.parametrize(
    ("term", "column"),
    [("d", ROWS.d == 1), ("C(d)", ROWS.d + 1), ("d", np.where(ROWS.d, "treated", "control"))],
)
def test_arms_may_be_written_in_any_way(term, column):
    res = dc.experiment(f"y ~ x + {term}", ROWS.assign(d=column), treatment="d").fit()
    expected = dc.experiment("y ~ d + x", ROWS, treatment="d").fit().conf_int()
    assert res.conf_int().to_numpy() == pytest.approx(expected.to_numpy())


def test_arrays_dummies_and_a_product_give_the_same():
    expected = pytest.approx(panel_fit().conf_int().to_numpy())
    assert panel_fit(formula="y ~ d + unit + C(year)").conf_int().to_numpy() == expected
    assert panel_fit(formula="y ~ d + ever + post | unit + year").conf_int().to_numpy() == expected
    product = dc.experiment("y ~ ever:post | unit + year", PANEL, groups="unit", time="year")
    assert product.fit().conf_int().to_numpy() == expected
    exog = pd.get_dummies(PANEL[["d", "unit", "year"]], columns=["unit", "year"], dtype=float)
    model = dc.Experiment(PANEL.y, exog, treatment="d", groups=PANEL.unit, time=PANEL.year)
    assert model.fit().conf_int().to_numpy() == expected


def test_a_level_out_of_reach_names_the_one_within(tmp_path):
    model = dc.experiment("y ~ d", ROWS[:6])
    with pytest.warns(dc.InputWarning, match="90%: pass alpha=2/20"):
        res = model.fit()
    res.save(tmp_path / "fit")
    for same in (res, dc.load(tmp_path / "fit")):
        assert same.conf_int().to_numpy().tolist() == [[-np.inf, np.inf]]
        assert same.highest_level == 0.9 and "alpha=2/20" in text_of(same)
    assert np.isfinite(res.conf_int(2 / 20)).all(axis=None) and model.fit(alpha=0.15).level == 0.9
    with pytest.warns(dc.InputWarning, match="alpha=1/25"):
        assert np.isinf(panel_fit().conf_int(0.01)).all(axis=None)


def test_periods_with_unequal_chances_must_be_in_the_formula():
    with pytest.warns(dc.InputWarning, match="estimate is biased"):
        panel_fit(PANEL.assign(d=PANEL.post * (UNIT < 12)), "y ~ d | unit")


def test_only_the_treatment_has_effects():
    res = dc.experiment("y ~ d * region + x", PANEL.assign(d=YEAR % 2), treatment="d").fit(m=100)
    for name in ("x", "region"):
        with pytest.raises(dc.InputError, match="not the treatment"):
            res.slopes(name)
    assert "Average, 1 - 0" in text_of(res) and "'d:region' are approximate" in text_of(res)


def test_gaps_in_a_panel_are_filled_and_reported():
    gaps = PANEL.drop([5, 22, 40])
    res = panel_fit(gaps)
    assert res.m == 25 and "3 unit(s) have no row" in text_of(res)
    assert "as completed" in res.guarantee.assumes
    assert res.model.layout.assignments.paths.tolist() == [[0] * 6, [0, 0, 0, 1, 1, 1]]
    with pytest.raises(dc.InputError, match="order is unknown"):
        panel_fit(gaps.assign(year="Y" + gaps.year.astype(str)))


def test_assignments_that_differ_only_in_what_is_absorbed_tie():
    # Units that are always treated look like those that never are, so there are only 25 cases.
    res = panel_fit(PANEL.assign(d=np.where(UNIT > 12, 1, PANEL.d)))
    assert not res.enumerated and res.guarantee.kind == "guaranteed"
    assert res.highest_level == pytest.approx(24 / 25, abs=0.01)


def test_ties_lower_the_claim_to_guaranteed():
    assert dc.experiment("y ~ d", ROWS).fit().guarantee.kind == "exact"
    assert dc.experiment("y ~ d", ROWS.round()).fit().guarantee.kind == "guaranteed"
    res = dc.experiment("y ~ d", ROWS.assign(y=7.1)).fit()
    assert res.pvalues["d"] == 1 and res.conf_int().to_numpy().tolist() == [[0, 0]]


def test_the_summary_describes_the_design():
    res = panel_fit()
    assert (res.fixed_effects, res.n_clusters) == ({"unit": 25, "year": 6}, 25)
    for part in ("25 groups, 1 treated", "96%", "far too short", "not a constant effect"):
        assert part in text_of(res)


def test_too_much_work_is_refused():
    data = {"d": np.arange(30_000) % 2, "y": np.arange(30_000.0)}
    with pytest.raises(dc.InputError, match="Lower m"):
        dc.experiment("y ~ d", data).fit(m=10**6)


def test_the_plot_names_each_placebo(ax):
    res = panel_fit()
    res.plot_assignments(ax=ax)
    names = {
        y: label.get_text() for y, label in zip(ax.get_yticks(), ax.get_yticklabels(), strict=True)
    }
    drawn = {names[y]: x for line in ax.lines[:2] for x, y in line.get_xydata()}
    placebo = panel_fit(PANEL.assign(d=PANEL.post * (PANEL.unit == "u17")))
    assert [drawn["u3"], drawn["u17"]] == pytest.approx([res.params["d"], placebo.params["d"]])
    assert len(ax.lines[1].get_xdata()) / 25 == res.pvalues["d"] and "exact" in ax.get_title()


@pytest.mark.parametrize("effect", [0, 0.5])
def test_the_dark_bars_are_the_pvalue(effect, ax):
    res = dc.experiment("y ~ d + x", ROWS, treatment="d").fit()
    light, dark = (sum(bars.datavalues) for bars in res.plot_assignments(effect, ax=ax).containers)
    assert light + dark == 924 and dark / 924 == res.test({"d": effect}).pvalue
