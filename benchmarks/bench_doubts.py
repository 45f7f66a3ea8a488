"""What the checks of the data add to the time from formula to summary."""

import time
import warnings
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from timing import Row, show

import dfconf as dc
from dfconf._base.results import Results


def with_and_without(model, repeats):
    """Both come from the same calls, as the checks can take less than two calls differ by."""
    found = []
    for _ in range(repeats):
        start = time.perf_counter()
        with patch.object(Results, "_doubts", ()):
            res = model().fit(rng=0)
        fitted = time.perf_counter()
        len(res.doubts)
        checks = time.perf_counter() - fitted
        str(res.summary())
        found.append([time.perf_counter() - start - checks, checks])
    rest, checks = np.min(found, axis=0)
    return rest + checks, rest


def run():
    warnings.simplefilter("ignore", dc.DoubtWarning)
    rng = np.random.default_rng(0)
    for model, n, noise in [
        *((dc.sps, n, "sound") for n in (30, 2000, 10**5)),
        *((dc.sps, n, "skewed") for n in (100, 2000)),
        *((dc.conformal, n, "sound") for n in (100, 2000)),
        (dc.kernel_ridge, 200, "sound"),
    ]:
        data = pd.DataFrame(rng.normal(size=(n, 3)), columns=["y", "x", "z"])
        data["y"] = data.x + (np.exp(data.y) if noise == "skewed" else data.y)
        task = f"{model.__self__.__name__}, n={n:,}, {noise} data"
        yield Row(task, "no checks", *with_and_without(partial(model, "y ~ x + z", data), 100))


if __name__ == "__main__":
    show(run())
