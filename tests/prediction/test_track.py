"""Streams: the definition, the long-run bound, and what an interval may depend on."""

import math
import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingRegressor

import dfconf as dc

METHODS = pytest.mark.parametrize("method", ["aci", "quantile"])


def sample(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    return pd.DataFrame({"x": x, "y": x + rng.normal(size=n), "g": rng.choice(["a", "b"], n)})


def fit(n=200, **options):
    return dc.conformal("y ~ x", sample(n), **{"method": "split"} | options).fit(rng=0)


@METHODS
@given(st.integers(0, 999), st.integers(4, 40), st.sampled_from([1, 10, 60]))
def test_it_follows_the_definition(method, seed, window, hundredths):
    res, stream = fit(40), sample(150, seed).round(seed % 3)
    stream.loc[50:90, "y"] *= 4
    stream.loc[100:, "y"] = res.predict(stream)[100:]
    alpha, step = Fraction(1, 5), Fraction(hundredths, 100)
    track = res.track(stream, 0.2, method=method, step=float(step), window=window)
    scores, level, moved = list(res.scores), alpha, 0

    def quantile(at):
        recent = sorted(scores[-window:])
        rank = math.ceil((1 - at) * (len(recent) + 1))
        return np.inf if rank > len(recent) else -np.inf if rank < 1 else recent[rank - 1]

    start, rows = quantile(alpha), track.frame.itertuples()
    for center, y, row in zip(res.predict(stream), stream.y, rows, strict=True):
        radius = quantile(level) if method == "aci" else start + float(moved)
        ends = (center - radius, center + radius) if radius >= 0 else (np.inf, -np.inf)
        assert (row.lower, row.upper) == pytest.approx(ends, abs=1e-10)
        miss = abs(y - center) > radius + 1e-12
        assert row.covered != miss
        level, moved = level + step * (alpha - miss), moved + step * (miss - alpha)
        scores.append(abs(y - center))


@METHODS
@pytest.mark.parametrize("case", ["walk", "jump", "growing", "constant", "cauchy"])
def test_the_bound_holds_where_the_fixed_interval_fails(method, case):
    res, stream = fit(), sample(4000, 1)
    noise, t = stream.y - stream.x, np.arange(4000)
    stream["y"] = (
        res.predict(stream)
        + {
            "walk": noise.cumsum(),
            "jump": noise * np.where(t < 1000, 1, 10),
            "growing": 0.05 * t,
            "constant": 0,
            "cauchy": np.random.default_rng(1).standard_cauchy(4000),
        }[case]
    )
    fixed, track = res.predict_interval(stream), res.track(stream, method=method)
    assert abs(stream.y.between(fixed.lower, fixed.upper).mean() - 0.9) > 0.09
    assert track.coverage == pytest.approx(stream.y.between(track.lower, track.upper).mean())
    least, most = track.coverage_bounds
    assert track.guarantee.level <= least <= track.coverage <= most
    assert abs(track.coverage - 0.9) <= track.bound
    if method == "aci":
        steps = t + 1
        assert (abs(track.covered.cumsum() / steps - 0.9) <= 0.92 / (0.02 * steps)).all()
        assert track.bound == pytest.approx(0.92 / 80) and least == pytest.approx(0.9 - 0.12 / 80)
    else:
        assert (track.lower > -np.inf).all()


@pytest.mark.filterwarnings("ignore:The (interval|set) of")
@pytest.mark.parametrize("wants_misses", [True, False])
def test_the_bound_holds_against_one_who_sees_each_interval_first(wants_misses):
    res = fit()
    track, center = res.track(sample(0), step=0.2), res.predict({"x": 0.0}).item()
    for _ in range(150):
        upper = track.predict_interval({"x": 0.0}).upper.item()
        y = upper + 1 if wants_misses and np.isfinite(upper) else center
        track = track.update({"x": 0.0, "y": y})
        least, most = track.coverage_bounds
        assert least <= track.coverage <= most
    assert abs(track.coverage - 0.9) < 0.04 and track.frame.index.equals(pd.RangeIndex(150))
    assert ("whole line" if wants_misses else "empty") in track.frame.attrs["note"]


@METHODS
@given(st.integers(1, 299))
def test_no_interval_changes_when_its_response_or_later_rows_do(method, cut):
    res, stream = fit(score="normalized"), sample(300, 1)
    changed = stream.copy()
    changed.loc[cut:, "y"] = 1e6
    changed.loc[cut + 1 :, "x"] *= 50
    before, after = (
        res.track(rows, method=method)[["lower", "upper"]] for rows in (stream, changed)
    )
    assert before.loc[:cut].equals(after.loc[:cut])


@METHODS
@pytest.mark.parametrize("options", [{}, {"strata": "g"}, {"method": "full"}])
def test_it_is_saved_and_continued(method, options, tmp_path):
    res, stream = fit(**options), sample(900, 1).set_axis(pd.date_range("2020", periods=900))
    whole, first = (res.track(rows, method=method) for rows in (stream, stream[:333]))
    first.update(stream[333:400]).save(tmp_path / "track")
    again = dc.load(tmp_path / "track").update(stream[400:])
    pd.testing.assert_frame_equal(again.history, whole.history, check_freq=False, rtol=1e-12)
    assert len(first) == 333 and str(again.summary()) == str(whole.summary())
    row = stream[333:334]
    ends = first.predict_interval(row)
    np.testing.assert_allclose(ends, whole.frame.iloc[333:334, :2])
    np.testing.assert_allclose(first.contour(row).cut(0.1), ends)
    assert ends.attrs["guarantee"].startswith("approximate")


def test_each_stratum_is_tracked_by_itself():
    res, stream = fit(strata="g"), sample(1000, 1)
    stream.loc[stream.g == "b", "y"] *= 20
    own = stream[stream.g == "a"]
    pd.testing.assert_frame_equal(res.track(stream).frame.loc[own.index], res.track(own).frame)


def test_it_starts_from_the_fit_and_a_gap_changes_nothing():
    res, stream = fit(), sample(100, 1)
    gaps = stream.copy()
    gaps.loc[10, "y"] = gaps.loc[20, "x"] = np.nan
    track = res.track(gaps)
    assert track.lower[0] == res.predict_interval(stream).lower[0]
    assert np.isfinite(track.lower[10]) and np.isnan(track.lower[20]) and track.n_dropped == 2
    assert list(track.covered.index[track.covered.isna()]) == [10, 20]
    np.testing.assert_allclose(track.lower.drop([10, 20]), res.track(stream.drop([10, 20])).lower)


def test_it_takes_arrays_and_raw_columns():
    data, stream = sample(200), sample(500, 1)
    arrays = dc.Conformal(data.y, data.x).fit().track((stream.y.to_numpy(), stream.x.to_numpy()))
    estimator = HistGradientBoostingRegressor(max_iter=10)
    model = dc.conformal("y ~ x + g", data, method="split", estimator=estimator, encode=False)
    raw = model.fit(rng=0).track(stream.assign(x=stream.x.mask(stream.x > 2)))
    assert arrays.nobs == raw.nobs == 500 and min(arrays.coverage, raw.coverage) >= 0.888


def test_a_stream_out_of_order_is_noticed():
    res, days = fit(), pd.date_range("2020", periods=50)
    for stream in (sample(50).set_axis(days), sample(50).assign(day=days)):
        with pytest.raises(dc.InputError, match="not sorted in time"):
            res.track(stream[::-1])
    with pytest.warns(dc.InputWarning, match="only the rows that are new"):
        res.track(stream := sample(50).set_axis(days)).update(stream)


def test_the_plots_show_the_rows_and_the_running_coverage(ax):
    track = fit().track(sample(300, 1))
    lines = {line.get_label(): line for line in track.plot_coverage(ax=ax).lines}
    assert lines["running coverage"].get_ydata()[-1] == pytest.approx(track.coverage)
    ax.clear()
    assert len(track.plot(ax=ax).collections[1].get_offsets()) == (~track.covered).sum()


def test_a_trend_points_to_track():
    data = sample(200).assign(y=lambda d: d.y.cumsum())
    assert "track" in dc.conformal("y ~ x", data).fit().doubts[0].remedy


@pytest.mark.parametrize(
    ("stream", "options", "message"),
    [
        (None, {}, "later rows"),
        ({"x": [1.0]}, {}, "lacks the column"),
        (sample(5), {"step": 0}, "step must be"),
        (sample(5), {"window": 3}, "window must be between 9"),
        (sample(5), {"method": "pid"}, "method must be"),
    ],
)
def test_bad_requests(stream, options, message):
    with pytest.raises(dc.InputError, match=message):
        fit().track(stream, **options)


@pytest.mark.parametrize(
    "written",
    [lambda d: d, lambda d: d.to_period("D"), lambda d: d.strftime("%d/%m/%Y"), lambda d: d.date],
)
def test_a_stream_out_of_order_is_refused(written):
    days = pd.date_range("2020", periods=50)
    res, stream = fit(), sample(50).assign(when=written(days))
    res.track(stream)
    for rows in (stream[::-1], stream.sample(frac=1, random_state=0)):
        for form in (rows, rows.to_dict("list"), rows.set_index("when")):
            with pytest.raises(dc.InputError, match="not sorted in time"):
                res.track(form)
        assert len(res.track(rows, check_time=False)) == 50


def test_each_stratum_has_its_own_order():
    data = sample(100).assign(part=np.repeat(["a", "b"], 50))
    res = dc.conformal("y ~ x", data, strata="part").fit()
    stream = data.assign(when=np.tile(pd.date_range("2020", periods=50), 2))
    assert len(res.track(stream)) == 100


def test_a_fit_on_a_lag_is_tracked_without_a_warning():
    y = sm.datasets.sunspots.load_pandas().data.SUNACTIVITY
    data = pd.DataFrame({"y": y, "last": y.shift(), "before": y.shift(2)})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        res = dc.conformal("y ~ last + before", data[:100]).fit()
        assert res.guarantee.kind == "approximate"
        # One lag is too few, so the residuals follow each other. Tracking does not mind.
        res = dc.conformal("y ~ last", data[:100]).fit()
        assert res.track(data[100:]).guarantee.holds
    with pytest.warns(dc.DoubtWarning, match="autocorrelated"):
        res.predict_interval(data[100:101])
