"""The kernels, their factor, and the kernel_basis transform."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dfconf as dc
from dfconf import kernels as k

DEFINITIONS = [
    (k.Gaussian(0.7), lambda x, y: np.exp(-((x - y) @ (x - y)) / 0.7)),
    (k.Laplacian(0.7), lambda x, y: np.exp(-abs(x - y).sum() / 0.7)),
    (k.Linear(), lambda x, y: x @ y),
    (k.Polynomial(c=0.5, p=3), lambda x, y: (x @ y + 0.5) ** 3),
    (k.RationalQuadratic(c=2, beta=1.5), lambda x, y: ((x - y) @ (x - y) + 4) ** -1.5),
    (k.Exponential(0.3), lambda x, y: np.exp(0.3 * x @ y)),
    (k.Poisson(0.4), lambda x, y: np.prod(1 / (1 - 0.8 * np.cos(x - y) + 0.16))),
]
X = np.random.default_rng(0).normal(size=(70, 2))


@pytest.mark.parametrize(("kernel", "literal"), DEFINITIONS)
def test_kernels_match_their_definitions(kernel, literal):
    assert kernel(X[:5], X[5:9]) == pytest.approx(
        np.array([[literal(x, y) for y in X[5:9]] for x in X[:5]])
    )
    assert kernel.diagonal(X) == pytest.approx(kernel(X).diagonal())
    assert k.from_state(k.to_state(kernel), {}) == kernel


@given(st.sampled_from(DEFINITIONS), st.integers(0, 999), st.integers(1, 30))
def test_the_factor_reproduces_the_gram_matrix(definition, seed, n):
    kernel, points = definition[0], np.random.default_rng(seed).integers(-3, 4, (n, 2)) / 2
    low, gram = k.low_rank_factor(kernel, points, max_rank=n), kernel(points)
    assert not low.truncated
    assert low.factor @ low.factor.T == pytest.approx(gram, abs=1e-12 * gram.max())
    assert low.features(points) == pytest.approx(low.factor, abs=1e-7 * np.sqrt(gram.max()))


def test_the_order_of_the_rows_changes_neither_bandwidth_nor_centres():
    points = np.random.default_rng(1).normal(size=(1500, 2))
    kernel = k.resolve(None, points)
    assert kernel == k.resolve(None, points[::-1])
    assert k.resolve(None, 10 * points).sigma == pytest.approx(100 * kernel.sigma)
    first, second = (k.low_rank_factor(kernel, p, max_rank=5) for p in (points, points[::-1]))
    assert first.truncated
    assert (first.centers == second.centers).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: k.Gaussian(0), "greater than 0"),
        (lambda: k.Laplacian("wide"), "finite number"),
        (lambda: k.Polynomial(c=-1), "at least 0"),
        (lambda: k.Polynomial(p=1.5), "integer"),
        (lambda: k.RationalQuadratic(beta=0), "beta"),
        (lambda: k.Poisson(1), "less than 1"),
        (lambda: k.Exponential()(1000 * X), "rescale"),
        (lambda: k.Linear()(X, X[:, 0]), "must match"),
        (lambda: k.resolve(k.Gaussian, X), "an object"),
        (lambda: k.resolve("rbf", X), "an object"),
        (lambda: k.resolve(lambda a, b: np.tanh(a @ b.T - 1), X), "not positive semi-definite"),
        (lambda: k.resolve(lambda a, b: a[:, :1] + 0 * b[:, 0], X), "not symmetric"),
        (lambda: k.resolve(lambda a, b: 1.0, X), "returned the shape"),
        (
            lambda: k.low_rank_factor(
                k.options.CallableKernel(lambda a, b: 1.0 * (abs(a - b.T) < 1)),
                X[:, :1],
                max_rank=70,
            ),
            "not positive semi-definite",
        ),
    ],
)
def test_bad_kernels(call, message):
    with pytest.raises(dc.InputError, match=message):
        call()


def partially_linear(seed, n=150):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": np.linspace(0, 6, n), "z": rng.normal(size=n)})
    return data.assign(y=2 * data.z + np.sin(data.x) + 0.2 * rng.standard_t(2, n))


def test_kernel_basis_remembers_its_centres(tmp_path):
    data = partially_linear(0)
    res = dc.sps("y ~ z + kernel_basis(x, centers=12)", data).fit(rng=0)
    assert len(res.params) == 14
    assert res.predict(data.iloc[40:43]).to_numpy() == pytest.approx(res.fittedvalues[40:43])
    assert res.predict({"x": [1.0, np.nan], "z": [0, 0]}).isna().tolist() == [False, True]
    res.save(tmp_path / "fit")
    pd.testing.assert_frame_equal(dc.load(tmp_path / "fit").band(data), res.band(data))


def test_kernel_basis_takes_centres_a_kernel_and_several_columns(tmp_path):
    data = partially_linear(0)
    formula = "y ~ kernel_basis(x, centers=[1, 3], kernel=dc.kernels.Laplacian(2.0)) - 1"
    model = dc.sps(formula, data)
    assert model.exog == pytest.approx(np.exp(-abs(data[["x"]].to_numpy() - [1, 3]) / 2))
    model.fit(rng=0).save(tmp_path / "fit")
    assert dc.load(tmp_path / "fit").predict(data).to_numpy() == pytest.approx(
        model.fit().fittedvalues
    )
    assert dc.sps("y ~ kernel_basis(x, z, centers=9)", data).exog.shape == (150, 10)
    for bad, message in [("x, centers=151", "distinct"), ("x, 12", "by name")]:
        with pytest.raises(dc.InputError, match=message):
            dc.sps(f"y ~ kernel_basis({bad})", data)


def test_the_band_of_a_kernel_basis_covers_and_is_narrow(assert_coverage):
    hits, widths = [], []
    grid = pd.DataFrame({"x": np.linspace(0, 6, 40), "z": 0.0})
    for seed in range(80):
        model = dc.sps("y ~ z + kernel_basis(x, centers=8)", partially_linear(seed))
        band = model.fit(m=100, rng=seed).band(grid)
        hits.append(np.sin(grid.x).between(band.lower, band.upper).all())
        widths.append((band.upper - band.lower).median())
    assert_coverage(hits, 0.95, exact=False)
    assert np.median(widths) < 2, "the band should be narrower than the range of the sine"
