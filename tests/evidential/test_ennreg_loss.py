"""The compiled loss against its definition, and the gradients against finite differences."""

import numpy as np
import pytest
from scipy.stats import norm

import dfconf as dc
from dfconf._native.ennreg import Loss
from dfconf.evidential.ennreg.network import PrototypeNetwork
from dfconf.evidential.ennreg.objective import PenalizedLoss, Penalties


def problem(n, d, count):
    rng = np.random.default_rng(n)
    theta = 0.3 * rng.normal(size=count * (2 * d + 4) + d)
    theta[-d:] -= np.log(d) / 2 + 0.5
    theta[2 * d + 2 : -d : 2 * d + 4] += np.log(count) / 2
    return rng.normal(size=(n, d)), rng.normal(size=n), theta


def pooled(x, theta):
    d = x.shape[1]
    rows = theta[:-d].reshape(-1, 2 * d + 4)
    gamma, sigma, h = np.exp(rows[:, -3:].T)
    q = h * np.exp(-(gamma**2) * (((x[:, None] - rows[:, :d]) * np.exp(theta[-d:])) ** 2).sum(2))
    means, total = rows[:, 2 * d] + x @ rows[:, d : 2 * d].T, q.sum(1)
    return (q * means).sum(1) / total, np.sqrt(q**2 @ sigma**2) / total, total


def definition(x, y, theta, epsilon, lam, nu):
    mu, s, h = pooled(x, theta)
    a, b, z = y - epsilon, y + epsilon, 1 + h * s**2
    f, g = norm(mu, s).cdf, norm(mu, s * np.sqrt(z)).cdf
    pl_a, pl_b = (np.exp(-h * (u - mu) ** 2 / (2 * z)) / np.sqrt(z) for u in (a, b))
    surrogate = f(b) - f(a) - pl_a * (g(y) - g(a)) - pl_b * (g(b) - g(y))
    plausibility = f(b) - f(a) + pl_a * g(a) + pl_b * (1 - g(b))
    return np.mean(-lam * np.log(surrogate + nu) - (1 - lam) * np.log(plausibility))


def differences(function, point):
    steps = 1e-5 * np.eye(len(point))
    return [(function(point + step)[0] - function(point - step)[0]) / 2e-5 for step in steps]


def test_the_worked_value():
    loss = Loss(np.zeros((1, 1)), np.array([0.5]), 1, 0.01, 0.9, 1e-16)
    assert loss(np.array([0, 0, 0, 0, 0, np.log(2), 0]))[0] == pytest.approx(4.887599152, abs=1e-9)


@pytest.mark.parametrize("shape", [(1, 1, 1), (63, 2, 3), (65, 13, 7), (513, 3, 2), (1100, 1, 5)])
@pytest.mark.parametrize("settings", [(0.01, 0.9, 1e-6), (0.7, 0.4, 1e-3)])
def test_loss_and_gradient(shape, settings):
    x, y, theta = problem(*shape)
    loss = Loss(x, y, shape[2], *settings)
    value, gradient = loss(theta)
    assert value == pytest.approx(definition(x, y, theta, *settings), rel=1e-10)
    assert gradient == pytest.approx(differences(loss, theta), abs=1e-6)


def test_far_rows_and_outliers_stay_finite():
    x, y, theta = problem(20, 2, 3)
    x[0], y[1] = 1e4, 1e4
    value, gradient = Loss(x, y, 3, 0.01, 0.9, 1e-16)(theta)
    assert np.isfinite([value, *gradient]).all()


def test_penalised_objective():
    x, y, _ = problem(40, 3, 4)
    objective = PenalizedLoss(x, y, x[:4], 1.0, True)
    z = 0.3 * np.random.default_rng(0).normal(size=len(objective.start))
    prior = objective.prior(Penalties(2.0, 0.0, 0.0))
    value, gradient = objective(z, prior, 0.01, 0.2)
    expected = differences(lambda point: objective(point, prior, 0.01, 0.2), z)
    assert gradient == pytest.approx(expected, abs=1e-5)
    network = objective.network(z)
    penalty = 0.01 * network.h.mean() + 0.2 * (network.gamma**2).sum(axis=1).mean()
    assert value - objective(z, prior, 0, 0)[0] == pytest.approx(40 * penalty)


def test_networks_predict_and_pool_by_the_hard_rule():
    x, _, theta = problem(30, 2, 4)
    first, second = (
        PrototypeNetwork.unpack(theta, 2),
        PrototypeNetwork.unpack(theta[::-1].copy(), 2),
    )
    assert first.predict(x) == pytest.approx(np.array(pooled(x, theta)))
    both = dc.GRFN(*first.predict(x)).combine(dc.GRFN(*second.predict(x)))
    expected = np.array([both.mu, both.sigma * 2**0.5, both.h / 2])
    assert PrototypeNetwork.pool([first, second]).predict(x) == pytest.approx(expected)
