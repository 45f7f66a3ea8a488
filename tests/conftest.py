import os

# The tests run in several processes, whose BLAS threads would only get in each other's way.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

import pytest
from hypothesis import settings
from scipy.stats import binom

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture
def assert_coverage():
    """Check booleans against a level: on both sides if ``exact``, otherwise from below.

    A correct method fails either side with probability below 1 in 10,000.
    """

    def check(hits, level, *, exact):
        count, runs = int(sum(hits)), len(hits)
        message = f"covered {count / runs:.4f} in {runs} runs at level {level}"
        assert binom.cdf(count, runs, level) > 1e-4, message
        assert not exact or binom.sf(count - 1, runs, level) > 1e-4, message

    return check


@pytest.fixture
def ax():
    import matplotlib.pyplot as plt

    yield plt.subplots()[1]
    plt.close("all")
