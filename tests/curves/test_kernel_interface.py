"""Formulas, messages, summaries, plots and saving."""

import numpy as np
import pandas as pd
import pytest

import dfconf as dc

MODELS = [dc.kernel_ridge, dc.kernel_lasso, dc.svr]


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.uniform(0, 5, 40), "z": rng.normal(size=40)}, index=range(50, 90)
    )
    return frame.assign(
        y=np.sin(frame.x) + 0.2 * rng.normal(size=40),
        label=np.where(frame.x + frame.z + rng.normal(size=40) > 2.5, "yes", "no"),
    )


def bell(X, Y):
    return np.exp(-np.square(X - Y.T))


@pytest.mark.parametrize("model", MODELS)
def test_candidates_in_every_form(model, data):
    data.loc[52, "x"] = np.nan
    res, truth = model("y ~ x", data).fit(m=200, rng=0), np.sin(data.x)
    rank = res.rank_function(truth.dropna().to_numpy())
    assert res.rank_function(truth[::-1]) == res.rank_function(lambda f: np.sin(f.x)) == rank
    assert res.pvalue_function(truth) == (201 - rank) / 200
    assert res.rank(res.params[::-1]) == res.rank(res.params.to_frame().T)[0]
    assert res.contains(res.params, intercept=res.intercept)
    assert res.predict(data).isna().tolist() == data.x.isna().tolist()
    with pytest.raises(dc.InputError, match=r"39 rows used \(1 were dropped"):
        res.contains_function(np.zeros(40))


@pytest.mark.parametrize("noise", ["symmetric", "exchangeable"])
def test_threads_and_batches_change_nothing(noise, data):
    model = dc.kernel_ridge("y ~ x", data, noise=noise)
    one, two = model.fit(rng=5, workers=1), model.fit(rng=5, workers=2)
    coefs = one.params.to_numpy() + np.random.default_rng(0).normal(0, 0.05, (300, 40))
    assert one.rank(coefs)[-20:].tolist() == [two.rank(coef) for coef in coefs[-20:]]
    whole, part = one.band(data, norm_bound=5), two.band(data.iloc[:3], norm_bound=5)
    assert part.to_numpy() == pytest.approx(whole.iloc[:3].to_numpy(), rel=1e-7)


def test_many_rows_work_on_the_factor():
    rng = np.random.default_rng(0)
    x, grid = rng.uniform(0, 5, 40_000), np.linspace(0, 5, 20)
    y = np.sin(x) + rng.laplace(0, 0.2, len(x))
    res = dc.KernelRidge(y, x, kernel=dc.kernels.Gaussian(2.0)).fit(m=100, rng=0)
    assert res.predict(grid).to_numpy() == pytest.approx(np.sin(grid), abs=0.03)
    assert res.contains(res.params, intercept=res.intercept)
    assert not res.contains_function(np.sin(x) + 0.02)
    band = res.band(grid, norm_bound=10)
    assert (band.upper - band.lower).median() < 0.1


