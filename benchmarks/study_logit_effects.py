"""Coverage of `ratio` and `slopes` of a `logit`, for docs/evidence.md."""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import dfconf as dc

# The number of rows, and the coefficients of the intercept, the group and the dose.
CASES = [(n, (-1, 1, 1)) for n in (10, 20, 30, 200)] + [(30, (-3, 1, 3)), (60, (-3, 0.5, 0.5))]


def study(n, truth, runs):
    rng, (a, b, c), found = np.random.default_rng(0), truth, []
    group, dose = np.arange(n) % 2, np.linspace(-1, 3, n)
    risk = expit(a + b * group + c * dose)
    effects = {
        "dose": np.mean(c * risk * (1 - risk)),
        "group": np.mean(expit(a + b + c * dose) - expit(a + c * dose)),
    }
    while len(found) < runs:
        y = 1 * (rng.random(n) < risk)
        if not np.ptp(y):
            continue
        res = dc.logit("y ~ group + dose", {"y": y, "group": group, "dose": dose}).fit()
        pieces = np.asarray(res.ratio("-Intercept", "dose").confidence_set())
        row = {"median dose": any(lower <= -a / c <= upper for lower, upper in pieces)}
        for name, effect in effects.items():
            slope = res.slopes(name).iloc[0]
            row[name] = slope.lower <= effect <= slope.upper
        found.append(row | {"separated": res.separated})
    return pd.DataFrame(found).mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore", dc.DfconfWarning)
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    rows = {f"n={n}, {truth}": study(n, truth, runs) for n, truth in CASES}
    print(pd.DataFrame(rows).T.round(3))
