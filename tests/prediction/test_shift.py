"""Covariate shift: the definition, the coverage, and an estimated ratio."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge

import dfconf as dc

pytestmark = pytest.mark.filterwarnings("ignore:The interval (of|is)")


def sample(n, seed=0, mean=0.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(mean, size=n)
    y = x + np.exp(0.8 * x) * rng.normal(size=n)
    return pd.DataFrame({"x": x, "y": y, "g": rng.choice(["a", "b"], n)})


def tilt(frame):
    return np.exp(frame.x)


def fit(ratio=tilt, data=None, formula="y ~ x", **options):
    data = sample(300) if data is None else data
    options = {"method": "split", "likelihood_ratio": ratio} | options
    return dc.conformal(formula, data, **options).fit(rng=0)


@given(st.integers(8, 120), st.sampled_from([0.44, 0.2, 0.1, 1 / 3]), st.floats(1e-200, 1e200))
def test_equal_weights_give_the_unweighted_answers_exactly(n, alpha, constant):
    data, new = sample(n, n).round(1), sample(5, 1).round(1)
    weighted, plain = fit(lambda frame: constant, data), fit(None, data)
    assert weighted.predict_interval(new, alpha).equals(plain.predict_interval(new, alpha))
    assert weighted.pvalue(new).equals(plain.pvalue(new))
    assert weighted.effective_size == plain.effective_size


@given(st.integers(0, 1000), st.sampled_from([Fraction(1, 4), Fraction(1, 10)]))
def test_the_interval_and_the_contour_follow_the_definition(seed, alpha):
    def ratio(frame):
        return 2 ** np.floor(frame.x).clip(0, 3) * (frame.x > -1)

    data, new = sample(60, seed).round(1), sample(6, seed + 1, 1.0)
    res = fit(ratio, data, strata="g" if seed % 2 else None)
    frame, pvalues = res.predict_interval(new, float(alpha)), res.pvalue(new)
    for t, own in ratio(new).items():
        held = data.loc[res.scores.index]
        held = held[held.g == new.g[t]] if seed % 2 else held
        scores, weights, center = res.scores[held.index], ratio(held), res.predict(new)[t]
        total = Fraction(weights.sum() + own)
        enough = [s for s in scores if Fraction(weights[scores <= s].sum()) >= (1 - alpha) * total]
        assert frame.upper[t] - center == pytest.approx(min(enough, default=np.inf))
        mass = own + weights[scores >= abs(new.y[t] - center)].sum()
        assert pvalues[t] == pytest.approx(mass / total)
        assert np.ravel(res.contour(new.loc[[t]]).cut(float(alpha))) == pytest.approx(
            frame.loc[t].to_numpy()
        )


def test_it_covers_under_a_shift_that_breaks_the_plain_interval(assert_coverage):
    hits = {tilt: [], None: []}
    for seed in range(200):
        data, new = sample(200, seed), sample(1, seed + 10_000, 1.0)
        for ratio, found in hits.items():
            found.append(fit(ratio, data).pvalue(new).item() > 0.1)
    assert_coverage(hits[tilt], 0.9, exact=False)
    assert np.mean(hits[None]) < 0.8 and np.mean(hits[tilt]) < 0.96


@pytest.mark.parametrize("estimator", [None, RandomForestClassifier(10, min_samples_leaf=40)])
def test_an_estimated_ratio_covers_is_approximate_and_is_saved(estimator, tmp_path):
    data, new = sample(3000), sample(3000, 1, 1.0)
    ratio = dc.estimate_likelihood_ratio("y ~ x", data, new[["x"]], estimator=estimator)
    res = fit(ratio, data)
    frame = res.predict_interval(new)
    assert 0.87 < new.y.between(frame.lower, frame.upper).mean() < 0.94
    assert frame.attrs["guarantee"].startswith("approximate") and "estimated" in str(res.summary())
    assert fit(lambda rows: ratio(rows).clip(upper=9), data).guarantee.kind == "approximate"
    assert "Area under ROC" in str(ratio.summary())
    res.save(tmp_path / "fit")
    pd.testing.assert_frame_equal(dc.load(tmp_path / "fit").predict_interval(new), frame)


def test_the_estimate_is_the_true_ratio_in_any_unit():
    old, new = (sample(n, n, mean) for n, mean in ((20_000, 0), (5000, 1)))
    old, new, grid = (1e9 + 1e3 * d[["x"]] for d in (old, new, pd.DataFrame({"x": [-1, 0, 2]})))
    found = dc.estimate_likelihood_ratio("~ x", old, new)(grid)
    np.testing.assert_allclose(found, np.exp(np.array([-1, 0, 2]) - 0.5), rtol=0.1)


def test_a_classifier_that_remembers_its_rows_finds_no_shift_where_there_is_none():
    old, new = sample(500), sample(500, 1)
    forest = RandomForestClassifier(10)
    ratio = dc.estimate_likelihood_ratio("~ x + y", old, new, estimator=forest)
    assert 0.5 < ratio(new).median() / ratio(old).median() < 2


def test_the_ratio_may_read_a_column_outside_the_model_and_gets_no_other():
    seen = set()

    def ratio(frame):
        values = np.where(frame["g"] == "a", 3.0, 1.0)
        seen.add(tuple(frame.columns))
        return values

    data = sample(300).assign(other=1.0)
    for options in ({}, {"estimator": Ridge(), "encode": False}):
        res = fit(ratio, data, **options).calibrate(sample(100, 2))
        assert np.isfinite(res.predict_interval(data.iloc[:, ::-1])).all().all()
        with pytest.raises(dc.InputError, match="'g', which likelihood_ratio reads"):
            res.predict_interval({"x": 0})
    assert seen == {("x", "g")}


def test_a_heavy_row_gets_the_whole_line_and_the_reason(ax):
    res = fit()
    with pytest.warns(dc.InputWarning, match="1 row.*likelihood ratio is so large"):
        frame = res.predict_interval({"x": [0, 6, np.nan]})
    assert np.isfinite(frame.upper[0]) and frame.upper[1] == np.inf and np.isnan(frame.upper[2])
    weights = tilt(sample(300))[res.scores.index]
    assert res.effective_size == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    assert "Effective rows" in str(res.summary()) and res.guarantee.kind == "guaranteed"
    assert res.plot_contours(ax=ax).collections


def test_a_saved_fit_needs_the_same_function(tmp_path):
    res, new = fit(lambda frame: np.exp(frame.x)), sample(9, 1)
    res.save(path := tmp_path / "fit")
    with pytest.raises(dc.InputError, match="Pass it again"):
        dc.load(path)
    with pytest.raises(dc.InputError, match="does not repeat"):
        dc.load(path, eval_env={"likelihood_ratio": lambda frame: np.exp(-frame.x)})
    again = dc.load(path, eval_env={"likelihood_ratio": lambda frame: np.exp(frame.x)})
    assert again.predict_interval(new).equals(res.predict_interval(new))


def test_memory_does_not_grow_with_calibration_rows_times_new_rows():
    data = sample(40_000).assign(k=lambda d: (d.y > 0) * 1)
    res, classes = fit(data=data), dc.conformal_classes("k ~ x", data).fit()
    tracemalloc.start()
    res.predict_interval(data), res.track(data), classes.contours(data), classes.predict_set(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(lambda d: d.x), "not negative"),
        (lambda: fit(lambda d: d.x * np.nan), "finite"),
        (lambda: fit(lambda d: np.where(d.x > 9, np.inf, 1)).predict_interval({"x": 10}), "inf"),
        (lambda: fit(lambda d: 0 * d.x**2), "zero in every row"),
        (lambda: fit(lambda d: np.ones(3)), "one number for each"),
        (lambda: fit(lambda d: tilt(d) / tilt(d).mean()), "that row alone"),
        (lambda: fit(lambda d: np.exp(d.y)), "reads the response"),
        (lambda: fit(lambda d: d["z"]), "KeyError"),
        (lambda: fit(np.ones(300)), "must be a function"),
        (lambda: fit(method="full"), 'only used with method="split"'),
        (lambda: dc.estimate_likelihood_ratio("~ x", sample(9), {"z": [1]}), "lacks"),
        (lambda: dc.estimate_likelihood_ratio("~ x", sample(9), sample(2)), "9 and 2"),
    ],
)
def test_bad_requests(call, message):
    with pytest.raises(dc.InputError, match=message):
        call()
