"""Each order statistic against its definition, and coverage by counting rather than by chance.

Of n + 1 fixed rows, let each in turn be the new one. That is an exchangeable law, so the share that
is covered is the coverage itself, and one rank too few shows as one row too few.
"""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import dfconf as dc
from dfconf.kernels import Gaussian
from dfconf.ranks.calibration import conformal_quantile, rows_needed

pytestmark = pytest.mark.filterwarnings("ignore::dfconf.DfconfWarning")
LEVELS = [Fraction(k, 40) for k in (1, 2, 3, 4, 7, 8, 13, 20)]


def sample(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(size=n)
    return pd.DataFrame({"x": x, "y": np.sin(3 * x) + x * rng.standard_t(2, n)})


def literal_quantile(values, alpha):
    """The least value that 1 - alpha of the values and one infinity do not exceed."""
    pool = [*values, np.inf]
    return min(v for v in pool if sum(w <= v for w in pool) >= (1 - alpha) * len(pool))


@given(st.lists(st.integers(0, 30), max_size=40), st.integers(1, 99))
def test_conformal_quantile(scores, percent):
    alpha = Fraction(percent, 100)
    assert conformal_quantile(np.array(scores, float), alpha) == literal_quantile(scores, alpha)
    needed = rows_needed(alpha)
    assert literal_quantile([0] * needed, alpha) == 0 < literal_quantile([0] * (needed - 1), alpha)


@pytest.mark.parametrize("n", [19, 24])
@pytest.mark.parametrize("method", ["split", "jackknife+", "cv+"])
def test_ends_and_pvalues_by_refitting(method, n):
    data, new = sample(2 * n if method == "split" else n), sample(1, 1)
    res = dc.conformal("y ~ x", data, method=method).fit(rng=0)
    centers, scores = [], []
    for row in data.index[res.folds >= 0]:
        others = data[res.folds != res.folds[row]]
        line = np.poly1d(np.polyfit(others.x, others.y, 1))
        centers.append(line(new.x[0]))
        scores.append(abs(data.y[row] - line(data.x[row])))
    low, high = np.subtract(centers, scores), np.add(centers, scores)
    for alpha in LEVELS:
        expected = -literal_quantile(-low, alpha), literal_quantile(high, alpha)
        assert_allclose(res.predict_interval(new, float(alpha)), [expected], rtol=1e-9)
        assert_allclose(res.contour(new).cut(float(alpha)), [expected], rtol=1e-9)
    for y in np.concatenate([low, high]) + 1e-6:
        count = min((low <= y).sum(), (high >= y).sum())
        assert res.pvalue(new.assign(y=y))[0] == pytest.approx((1 + count) / (n + 1))


def count_covered(interval, rows):
    """For each level, how many rows lie in ``interval(the other rows)``."""
    counts = np.zeros(len(LEVELS), dtype=int)
    for row in rows.index:
        predict = interval(rows.drop(row))
        ends = np.array([predict(rows.loc[[row]], float(alpha)).iloc[0] for alpha in LEVELS])
        counts += (ends[:, 0] <= rows.y[row]) & (rows.y[row] <= ends[:, 1])
    return counts.tolist()


def promised(n):
    return [min(k for k in range(n + 1) if k >= (1 - alpha) * n) for alpha in LEVELS]


@pytest.mark.parametrize("options", [{}, {"lam": 3.0}, {"lam": 0.5, "kernel": Gaussian(1.0)}])
def test_full_conformal_covers_exactly_its_share(options):
    rows = sample(20).assign(x=np.linspace(0, 1, 20))

    def fit(others):
        return dc.conformal("y ~ x", others, **options).fit()

    assert count_covered(lambda others: fit(others).predict_interval, rows) == promised(20)
    pvalues = [fit(rows.drop(row)).pvalue(rows.loc[[row]]).iloc[0] for row in rows.index]
    assert_allclose(np.sort(pvalues), np.arange(1, 21) / 20)


@pytest.mark.parametrize("score", ["absolute", "normalized", "quantile"])
def test_split_conformal_covers_exactly_its_share(score):
    res = dc.conformal("y ~ x", sample(40, 1), method="split", score=score).fit(rng=0)
    assert count_covered(lambda held: res.calibrate(held).predict_interval, sample(20)) == promised(
        20
    )


def test_a_calibrated_network_covers_exactly_its_share():
    res = dc.ennreg("y ~ x", sample(60, 1)).fit(rng=0)
    assert count_covered(lambda held: res.calibrate(held).predict_interval, sample(20)) == promised(
        20
    )


class Zero:
    def fit(self, X, y):
        pass

    def predict(self, X):
        return np.zeros(len(X))


@pytest.mark.parametrize("method", ["jackknife+", "cv+"])
def test_a_perfectly_stable_model_covers_exactly_one_less_alpha(method):
    def interval(others):
        return (
            dc.conformal("y ~ x", others, method=method, estimator=Zero())
            .fit(rng=0)
            .predict_interval
        )

    assert count_covered(interval, sample(20)) == promised(20)


@pytest.mark.parametrize("method", ["full", "jackknife+"])
def test_ties_only_add_to_the_coverage(method):
    rows = pd.DataFrame({"y": 0.1 * np.random.default_rng(0).poisson(4, 20), "x": [0, 1] * 10})
    counts = count_covered(
        lambda others: dc.conformal("y ~ x", others, method=method).fit().predict_interval, rows
    )
    factor = 1 if method == "full" else 2
    assert all(c >= 20 * (1 - factor * alpha) for c, alpha in zip(counts, LEVELS, strict=True))
