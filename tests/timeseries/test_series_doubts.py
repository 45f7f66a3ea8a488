"""Each check catches its broken case, and is quiet on valid data."""

import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::dfconf.ConvergenceWarning")
STUDY = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/study_doubts_timeseries.py"))


@pytest.mark.parametrize("check", STUDY["BROKEN"])
def test_the_broken_case_is_caught(check):
    rng, make = np.random.default_rng(0), STUDY["BROKEN"][check][1]
    assert sum(check in STUDY["fired"](make(rng)) for _ in range(10)) >= 8


def test_valid_data_rarely_raise_a_doubt():
    rng, alarms = np.random.default_rng(0), Counter()
    for name in [*STUDY["NOISES"]] * 4:
        for model, _ in STUDY["valid_models"](rng, name, 100):
            alarms.update(STUDY["fired"](model))
    assert max(alarms.values(), default=0) <= 1
