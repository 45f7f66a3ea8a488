"""ENNreg as a user meets it: accuracy, coverage, awkward data, reports and files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dfconf as dc
from dfconf.evidential.ennreg import training

FIXTURE = Path(__file__).parents[1] / "data" / "evidential-format-1.dfconf"


def simulate(n, seed):
    rng = np.random.default_rng(seed)
    left = rng.random(n) < 0.5
    x = np.where(left, rng.uniform(-3, -1, n), rng.uniform(1, 4, n))
    truth = x + np.sin(3 * x)
    y = truth + rng.normal(size=n) * np.sqrt(np.where(left, 0.01, 0.3))
    return pd.DataFrame({"x": x, "y": y, "truth": truth})


def covers(res, data, **options):
    bounds = res.predict_interval(data, **options)
    return (bounds.lower <= data.y) & (data.y <= bounds.upper)


@pytest.fixture(scope="module")
def res():
    return dc.ennreg("y ~ x", simulate(400, 0)).fit(rng=0)


@pytest.fixture
def short_search(monkeypatch):
    """For tests of plumbing, which need every stage but no accuracy."""
    monkeypatch.setattr(training, "_SHRINKAGES", (10.0, 1.0))
    monkeypatch.setattr(training, "_GAMMAS", (1.5,))


def test_accuracy_and_belief_coverage_on_the_simulation(res):
    test = simulate(5000, 1)
    error, floor = (np.sqrt(np.mean((test.y - f) ** 2)) for f in (res.predict(test), test.truth))
    assert error < 1.05 * floor
    assert 0.86 <= covers(res, test).mean() < 0.96
    assert res.converged


def test_it_finds_the_inputs_that_bend_the_response():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (1200, 6))
    y = np.sin(3 * x[:, 0]) * x[:, 1] + 0.1 * rng.normal(size=1200)
    fit = dc.ENNreg(y[:200], x[:200]).fit(rng=0)
    assert set(fit.relevance.nlargest(2).index) == {"x1", "x2"}
    assert np.std(fit.predict(x[200:]) - y[200:]) < 0.15
    assert fit.calibrate((y[200:], x[200:])).n_calibration == 1000


def test_noise_is_told_from_ignorance(res):
    quiet, gap, noisy, outside, far = res.predict_grfn({"x": [-2, 0, 2.5, 6, 1e300]})
    assert noisy.sigma > 3 * quiet.sigma
    assert max(gap.h, outside.h) < min(quiet.h, noisy.h) / 10
    assert np.isfinite([far.mu, far.sigma]).all() and far.h == 0
    for fit in (res, res.calibrate(simulate(50, 2))):
        bounds = fit.predict_interval({"x": [1e3]})
        assert bounds.to_numpy().tolist() == [[-np.inf, np.inf]]
        assert "far from" in bounds.attrs["note"]


def test_intervals_are_those_of_the_grfn(res):
    new = pd.DataFrame({"x": [-2, np.nan, 3]}, index=list("abc"))
    bounds = res.predict_interval(new, alpha=0.2)
    expected = np.transpose(res.predict_grfn(new).belief_interval(0.8))
    np.testing.assert_allclose(bounds, expected)
    assert bounds.lower.isna().to_dict() == {"a": False, "b": True, "c": False}
    assert bounds.attrs["guarantee"].startswith("approximate:")


def test_calibration_covers_at_its_level_when_the_model_is_wrong(res, assert_coverage):
    pool = simulate(20 * 400, 3)
    pool["y"] += np.random.default_rng(4).standard_cauchy(len(pool))
    blocks = (pool[start : start + 20] for start in range(0, len(pool), 20))
    hits = [covers(res.calibrate(b[:19]), b[19:], alpha=0.2).item() for b in blocks]
    assert_coverage(hits, 0.8, exact=True)
    assert covers(res, pool, alpha=0.2).mean() < 0.5


def test_calibrated_intervals_adapt_and_use_the_right_rank(res):
    held = simulate(24, 5)
    calibrated = res.calibrate(held)
    bounds = calibrated.predict_interval(held, alpha=0.44)
    assert (
        (held.y - res.predict(held)).abs() < (bounds.upper - bounds.lower) / 2 + 1e-12
    ).sum() == 14
    assert bounds.attrs["guarantee"].startswith("guaranteed:")
    quiet, noisy = np.diff(calibrated.predict_interval({"x": [-2, 2.5]})).ravel()
    assert noisy > 3 * quiet
    assert res.n_calibration == 0
    with pytest.warns(dc.DfconfWarning, match="at least 99"):
        assert np.isinf(calibrated.predict_interval(held, alpha=0.01)).all(axis=None)
    with pytest.warns(dc.DfconfWarning, match="has not seen"):
        res.calibrate(simulate(400, 0))


def test_units_and_threads_do_not_matter(short_search, monkeypatch):
    monkeypatch.setattr(training, "_THREAD_ROWS", 0)
    monkeypatch.setattr(training, "_SEARCH_ROWS", 40)
    data = simulate(60, 0)
    first = dc.ennreg("y ~ x", data).fit(rng=7, workers=1)
    again = dc.ennreg("y ~ x", data).fit(rng=first.seed, workers=3)
    assert again.predict_interval().equals(first.predict_interval())
    scaled = dc.ENNreg(1e-170 * data.y, 1e170 * (data.x + 50)).fit(rng=7)
    np.testing.assert_allclose(1e170 * scaled.predict_interval(), first.predict_interval(), 1e-9)


def test_given_penalties_are_kept_and_act(short_search):
    def fit(xi, rho):
        return dc.ennreg("y ~ x", simulate(60, 0), xi=xi, rho=rho, prototypes=5).fit(rng=0)

    def vagueness(results):
        g = results.predict_grfn()
        return np.median(1 / (g.h * g.sigma**2))

    plain, vague, smooth = fit(0, 0), fit(1, 0), fit(0, 10)
    assert (vague.xi, vague.rho, smooth.rho, plain.prototypes) == (1, 0, 10, 5)
    assert vagueness(vague) > 3 * vagueness(plain)
    assert smooth._trained.network.gamma.mean() < plain._trained.network.gamma.mean() / 2


T = np.arange(20.0)
AWKWARD = {
    "constant column": (np.sin(T), np.column_stack([T, np.full(20, 0.1)])),
    "no varying column": (np.sin(T), np.ones(20)),
    "constant response": (np.full(20, 3.0), T),
    "no noise": (2 * T, T),
    "three distinct rows": (T % 3, T % 3),
    "five rows": (np.sin(T[:5]), T[:5]),
    "more columns than rows": (np.sin(T), np.cos(np.outer(T, np.arange(30)))),
    "outliers": (np.append(T, 1e9), np.append(-1e9, T)),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_gives_numbers(case, short_search):
    fit = dc.ENNreg(*AWKWARD[case]).fit(rng=0)
    assert np.isfinite(fit.predict()).all()
    assert not fit.predict_interval().isna().any(axis=None)
    assert "nan" not in str(fit.summary())
    assert fit.prototypes <= 4


def test_copies_of_a_row_share_a_fold():
    x = np.tile(T, 3)
    assert (training._folds(x[:, None], x).reshape(3, 20) == np.arange(20) % 5).all()


def test_running_out_of_steps_is_reported(short_search, monkeypatch):
    monkeypatch.setattr(training, "_SEARCH_ROWS", 20)
    with pytest.warns(dc.DfconfWarning, match="maxiter=1 "):
        fit = dc.ennreg("y ~ x", simulate(40, 0)).fit(rng=0, maxiter=1)
    assert not fit.converged


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda r: dc.ENNreg(T[:4], T[:4]), "at least 5 rows"),
        (lambda r: dc.ENNreg(T, T, prototypes=1001), "prototypes must be between"),
        (lambda r: dc.ENNreg(T, T, xi=-1), "xi must be at least 0"),
        (lambda r: dc.ENNreg(T, np.ones((20, 1001))), "limit of 1,000"),
        (lambda r: dc.ENNreg(T, np.ones((20, 51)), prototypes=1000), "limit of 50,000"),
        (lambda r: dc.ENNreg(np.arange(10**6 + 1), np.ones(10**6 + 1)), "limit of 1,000,000"),
        (lambda r: dc.ENNreg(np.arange(10**4), np.ones((10**4, 501))), "limit of 5,000,000"),
        (lambda r: r.predict_interval(kind="calibrated"), "calibrate"),
        (lambda r: r.calibrate(None), "held-out rows"),
        (lambda r: r.calibrate({"x": [1.0], "y": [np.nan]}), "no complete row"),
        (lambda r: r.plot_comparison(3), "dfconf.conformal"),
        (lambda r: r.plot_contour({"x": [1, 2]}), "one row"),
    ],
)
def test_bad_input(res, call, cause):
    with pytest.raises(dc.InputError, match=cause):
        call(res)


def test_summary_says_what_is_guaranteed(res):
    plain, calibrated = (r.summary() for r in (res, res.calibrate(simulate(50, 2))))
    assert "no coverage guarantee" in plain.notes[0]
    assert "(guaranteed)" not in str(plain) and "(guaranteed)" in str(calibrated)
    assert calibrated.as_html() and calibrated.as_latex() and calibrated.as_csv()


def test_plots(res, ax):
    conformal = dc.conformal("y ~ x", simulate(400, 0)).fit()
    calibrated = res.calibrate(simulate(200, 2))
    res.plot_intervals(ax=ax)
    res.plot_calibration(ax=ax)
    calibrated.plot_calibration(simulate(100, 3), ax=ax)
    calibrated.plot_comparison(conformal, ax=ax)
    res.plot_contour({"x": 1e3}, ax=ax)
    res.plot_contour({"x": 2}, conformal=conformal, ax=ax)
    ax.figure.canvas.draw()
    labels = set(ax.get_legend_handles_labels()[1])
    assert {"99% belief interval (approximate)", "conformal contour (guaranteed)"} <= labels


def test_a_plot_stops_where_a_transform_has_no_value(short_search, ax):
    data = {"x": T + 0.1, "y": np.sin(T), "g": list("ab") * 10}
    dc.ennreg("y ~ np.log(x) + g", data).fit(rng=0).plot_intervals("x", ax=ax)
    assert np.isfinite(ax.lines[0].get_ydata()).all()


def test_a_file_of_format_1_gives_its_old_answers():
    fit, new = dc.load(FIXTURE), {"x": [7.5, 33.0], "g": ["a", "b"]}
    saved = {
        "belief": [0.4381977, 1.1285886, 1.3939348, 2.1658395],
        "calibrated": [0.4401944, 1.1265919, 1.4043611, 2.1554132],
    }
    for kind, ends in saved.items():
        bounds = fit.predict_interval(new, alpha=0.2, kind=kind)
        assert bounds.to_numpy().ravel() == pytest.approx(ends, abs=1e-6)
    assert "Calibration rows" in str(fit.summary())


def test_a_response_that_ties_with_the_calibration_scores_is_covered(short_search):
    x = np.linspace(0, 1, 30)
    results = dc.ENNreg(np.sin(9 * x), x).fit(rng=0)
    for y in np.linspace(-3, 3, 40):
        calibrated = results.calibrate((np.full(9, y), np.full(9, 0.5)))
        lower, upper = calibrated.predict_interval([0.5]).iloc[0]
        assert lower <= y <= upper


@pytest.mark.filterwarnings("ignore::dfconf.DfconfWarning")
def test_an_interval_is_of_a_readable_size_or_the_whole_line():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 60, 160)
    data = pd.DataFrame({"x": x, "y": 50 * np.sin(x / 6) + rng.normal(0, 10, 160)})
    res, grid = dc.ennreg("y ~ x", data[:100]).fit(rng=0), np.linspace(-40, 100, 281)
    for fit in (res, res.calibrate(data[100:])):
        frame = fit.predict_interval({"x": grid})
        whole = np.isneginf(frame.lower) & np.isposinf(frame.upper)
        assert (frame.upper - frame.lower)[~whole].max() < 100 * data.y.std()
        assert whole[abs(grid - 30) > 50].all() and not whole[abs(grid - 30) <= 30].any()
        assert frame.attrs["note"].startswith(f"{whole.sum()} of the 281")
    np.testing.assert_array_equal(res.predict_grfn({"x": grid}).h == 0, whole)
    ax = res.plot_intervals(extend=0.6)
    assert "no evidence: the whole line" in ax.get_legend_handles_labels()[1]
    assert np.ptp(ax.get_ylim()) < 2 * np.ptp(data.y)
