"""Coverage and power of `poisson`, and of `logit` with clusters, for docs/evidence.md."""

import sys
import warnings

import numpy as np
import pandas as pd

import dfconf as dc


def counts(rng, n, size):
    """Two groups with a rate ratio of e. With a ``size`` the counts are negative binomial."""
    x = np.arange(n) % 2
    means = 3 * np.exp(x) * (rng.gamma(size, 1 / size, n) if size else 1)
    return dc.poisson("y ~ x", {"x": x, "y": rng.poisson(means)})


def clustered(rng, n, size):
    """Clusters of ``size`` rows share x, and half of the time their outcome too."""
    cluster = np.arange(n) // size
    x = cluster % 2
    errors = rng.logistic(size=(2, n))
    shared = np.where(rng.random(n) < 0.5, errors[0, cluster], errors[1])
    return dc.logit("y ~ x", {"x": x, "y": 1 * (x - 0.5 > shared)}, groups=cluster)


CASES = [(counts, n, size) for size in (None, 1) for n in (10, 30, 200)] + [(clustered, 400, 10)]


def study(make, n, size, runs):
    rng, found = np.random.default_rng(0), []
    for _ in range(runs):
        res = make(rng, n, size).fit()
        (lower, upper), wald = (res.conf_int(kind=k, terms="x").iloc[0] for k in (None, "wald"))
        found.append([lower <= 1 <= upper, lower > 0, (upper - lower) / np.ptp(wald)])
    covers, power, widths = np.transpose(found)
    return {"covers": covers.mean(), "power": power.mean(), "width": np.median(widths)}


if __name__ == "__main__":
    warnings.simplefilter("ignore", dc.DfconfWarning)
    runs = int(sys.argv[1]) if sys.argv[1:] else 200
    rows = {
        f"{make.__name__}, n={n}, size={size}": study(make, n, size, runs)
        for make, n, size in CASES
    }
    print(pd.DataFrame(rows).T.round(3))
