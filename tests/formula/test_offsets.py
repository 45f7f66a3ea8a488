"""An offset reaches every result of a model, or the model refuses it."""

import numpy as np
import pandas as pd
import pytest

import dfconf as dc

pytestmark = pytest.mark.filterwarnings("ignore::dfconf.DfconfWarning")
RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.uniform(0, 5, 70), "z": RNG.normal(50, 20, 70)})
DATA["y"] = np.sin(DATA.x) + DATA.z + RNG.normal(0, 0.3, 70)
DATA.loc[[3, 65], "z"] = np.nan
OLD, NEW = DATA[:60], DATA[60:]
MODELS = [dc.kernel_ridge, dc.kernel_lasso, dc.svr]


def fits(model, **options):
    """With the offset, and with it taken off the response."""
    formulas = "y ~ x + offset(z)", "I(y - z) ~ x"
    return [model(formula, OLD, **options).fit(rng=0) for formula in formulas]


def assert_shifted(found, net, shift):
    pd.testing.assert_frame_equal(
        pd.DataFrame(found), pd.DataFrame(net).add(shift, axis=0), check_names=False
    )


@pytest.mark.parametrize("model", MODELS)
def test_predictions_and_residuals(model, tmp_path):
    res, net = fits(model)
    res.save(tmp_path / "fit")
    for fit in (res, dc.load(tmp_path / "fit")):
        assert fit.nobs == 59
        assert_shifted(fit.fittedvalues, net.fittedvalues, OLD.z.dropna())
        assert_shifted(fit.resid, net.resid, 0)
        assert_shifted(fit.predict(NEW), net.predict(NEW), NEW.z)
    with pytest.raises(dc.InputError, match=r"lacks the column.*'z'"):
        res.predict(NEW[["x"]])


def test_the_kernel_band_set_and_plots():
    res, net = fits(dc.kernel_ridge)
    assert_shifted(res.band(NEW, norm_bound=5), net.band(NEW, norm_bound=5), NEW.z)
    assert res.rank_function(lambda d: np.sin(d.x) + d.z) == net.rank_function(np.sin(OLD.x))
    for ax in (res.plot_band(norm_bound=5, at={"z": 200}), res.plot_candidates(at={"z": 200})):
        assert 190 < ax.get_ylim()[0] < ax.get_ylim()[1] < 210


@pytest.mark.parametrize("model", [dc.kernel_ridge])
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
        lambda formula, data: dc.arx(formula, data, na=1, nb=1),
        lambda formula, data: dc.box_jenkins(formula, data, nb=1, nf=1),
        lambda formula, data: dc.classification(formula, data.assign(y=data.y > 50)),
        lambda formula, data: dc.ls_svc(formula, data.assign(y=data.y > 50)),
    ],
)
def test_other_models_refuse(make):
    with pytest.raises(dc.InputError, match=r"takes no offset, such as offset\(z\)"):
        make("y ~ x + offset(z)", OLD[4:])
