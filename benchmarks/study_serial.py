"""The coverage of `ols` under dependent errors, as the table in the README. Takes 5 minutes."""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import dfconf as dc

# The rows, and the autoregressive coefficients of the regressor and of the errors.
SERIES = {
    "Regressor and errors AR(0.5), 100 rows": (100, 0.5, 0.5),
    "AR(0.7), 50 rows": (50, 0.7, 0.7),
    "AR(0.9), 100 rows": (100, 0.9, 0.9),
    "A trend, and AR(0.7) errors, 100 rows": (100, None, 0.7),
    "Two unrelated random walks, 100 rows": (100, 1.0, 1.0),
}
PANELS = [(14, 30, "state + year"), (30, 20, "state + year"), (30, 20, "year + state")]


def autoregression(rng, rho, *shape):
    return lfilter([1], [1, -rho], rng.normal(size=(*shape[:-1], shape[-1] + 100)))[..., 100:]


def series(rng, n, rho_x, rho):
    x = np.arange(n) / n if rho_x is None else autoregression(rng, rho_x, n)
    z, y = autoregression(rng, 0.5, n), autoregression(rng, rho, n)
    return pd.DataFrame({"x": x, "z": z, "y": y, "t": range(n)})


def panel(rng, states, years):
    """Half of the states are treated from a random year on. The effect is zero."""
    starts = np.where(
        np.arange(states) % 2, rng.integers(years // 4, 3 * years // 4, states), years
    )
    state, year = np.divmod(np.arange(states * years), years)
    y = autoregression(rng, 0.8, states, years).ravel()
    return pd.DataFrame({"y": y, "x": 1 * (year >= starts[state]), "state": state, "year": year})


def main(runs):
    rng = np.random.default_rng(0)
    print("| Design | `time=` | Undeclared | Newey–West | Width over Newey–West's |")
    print("|---|--:|--:|--:|--:|")
    for name, design in SERIES.items():
        ends = []
        for _ in range(runs):
            data = series(rng, *design)
            declared, plain = (dc.ols("y ~ x + z", data, time=t).fit() for t in ("t", None))
            asked = (declared, None), (plain, None), (declared, "hac")
            ends.append([res.conf_int(kind=kind, terms="x").loc["x"] for res, kind in asked])
        lower, upper = np.transpose(ends)
        covers, widths = ((lower <= 0) & (upper >= 0)).mean(axis=1), upper - lower
        cells = " | ".join(f"{share:.2f}" for share in covers)
        print(f"| {name} | {cells} | {np.median(widths[0] / widths[2]):.1f} |", flush=True)
    for states, years, effects in PANELS:
        fits = (dc.ols(f"y ~ x | {effects}", panel(rng, states, years)).fit() for _ in range(runs))
        covers = np.mean([res.pvalues.x > 0.05 for res in fits])
        print(f"{states} states, {years} years, | {effects}: {covers:.2f}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", dc.DoubtWarning)
    main(int(sys.argv[1]) if sys.argv[1:] else 400)
