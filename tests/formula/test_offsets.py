"""An offset reaches every result of a model, or the model refuses it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import dfconf as dc

pytestmark = pytest.mark.filterwarnings("ignore::dfconf.DfconfWarning")
RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.uniform(0, 5, 70), "z": RNG.normal(50, 20, 70)})
DATA["y"] = np.sin(DATA.x) + DATA.z + RNG.normal(0, 0.3, 70)
DATA = DATA.assign(g=np.arange(70) % 12, w=DATA.x + RNG.normal(size=70), t=RNG.integers(0, 2, 70))
DATA.loc[[3, 65], "z"] = np.nan
OLD, NEW = DATA[:60], DATA[60:]
MODELS = [dc.ols, dc.rlm, dc.sps, dc.kernel_ridge, dc.kernel_lasso, dc.svr]


def fits(model, terms="x", effects="", **options):
    """With the offset, and with it taken off the response."""
    formulas = f"y ~ {terms} + offset(z){effects}", f"I(y - z) ~ {terms}{effects}"
    return [model(formula, OLD, **options).fit(rng=0) for formula in formulas]


def assert_shifted(found, net, shift):
    pd.testing.assert_frame_equal(
        pd.DataFrame(found), pd.DataFrame(net).add(shift, axis=0), check_names=False
    )


@pytest.mark.parametrize(
    "call",
    [
        *((model,) for model in MODELS),
        (dc.ols, "x", " | g"),
        (dc.iv, "[x ~ w]"),
        (dc.iv, "[x ~ w]", " | g"),
    ],
)
def test_predictions_and_residuals(call, tmp_path):
    res, net = fits(*call)
    res.save(tmp_path / "fit")
    for fit in (res, dc.load(tmp_path / "fit")):
        assert fit.nobs == 59
        assert_shifted(fit.fittedvalues, net.fittedvalues, OLD.z.dropna())
        assert_shifted(fit.resid, net.resid, 0)
        assert_shifted(fit.predict(NEW), net.predict(NEW), NEW.z)
    with pytest.raises(dc.InputError, match=r"lacks the column.*'z'"):
        res.predict(NEW[["x", "g"]])


@pytest.mark.parametrize("model", [dc.ols, dc.rlm, dc.sps])
def test_linear_intervals_bands_and_plots(model):
    res, net = fits(model)
    pd.testing.assert_frame_equal(res.conf_int(), net.conf_int())
    assert_shifted(res.band(NEW), net.band(NEW), NEW.z)
    low, high = res.plot_band(at={"z": 200}).get_ylim()
    assert 190 < low < high < 210


def test_an_experiment():
    res, net = fits(dc.experiment, "t", " | g")
    pd.testing.assert_frame_equal(res.conf_int(), net.conf_int())
    assert_shifted(res.fittedvalues, net.fittedvalues, OLD.z.dropna())


@pytest.mark.parametrize("formula", ["y ~ [x ~ w + offset(z)]", "y ~ [x + offset(z) ~ w]"])
def test_an_offset_is_no_instrument_and_no_endogenous_regressor(formula):
    with pytest.raises(dc.InputError, match="offset outside the brackets"):
        dc.iv(formula, OLD)


def test_a_lag_of_the_response_is_seen_through_an_offset():
    data = OLD[4:].assign(before=OLD.y.shift(1)[4:])
    assert "lag" in [d.check for d in dc.ols("y ~ before + offset(z)", data).fit().doubts]


def slight_offset():
    x, z, noise = np.random.default_rng(0).normal(size=(3, 150))
    return pd.DataFrame({"x": x, "z": 0.3 * z, "t": 1 * (x > 0), "y": 0.3 * (x + z) + noise})


@pytest.mark.parametrize("model", [dc.ols, dc.conformal, dc.kernel_ridge])
def test_a_file_sorted_by_the_response_raises_no_doubt(model):
    data = slight_offset().sort_values("y", ignore_index=True)
    assert not model("y ~ x + offset(z)", data).fit(rng=0).doubts


@pytest.mark.parametrize("model", [dc.ols, dc.experiment, dc.kernel_ridge])
def test_a_binary_response_is_seen_through_an_offset(model):
    data = slight_offset().assign(y=lambda d: 1 * (d.y > 0))
    assert not model("y ~ t + offset(z)", data).fit(rng=0).guarantee.holds


@pytest.mark.parametrize("method", ["full", "split", "jackknife+"])
def test_conformal_sets_contours_and_plots(method, tmp_path):
    res, net = fits(dc.conformal, method=method)
    res.save(tmp_path / "fit")
    pairs = (dc.load(tmp_path / "fit"), net), (res.calibrate(NEW), net.calibrate(NEW))
    for ours, theirs in pairs:
        assert_shifted(ours.predict(NEW), theirs.predict(NEW), NEW.z)
        assert_shifted(ours.predict_interval(NEW, 0.2), theirs.predict_interval(NEW, 0.2), NEW.z)
    assert_shifted(res.pvalue(NEW), net.pvalue(NEW), 0)
    row, z = NEW[:1], NEW.z.iloc[0]
    np.testing.assert_allclose(res.contour(row).cut(0.1), np.add(net.contour(row).cut(0.1), z))
    assert f"{res.predict(row).item():.4g}" in str(res.summary(new=row))
    assert "less their offset" in " ".join(str(res.summary()).split())
    ax = res.plot_contours(at={"z": 200})
    assert 190 < ax.get_ylim()[0] < ax.get_ylim()[1] < 210
    assert ax.collections[-1].get_array().max() > 0.5


@pytest.mark.parametrize("method", ["aci", "quantile"])
def test_a_stream(method):
    stream = NEW.assign(y=NEW.y.mask(NEW.index == 62))
    track, net = (res.track(stream, method=method) for res in fits(dc.conformal))
    moved = ["lower", "upper", "observed", "prediction"]
    assert_shifted(track.history[moved], net.history[moved], NEW.z)
    pd.testing.assert_frame_equal(*(t.history.drop(index=65, columns=moved) for t in (track, net)))
    assert_shifted(track.predict_interval(NEW), net.predict_interval(NEW), NEW.z)


def test_the_kernel_band_set_and_plots():
    res, net = fits(dc.kernel_ridge)
    assert_shifted(res.band(NEW, norm_bound=5), net.band(NEW, norm_bound=5), NEW.z)
    assert res.rank_function(lambda d: np.sin(d.x) + d.z) == net.rank_function(np.sin(OLD.x))
    for ax in (res.plot_band(norm_bound=5, at={"z": 200}), res.plot_candidates(at={"z": 200})):
        assert 190 < ax.get_ylim()[0] < ax.get_ylim()[1] < 210


@pytest.mark.parametrize("model", [dc.ols, dc.conformal, dc.kernel_ridge])
def test_a_coverage_study(model):
    res, net = fits(model)
    found, expected = (
        dc.coverage_study(fit.model, m=20, replications=20, rng=0) for fit in (res, net)
    )
    pd.testing.assert_frame_equal(found.frame, expected.frame)


@pytest.mark.parametrize(
    "make",
    [
        dc.ennreg,
        dc.garch,
        lambda formula, data: dc.conformal(
            formula, data, estimator=LinearRegression(), encode=False
        ),
        lambda formula, data: dc.arx(formula, data, na=1, nb=1),
        lambda formula, data: dc.box_jenkins(formula, data, nb=1, nf=1),
        lambda formula, data: dc.classification(formula, data.assign(y=data.y > 50)),
        lambda formula, data: dc.ls_svc(formula, data.assign(y=data.y > 50)),
    ],
)
def test_other_models_refuse(make):
    with pytest.raises(dc.InputError, match=r"takes no offset, such as offset\(z\)"):
        make("y ~ x + offset(z)", OLD[4:])
