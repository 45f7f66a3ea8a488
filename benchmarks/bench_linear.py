"""Linear SPS against statsmodels, BLAS, cvxpy and a bootstrap."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import Row, best_times, peak_megabytes, show

import dfconf as dc

FORMULA = "y ~ " + " + ".join("abcdefghi")
HC3 = "statsmodels HC3"


def sample(n):
    values = np.random.default_rng(0).normal(size=(10, n))
    return pd.DataFrame(values.T, columns=list("yabcdefghi"), copy=False)


def factor_sample():
    rng, n = np.random.default_rng(0), 20_000
    return pd.DataFrame({"y": rng.normal(size=n), "a": rng.normal(size=n), "g": np.arange(n) % 100})


def ours(data, formula=FORMULA):
    return str(dc.sps(formula, data).fit(rng=0).summary())


def theirs(data, formula=FORMULA):
    import statsmodels.formula.api as smf

    return str(smf.ols(formula, data).fit(cov_type="HC3").summary())


def peak(call):
    return peak_megabytes(f"from {Path(__file__).stem} import *; {call}")


def summaries():
    times = {}
    for n, repeats in ((100, 30), (10**4, 30), (10**5, 10), (10**6, 4)):
        data = sample(n)
        times[n] = best_times(partial(ours, data), partial(theirs, data), repeats=repeats)
        yield Row(f"Formula to summary, n={n:,}, d=10, m=1000", HC3, *times[n])
    memory = [peak(f"{who}(sample(10**6))") for who in ("ours", "theirs")]
    yield Row("Peak memory, n=1,000,000", HC3, *memory, "MB")

    (large,) = best_times(partial(ours, sample(10**7)), repeats=2)
    scaled = "10 × dfconf at n=1,000,000"
    yield Row("Formula to summary, n=10,000,000", scaled, large, 10 * times[10**6][0])
    yield Row(
        "Peak memory, n=10,000,000", scaled, peak("ours(sample(10**7))"), 10 * memory[0], "MB"
    )

    arguments = (factor_sample(), "y ~ a + C(g)")
    factor = best_times(partial(ours, *arguments), partial(theirs, *arguments), repeats=3)
    yield Row("A 100-level factor, n=20,000", HC3, *factor)
    used = peak("ours(factor_sample(), 'y ~ a + C(g)')")
    yield Row("Its peak memory", "", used, None, "MB")


def sums():
    from dfconf._native.bitsums import subset_sums
    from dfconf._runtime import batches, ordered_map, serial_blas
    from dfconf.ranks import Draws

    n, m, draws = 10**5, 1000, Draws(0)
    rows = np.random.default_rng(0).normal(size=(n, 11))
    left, right = np.triu_indices(11)
    signs, products = draws.signs(m, n), rows[:, left] * rows[:, right]

    def block(span):
        first, stop = span.start // 64, -(-span.stop // 64)
        starts = np.minimum(np.arange(64 * (stop - first) + 1), span.stop - span.start)
        return subset_sums(rows[span], left, right, starts, draws.sign_words(m, first, stop))

    def tables(workers):
        return sum(ordered_map(block, batches(n, 12_544), workers))

    with serial_blas:
        one, two, blas = best_times(
            partial(tables, 1), partial(tables, 2), lambda: signs @ products, repeats=30
        )
    task = "The sums with their signs, n=100,000"
    yield Row(f"{task}, one thread", "dgemm on ready-made signs", one, blas)
    yield Row(f"{task}, two threads", "one thread", two, one)


def radius():
    model = dc.sps(FORMULA, sample(1000))

    def solver(name):
        fits = iter([model.fit(rng=0) for _ in range(2)])
        return lambda: next(fits).outer_ellipsoid(solver=name)

    times = best_times(solver("eigen"), solver("sdp"), repeats=2)
    yield Row("Outer radius, d=10, m=1000", "the same through cvxpy", *times)


def bootstrap():
    from arch.bootstrap import IIDBootstrap

    data = sample(10**4)
    model = dc.sps(FORMULA, data)
    y, X = model.endog, np.ascontiguousarray(model.exog)

    def pairs():
        resampler = IIDBootstrap(y, X, seed=0)
        return resampler.conf_int(lambda y, X: np.linalg.lstsq(X, y, rcond=None)[0], reps=999)

    times = best_times(lambda: dc.sps(FORMULA, data).fit(rng=0).conf_int(), pairs, repeats=4)
    yield Row("Formula to intervals, n=10,000", "arch, 999 pairs with lstsq", *times)


def imports():
    codes = ("import dfconf", "from dfconf import sps", "import pandas, scipy.linalg")
    calls = (partial(subprocess.check_call, [sys.executable, "-c", code]) for code in codes)
    *own, peer = best_times(*calls, repeats=10)
    for code, seconds in zip(codes, own, strict=False):
        yield Row(f"`{code}`", f"`{codes[-1]}`", seconds, peer)


def run():
    for part in (summaries, sums, radius, bootstrap, imports):
        yield from part()


if __name__ == "__main__":
    show(run())
