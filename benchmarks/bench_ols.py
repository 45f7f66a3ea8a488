"""`ols` from formula to printed summary, beside statsmodels and pyfixest."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from timing import Row, best_times, peak_megabytes, show

import dfconf as dc

NAMES = [f"x{j}" for j in range(9)]
FORMULA = "y ~ " + " + ".join(NAMES)
ABSORBING = FORMULA + " | firm + year"


def sample(n, effects=False):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.standard_normal((n, 10)), columns=["y", *NAMES], copy=False)
    if effects:
        data = data.assign(firm=rng.integers(0, n // 10, n), year=rng.integers(0, 20, n))
        data["industry"] = rng.integers(0, 50, n)
    return data


def ours(data, formula=FORMULA):
    return str(dc.ols(formula, data).fit().summary())


def run():
    import pyfixest
    import statsmodels.formula.api as smf

    warnings.simplefilter("ignore")
    for n in (100, 1000, 10_000, 100_000, 1_000_000):
        data = sample(n)
        times = best_times(
            lambda data=data: ours(data),
            lambda data=data: str(smf.ols(FORMULA, data).fit(cov_type="HC3").summary()),
            repeats=5 if n > 10**5 else 15,
        )
        yield Row(f"`ols`, n={n:,}, d=10", "statsmodels' HC3", *times)
    data, formula = sample(20_000).assign(f=np.arange(20_000) % 100), "y ~ x0 + C(f)"
    pair = best_times(
        lambda: ours(data, formula),
        lambda: str(smf.ols(formula, data).fit(cov_type="HC3").summary()),
        repeats=3,
    )
    yield Row("`ols`, a factor of 100 levels, n=20,000", "statsmodels' HC3", *pair)
    large = sample(10**7)
    (seconds,) = best_times(lambda large=large: ours(large), repeats=3)
    del large
    yield Row("`ols`, n=10,000,000", "itself at n=1,000,000", seconds, times[0])
    for n, count, formula in (
        (60_000, "two", ABSORBING),
        (60_000, "three", ABSORBING + " + industry"),
        (10**6, "two", ABSORBING),
    ):
        data = sample(n, effects=True)
        times = best_times(
            partial(ours, data, formula),
            lambda d=data, f=formula: pyfixest.feols(f, d, vcov={"CRV1": "firm"}).tidy(),
            repeats=2 if n > 10**5 else 7,
        )
        yield Row(f"`ols`, {count} effects, n={n:,}", "pyfixest", *times)
    start = "from bench_ols import *; data = sample(10**6, True); "
    peer = "import pyfixest; pyfixest.feols(ABSORBING, data, vcov={'CRV1': 'firm'})"
    peaks = (peak_megabytes(start + code) for code in ("ours(data, ABSORBING)", peer))
    yield Row("The same, peak memory with the data", "pyfixest", *peaks, "MB")


if __name__ == "__main__":
    show(run())
