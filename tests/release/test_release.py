"""What a release saved and answered must hold in every later release.

At a release, run this module as a script with the release's commit as its argument. It adds a
folder of that name. Never rewrite an older folder.
"""

import inspect
import json
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dfconf as dc

HERE = Path(__file__).parent
RELEASES = sorted(path.parent.name for path in HERE.glob("*/answers.json"))

pytestmark = pytest.mark.filterwarnings("ignore::dfconf.DfconfWarning")


def make_data(start):
    t = np.arange(start, start + 60.0)
    x, z, noise = np.sin(t**2), np.cos(t**2 / 3), np.sin(t**3)
    data = pd.DataFrame({"x": x, "z": z, "y": 1 + x + 0.5 * noise, "w": 1.5 + np.cos(t)})
    data = data.assign(g=np.array(list("abc"))[t.astype(int) % 3], unit=t.astype(int) % 12)
    data = data.assign(label=np.where(x + noise > 0, "yes", "no"), r=x + 0.5 * data.y)
    data = data.assign(treated=1 * (np.sin(t**2 / 7) > 0))
    return data.assign(returns=noise * (1.2 + np.sin(t / 9)), walk=np.cumsum(0.3 + noise))


DATA, NEW = make_data(0), make_data(100)


def own_kernel(X, Y):
    return 1 / (1 + np.square(X - Y.T))


def own_group(rng, n):
    signs = np.where(rng.random(n) < 0.5, -1.0, 1.0)
    return lambda residuals: signs * residuals


def own_family(exog, theta):
    return 0.5 + np.arctan(exog @ theta) / np.pi


def huber(coef, residuals, K):
    return (np.clip(residuals, -1, 1) - 0.2 * coef) @ K


def ridge_estimator():
    from sklearn.linear_model import Ridge

    return Ridge(alpha=0.5)


def on_dask(entry, **options):
    import dask.dataframe as dd

    return getattr(dc, entry)("y ~ x + g", dd.from_pandas(DATA, npartitions=3), **options)


def dual_svr():
    named = "statistic" in inspect.signature(dc.svr).parameters
    return dc.svr("y ~ x", DATA, **({"statistic": "dual"} if named else {}))


