"""The least-squares classifier: kernels, units, rare classes and labels."""

import numpy as np
import pandas as pd
import pytest

import dfconf as dc

GAUSSIAN = dc.kernels.Gaussian()


def ring(n, seed=0):
    x, z, noise = np.random.default_rng(seed).normal(size=(3, n))
    inside = x**2 + z**2 + 0.2 * noise < 1.4
    return pd.DataFrame({"x": x, "grams": 3000 + 500 * z, "y": np.where(inside, "in", "out")})


def test_a_kernel_finds_a_ring_whatever_the_units(tmp_path, ax):
    res, new = dc.ls_svc("y ~ x + grams", ring(150), kernel=GAUSSIAN).fit(m=40), ring(500, 1)
    assert (res.predict_class(new) == new.y).mean() > 0.9
    assert "leave-one-out error" in str(res.summary())
    assert res.rank_function(res.predict()) == res.rank(res.params) == 1
    assert res.plot_boundaries(count=3, ax=ax).collections
    res.save(tmp_path / "fit")
    assert dc.load(tmp_path / "fit").predict(new).equals(res.predict(new))


@pytest.mark.parametrize("kernel", [None, GAUSSIAN])
def test_neither_units_nor_the_positive_class_move_a_prediction(kernel):
    data = ring(80)
    res = dc.ls_svc("y ~ x + grams", data, kernel=kernel).fit(m=20)
    other = dc.ls_svc("y ~ I(x / 1e4) + grams", data, kernel=kernel, positive="in").fit(m=20)
    assert res.classes == ("in", "out")
    assert other.predict().to_numpy() == pytest.approx(-res.predict(), abs=1e-6)
    assert other.predict_class().equals(res.predict_class())


@pytest.mark.parametrize("kernel", [None, GAUSSIAN])
def test_a_rare_class_is_predicted(kernel):
    rng = np.random.default_rng(0)
    y = np.arange(300) % 20 == 0
    data = {"y": y, "x": 2 * y + rng.normal(size=300)}
    res = dc.ls_svc("y ~ x", data, kernel=kernel).fit(m=20)
    assert res.class_errors.rows.tolist() == [285, 15]
    assert (res.class_errors.error < 0.35).all()
    assert res.class_errors.error[True] == pytest.approx(1 - res.predict_class()[y].mean())
    assert dc.ls_svc("y ~ x", data, threshold=0).fit(m=20).class_errors.error[True] > 0.8


def test_leave_one_out_errors_equal_refits():
    data, options = ring(30), {"lam": 1.0, "threshold": 0.1}
    fits = (dc.ls_svc("y ~ x + grams", data.drop(i), **options).fit(m=20) for i in range(30))
    wrong = pd.concat(fit.predict_class(data[i : i + 1]) for i, fit in enumerate(fits)) != data.y
    errors = dc.ls_svc("y ~ x + grams", data, **options).fit(m=20).class_errors
    assert errors.loo_error.tolist() == pytest.approx(wrong.groupby(data.y).mean().tolist())
