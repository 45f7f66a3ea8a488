"""ENNreg against vectorised NumPy and scikit-learn's Gaussian process."""

from functools import partial

import numpy as np
from scipy.special import ndtr
from study_evidential import gaussian_process, load
from threadpoolctl import threadpool_limits
from timing import Row, best_times, show

import dfconf as dc
from dfconf._native.ennreg import Loss

D, PROTOTYPES = 13, 30
EPSILON, LAM, NU = 0.01, 0.9, 1e-16


def numpy_loss(features, x_squared, y, theta):
    """The same algorithm in NumPy: matrix products, no loops, and no array of n × J × d."""
    rows, weights = theta[:-D].reshape(PROTOTYPES, -1), np.exp(2 * theta[-D:])
    w, linear, variances = rows[:, :D], features[: D + 1], np.exp(2 * rows[:, -2])
    gammas, features[-1] = np.exp(2 * rows[:, -3]), weights @ x_squared
    sharp = np.outer(gammas, weights)
    gate = np.column_stack([2 * sharp * w, rows[:, -1] - (sharp * w * w).sum(1), -gammas])
    logs, means = gate @ features, rows[:, D : 2 * D + 1] @ linear
    top = logs.max(0)
    u = np.exp(logs - top)
    total = u.sum(0)
    u /= total
    squares = u * u
    mu, v, h = np.einsum("ji,ji->i", u, means), variances @ squares, np.exp(top) * total

    r, s, hv = np.abs(y - mu), np.sqrt(v), h * v
    root = np.sqrt(1 + hv)
    a, b = (r - EPSILON) / s, (r + EPSILON) / s
    z = np.array([a, b, a / root, r / s / root, b / root])
    phi, above = np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi), ndtr(-z)
    pa, pb = np.exp(-0.5 * hv * z[2::2] ** 2) / root
    mass, left, right = above[0] - above[1], above[2] - above[3], above[3] - above[4]
    belief = np.maximum(mass - pa * left - pb * right, 0) + NU
    plausibility = mass + pa * (1 - above[2]) + pb * above[4]
    loss = -np.mean(LAM * np.log(belief) + (1 - LAM) * np.log(plausibility))

    on_b, on_pl = -LAM / belief, (LAM - 1) / plausibility
    both = on_b + on_pl
    fa, fb, ga, gb = -both * phi[0], both * phi[1], both * pa * phi[2], -both * pb * phi[4]
    gr = on_b * (pb - pa) * phi[3]
    pa, pb = pa * (on_pl * (1 - above[2]) - on_b * left), pb * (on_pl * above[4] - on_b * right)
    on_p, wide = -0.5 * hv * (pa * z[2] ** 2 + pb * z[4] ** 2), ga * z[2] + gr * z[3] + gb * z[4]
    on_z = -hv / (1 + hv) * (0.5 * (pa + pb + wide) + on_p)
    d_mu = np.sign(mu - y) / s * (fa + fb + (ga + gr + gb - hv * (pa * z[2] + pb * z[4])) / root)
    d_v = (on_z - 0.5 * (fa * a + fb * b + wide)) / v

    d_means = u * d_mu
    rest = on_z + on_p - 2 * d_v * v - d_mu * mu
    d_logs = u * rest + d_means * means + np.outer(variances, 2 * d_v) * squares
    d_gate = d_logs @ features.T
    first, ones = d_gate[:, :D], d_gate[:, D : D + 1]
    spread = 2 * sharp * w * (2 * first - w * ones)
    scales = spread.sum(1) - 2 * gammas * d_gate[:, -1], 2 * variances * (squares @ d_v), ones
    by_weight = spread.sum(0) - 2 * weights * (x_squared @ (gammas @ d_logs))
    gradient = np.column_stack([2 * sharp * (first - w * ones), d_means @ linear.T, *scales])
    return loss, np.append(gradient, by_weight) / len(y)


def steps(n):
    """The compiled loss and NumPy's on one problem, checked against each other."""
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(n, D)), 0.2 * rng.normal(size=n)
    theta = 0.3 * rng.normal(size=PROTOTYPES * (2 * D + 4) + D)
    theta[-D:] -= np.log(D) / 2
    ours = partial(Loss(x, y, PROTOTYPES, EPSILON, LAM, NU), theta)
    theirs = partial(
        numpy_loss, np.vstack([x.T, np.ones((2, n))]).copy(), x.T.copy() ** 2, y, theta
    )
    np.testing.assert_allclose(np.append(*ours()), np.append(*theirs()), atol=1e-7)
    return ours, theirs


def run():
    with threadpool_limits(1):
        times = best_times(*steps(350), repeats=500)
        task = "ENNreg loss and gradient, n=350, 13 inputs, 30 prototypes"
        yield Row(task, "vectorised NumPy", 1e6 * times[0], 1e6 * times[1], "µs")
        small, large = best_times(steps(1000)[0], steps(100_000)[0], repeats=30)
        task = "ENNreg loss and gradient, n=100,000"
        yield Row(task, "100 × dfconf at n=1,000", 1e3 * large, 1e5 * small, "ms")

    x, y = (part[:350] for part in load("MASS", "Boston", "medv", []))
    fits = best_times(lambda: dc.ENNreg(y, x).fit(rng=0), lambda: gaussian_process(x, y), repeats=3)
    task = "ENNreg default fit with tuning, Boston, n=350, 13 inputs"
    yield Row(task, "scikit-learn Gaussian process, a length scale per input", *fits)


if __name__ == "__main__":
    show(run())