# Where a default has changed, a model is given the options that the changelog names.
FORMER_GARCH = {"statistic": "score", "intervals": "search"}
MODELS = {
    "sps": lambda: dc.sps("y ~ bs(x, df=4) + center(z) + g", DATA),
    "sps-arrays": lambda: dc.SPS(DATA.y, DATA[["x", "z", "w"]]),
    "sps-clusters": lambda: dc.sps("y ~ x + z", DATA, groups="unit", weights="w"),
    "sps-blocks": lambda: dc.sps("y ~ x", DATA, block_size=4),
    "sps-permuted": lambda: dc.sps("y ~ x + z", DATA, noise="exchangeable"),
    "sps-ridge": lambda: dc.sps("y ~ x + z", DATA, ridge=2.0),
    "sps-dask": partial(on_dask, "sps", groups="unit"),
    "sps-drifting": lambda: dc.sps("walk ~ x", DATA),
    "ols": lambda: dc.ols("y ~ x + g", DATA),
    "ols-effects": lambda: dc.ols("y ~ x + z | unit + g", DATA, weights="w"),
    "ols-dask": partial(on_dask, "ols", groups="unit"),
    "ols-dask-rows": partial(on_dask, "ols"),
    "ols-ridge": lambda: dc.ols("y ~ x + z", DATA, ridge=2.0),
    "ols-permuted": lambda: dc.ols("y ~ x + z", DATA, noise="exchangeable"),
    "ols-halves": lambda: dc.ols("y ~ x + z", DATA, intervals="halves"),
    "sps-effects": lambda: dc.sps("y ~ x | unit", DATA),
    "rlm": lambda: dc.rlm("y ~ x + z", DATA),
    "rlm-median": lambda: dc.rlm("y ~ x | g", DATA, loss="lad"),
    "iv": lambda: dc.iv("y ~ z + [r ~ x] | g", DATA),
    "experiment": lambda: dc.experiment(
        "y ~ treated + z", DATA, treatment="treated", studentize=False
    ),
    "logistic": lambda: dc.logit("label ~ x + g", DATA),
    "arx-instruments": lambda: dc.arx("y ~ x", DATA, na=1, nb=1, nk=0, instruments="auto"),
    "conformal-classes": lambda: dc.conformal_classes("label ~ x", DATA, by_class=False),
    "kernel-ridge": lambda: dc.kernel_ridge("y ~ x", DATA, kernel=dc.kernels.Gaussian(), lam=0.1),
    "kernel-own": lambda: dc.kernel_ridge(
        "y ~ x", DATA, kernel=own_kernel, lam=0.1, noise=own_group
    ),
    "kernel-lasso": lambda: dc.kernel_lasso("y ~ x", DATA, kernel=dc.kernels.Laplacian(), lam=1),
    "svr": dual_svr,
    "gradient": lambda: dc.PerturbedGradient.from_formula("y ~ x", DATA[:20], gradient=huber),
    "ls-svc": lambda: dc.ls_svc("label ~ x + z", DATA, lam=1.0, threshold=0),
    "logit": lambda: dc.classification("label ~ x", DATA),
    "probit": lambda: dc.classification("label ~ x", DATA, family="probit", statistic="embedding"),
    "own-family": lambda: dc.classification("label ~ x", DATA, family=own_family, start=[0, 1]),
    "fir": lambda: dc.arx("y ~ x", DATA, na=0, nb=2, nk=0),
    "arx": lambda: dc.arx("y ~ x", DATA, na=1, nb=1, nk=0, instruments=None),
    "output-error": lambda: dc.box_jenkins("y ~ x", DATA, nb=1, nf=1, nk=0),
    "closed-loop": lambda: dc.box_jenkins("y ~ x", DATA, nc=1, controller=0.5, reference="r"),
    "garch": lambda: dc.garch("returns", DATA, **FORMER_GARCH),
    "garch-started": lambda: dc.garch("returns", DATA, initial=1.0, **FORMER_GARCH),
    "conformal-full": lambda: dc.conformal("y ~ x + g", DATA),
    "conformal-kernel": lambda: dc.conformal("y ~ x", DATA, kernel=own_kernel, lam=0.1),
    "conformal-jackknife": lambda: dc.conformal("y ~ x", DATA, method="jackknife+", strata="g"),
    "conformal-cv": lambda: dc.conformal("y ~ x", DATA, method="cv+", score="normalized"),
    "conformal-quantile": lambda: dc.conformal("y ~ x", DATA, method="split", score="quantile"),
    "conformal-estimator": lambda: dc.conformal(
        "y ~ x + z", DATA, method="split", estimator=ridge_estimator()
    ),
    "conformal-calibrated": lambda: dc.conformal("y ~ x", DATA),
    "ennreg": lambda: dc.ennreg("y ~ x", DATA, prototypes=3),
    "ennreg-calibrated": lambda: dc.ennreg("y ~ x", DATA, prototypes=3),
}


def fitted(name):
    ranked = not name.startswith(("conformal", "ennreg"))
    res = MODELS[name]().fit(rng=1, **({"m": 100} if ranked else {}))
    return res.calibrate(make_data(200)) if name.endswith("calibrated") else res


