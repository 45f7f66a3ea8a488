"""What the checks of the data add to the time from formula to summary."""

import time
import warnings
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from timing import Row, show

import dfconf as dc
from dfconf._inference.checks.linear import LinearChecks


def with_and_without(model, repeats):
    """Both come from the same calls, as the checks can take less than two calls differ by."""
    found, spent, check = [], [0.0], LinearChecks.of

    def timed(*arguments):
        start = time.perf_counter()
        findings = check(*arguments)
        spent[0] = time.perf_counter() - start
        return findings

    for _ in range(repeats):
        start = time.perf_counter()
        with patch.object(LinearChecks, "of", timed):
            str(model().fit().summary())
        found.append([time.perf_counter() - start - spent[0], spent[0]])
    rest, checks = np.min(found, axis=0)
    return rest + checks, rest


def run():
    warnings.simplefilter("ignore", dc.DoubtWarning)
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 3)), columns=["y", "x", "z"])
    times = with_and_without(partial(dc.ols, "y ~ x + z", data), 20)
    yield Row("`ols`, n=1,000", "itself without the checks", *times)


if __name__ == "__main__":
    show(run())