def test_a_bound_that_the_data_reject_gives_the_empty_band(data, ax):
    res = dc.kernel_ridge("y ~ x", data).fit(m=100, rng=0)
    with pytest.warns(dc.AssumptionWarning, match="reject norm_bound=0.01"):
        band = res.band(data, norm_bound=0.01)
    assert (band.lower > band.upper).all()
    assert band.attrs["guarantee"].startswith("doubtful")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: dc.kernel_ridge("y ~ x", d, lam=0), "greater than 0"),
        (lambda d: dc.kernel_ridge("y ~ x", d, lam=1e-20).fit(), "Raise lam"),
        (lambda d: dc.kernel_ridge("y ~ 1", d), "at least one predictor"),
        (lambda d: dc.kernel_ridge("y ~ x", d, noise="normal"), "noise must be"),
        (lambda d: dc.kernel_lasso("y ~ x", d, lam=-1), "greater than 0"),
        (lambda d: dc.svr("y ~ x", d, epsilon=0), "greater than 0"),
        (lambda d: dc.svr("y ~ x", d, statistic="hinge"), "primal"),
        (lambda d: dc.svr("y ~ x", d, c=np.inf), "finite"),
        (lambda d: dc.SVR(range(2001), range(2001)), "limit of 2,000"),
        (lambda d: dc.KernelRidge(d.y, d[["x", "z"]].values).fit().predict([[1, 2, 3]]), "2 col"),
        (lambda d: dc.kernel_ridge("y ~ x", d).fit().band(d, norm_bound=-1), "norm_bound"),
        (lambda d: dc.kernel_ridge("y ~ x", d, noise=lambda r, n: np.eye(2)).fit(), "40 × 40"),
        (lambda d: dc.kernel_ridge("y ~ x", d, noise=lambda r, n: r.permutation).fit(), "random"),
        (lambda d: dc.kernel_ridge("y ~ x + z", d).fit().plot_candidates(), "Name the column"),
        (lambda d: dc.svr("y ~ x", d).fit().band(d, norm_bound=1), "Only kernel_ridge"),
        (lambda d: dc.kernel_ridge("y ~ x", d, noise=lambda r, n: np.eye(n)).fit().band(), "group"),
        (lambda d: dc.kernel_ridge("y ~ x", d, standardize="yes"), "True or False"),
        (lambda d: dc.ls_svc("y ~ x", d), "two classes"),
    ],
)
def test_bad_input(call, message, data):
    with pytest.raises(dc.InputError, match=message):
        call(data)


def test_an_own_kernel_is_taken_again_at_load(data, tmp_path):
    res = dc.kernel_ridge("y ~ x", data, kernel=bell).fit(rng=0)
    res.save(tmp_path / "fit")
    assert dc.load(tmp_path / "fit").predict(data).equals(res.predict(data))
    with pytest.raises(dc.InputError, match="your own bell"):
        dc.load(tmp_path / "fit", eval_env={})
    dc.kernel_ridge("y ~ x", data, kernel=lambda X, Y: bell(X, Y)).fit().save(tmp_path / "fit")
    with pytest.raises(dc.InputError, match="does not repeat"):
        dc.load(tmp_path / "fit", eval_env={"kernel": lambda X, Y: X @ Y.T})


def test_ls_svc(data, tmp_path, ax):
    res = dc.ls_svc("label ~ x + z", data).fit(rng=0)
    assert (res.predict_class(data) == data.label).mean() > 0.7
    assert res.conf_int().attrs["guarantee"].startswith("approximate")
    assert "exact if the residuals were symmetric" in " ".join(str(res.summary()).split())
    res.save(tmp_path / "fit")
    assert str(dc.load(tmp_path / "fit").summary()) == str(res.summary())
    assert len(res.plot_boundaries(count=10, ax=ax).collections) == 13


def test_plots_say_what_they_show(data, ax):
    res = dc.kernel_ridge("y ~ x", data).fit(m=100, rng=0)
    res.plot_band(norm_bound=5, ax=ax)
    res.plot_candidates("x", ax=ax)
    labels = " ".join(ax.get_legend_handles_labels()[1])
    assert "guaranteed if the norm" in labels
    assert "not a confidence band" in labels


def test_a_band_names_its_further_conditions(data, ax):
    truncated = dc.kernel_ridge("y ~ x", data, max_rank=4).fit(m=40, rng=0)
    assert "span of the 4 kernel" in truncated.band(data, norm_bound=9).attrs["guarantee"]
    assert (
        "rank-4 space"
        in truncated.plot_band(norm_bound=9, ax=ax).get_legend_handles_labels()[1][-1]
    )
    own = dc.kernel_ridge("y ~ x", data, noise=lambda rng, n: np.diag(rng.choice([-1, 1], n)))
    assert "are linear" in own.fit(m=40, rng=0).band(data, norm_bound=9).attrs["guarantee"]