def answers(res):
    """Everything but searched bounds, which may move between releases."""
    found = {"nobs": res.nobs, "seed": res.seed}
    if isinstance(res, dc.ExperimentResults):
        return numbers(found | {"params": res.params, "intervals": res.conf_int()})
    if isinstance(res, dc.ConformalClassesResults):
        return numbers(found | {"pvalues": res.pvalue(NEW[:6])})
    found["predict"] = res.predict(NEW).iloc[-6:]
    if isinstance(res, dc.IVResults | dc.LogitResults) or hasattr(getattr(res, "_fit", 0), "flips"):
        # Their finite-sample intervals are computed anew, by the current method.
        return numbers(found | {"params": res.params, "wald": res.conf_int(kind="asymptotic")})
    if hasattr(res, "predict_interval"):
        found["interval"] = res.predict_interval(NEW[:6], alpha=0.2)
    if isinstance(res, dc.ConformalResults):
        found |= {"scores": res.scores, "pvalue": res.pvalue(NEW[:6])}
    if isinstance(res, dc.KernelResults):
        truth = 1 + DATA.x[: res.nobs]
        found["ranks"] = res.rank_function(np.outer([0.7, 0.9, 1.0, 1.1], truth))
    elif hasattr(res, "rank"):
        found["params"] = res.params
        found["ranks"] = res.rank(np.outer([0.6, 0.8, 0.95, 1.05], res.params) + 0.01)
    if isinstance(res, dc.SPSResults | dc.OLSResults | dc.FIRResults | dc.LSSVCResults):
        found |= {"kinds": res.compare(), "pvalues": res.pvalues, "terms": res.test_terms().pvalue}
        found |= {"radius": res.outer_ellipsoid().radius, "band": res.band(NEW).iloc[-3:]}
    elif hasattr(res, "conf_int"):
        found["wald"] = res.conf_int(kind="asymptotic")
    elif isinstance(res, dc.KernelResults) and "kernel ridge" in res.summary().title:
        found["band"] = res.band(NEW[:3], norm_bound=5)
    return numbers(found)


def numbers(found):
    return {key: np.ravel(np.asarray(value, float)).tolist() for key, value in found.items()}


def recorded(release, what):
    return json.loads((HERE / release / f"{what}.json").read_text(encoding="utf-8"))


def assert_same(res, expected, tolerance):
    found = answers(res)
    for key, values in expected.items():
        assert found[key] == pytest.approx(values, rel=tolerance, abs=1e-9, nan_ok=True), key


# A new fit of these differs from the release's. ENNreg's training depends on the libraries
# underneath, a median regression has many solutions, and the changelog explains the others.
CHANGED = {"ennreg", "ennreg-calibrated", "rlm-median", "ols-permuted", "ols-halves"}
CASES = [(release, name) for release in RELEASES for name in recorded(release, "answers")]


@pytest.mark.parametrize(("release", "name"), CASES)
def test_a_saved_file_opens_whole_and_saves_again(release, name, tmp_path):
    res = dc.load(HERE / release / f"{name}.dfconf")
    assert_same(res, recorded(release, "answers")[name], 1e-7)
    assert "No. Observations" in str(res.summary())
    res.save(tmp_path / "again.dfconf")
    assert_same(dc.load(tmp_path / "again.dfconf"), recorded(release, "answers")[name], 1e-7)


@pytest.mark.parametrize("name", ["ols", "ols-effects", "rlm", "rlm-median", "iv"])
def test_a_saved_fit_gets_the_current_intervals(name):
    res = dc.load(HERE / "67d5476" / f"{name}.dfconf")
    np.testing.assert_allclose(res.conf_int(), fitted(name).conf_int(), atol=5e-3)


@pytest.mark.parametrize(("release", "name"), [c for c in CASES if c[1] not in CHANGED])
def test_a_seed_keeps_its_numbers(release, name):
    # An optimiser's last digits depend on the libraries underneath.
    assert_same(fitted(name), recorded(release, "answers")[name], 1e-5)


if __name__ == "__main__":
    warnings.simplefilter("ignore", dc.DfconfWarning)
    folder, record = HERE / sys.argv[1], {}
    folder.mkdir()
    for name in MODELS:
        res = fitted(name)
        res.save(folder / f"{name}.dfconf")
        record[name] = answers(res)
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(v)}" for key, v in record.items())
    (folder / "answers.json").write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")
