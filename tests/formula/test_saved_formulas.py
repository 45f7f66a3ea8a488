"""Spellings that have since taken R's meaning keep the old one in older files (see saved/)."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dfconf as dc

HERE = Path(__file__).parent
ANSWERS = json.loads((HERE / "saved" / "answers.json").read_text())
NEW = pd.read_csv(HERE / "r" / "data.csv").assign(single=lambda d: (d.k / 10).astype("float32"))


@pytest.mark.parametrize("name", ANSWERS)
def test_predictions_are_those_of_the_release(name, tmp_path):
    loaded = dc.load(HERE / "saved" / f"{name}.dfconf")
    loaded.save(tmp_path / "again")
    for results in (loaded, dc.load(tmp_path / "again")):
        np.testing.assert_allclose(results.predict(NEW[36:]), ANSWERS[name], rtol=1e-10)
