"""Randomisation inference at 100,000 rows, against pyfixest's ``ritest``."""

from contextlib import redirect_stderr
from functools import partial
from io import StringIO

import numpy as np
import pandas as pd
import pyfixest
from timing import Row, best_times, show

import dfconf as dc

N, DRAWS = 100_000, 100


def sample():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(N, 3)), columns=["x", "z", "y"])
    return data.assign(treated=rng.permutation(np.arange(N) % 2), block=rng.integers(0, 50, N))


def ours(formula, data, **options):
    model = dc.experiment(formula, data, treatment="treated", **options)
    return model.fit(m=DRAWS + 1).conf_int()


def theirs(formula, data):
    with redirect_stderr(StringIO()):
        return pyfixest.feols(formula, data).ritest("treated", reps=DRAWS)


def run():
    data = sample()
    for design, formula, options in (
        ("2 covariates", "y ~ treated + x + z", {}),
        ("2 covariates, 50 strata", "y ~ treated + x + z | block", {"strata": "block"}),
    ):
        (own,) = best_times(partial(ours, formula, data, **options), repeats=2)
        # A small run first, which compiles what pyfixest needs.
        theirs(formula, data[:200])
        (peer,) = best_times(partial(theirs, formula, data), repeats=1)
        task = f"`experiment`, n=10⁵, {design}, {DRAWS} draws"
        yield Row(task, "pyfixest `ritest`", own, peer)


if __name__ == "__main__":
    show(run())
