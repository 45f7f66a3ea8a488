"""`iv` on a Dask frame gives the answer in memory, for any partitioning."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import dfconf as dc


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 900
    data = pd.DataFrame(rng.normal(size=(n, 5)), columns=["w", "z", "z2", "u", "e"])
    data = data.assign(firm=rng.integers(0, 150, n), year=rng.integers(2000, 2006, n))
    data = data.assign(x=data.z + data.z2 + data.u, state=data.firm // 5, k=rng.uniform(1, 2, n))
    return data.assign(y=data.w + 2 * data.x + data.u + data.e, size=data.firm**2)


@pytest.mark.parametrize(
    ("formula", "options", "partitions"),
    [
        ("y ~ w + w:k + [x ~ z + z2]", {"weights": "k"}, 3),
        ("y ~ w + [x ~ z]", {"groups": "state"}, 2),
        ("y ~ w + size + [x ~ z + z2] | firm + year", {}, 3),
    ],
)
def test_the_answer_is_the_one_in_memory(data, formula, options, partitions, tmp_path):
    expected = dc.iv(formula, data, **options).fit(m=200)
    with dask.config.set({"dataframe.shuffle.method": "tasks"}):
        found = dc.iv(formula, dd.from_pandas(data, npartitions=partitions), **options).fit(m=200)
    found.save(tmp_path / "fit")
    for res in (found, dc.load(tmp_path / "fit")):
        for kind in (None, "robust", "asymptotic"):
            pd.testing.assert_frame_equal(res.conf_int(kind=kind), expected.conf_int(kind=kind))
        assert res.rsquared == pytest.approx(expected.rsquared)
        assert str(res.summary()) == str(expected.summary())
    with pytest.raises(dc.InputError, match="keeps no rows"):
        found.predict()


def test_dependence_along_the_rows_widens_the_set(data, tmp_path):
    z, e = lfilter([1], [1, -0.9], data[["z", "e"]].T)
    lazy = dd.from_pandas(data.assign(z=z, x=z + data.u, y=z + data.u + e), npartitions=2)
    with pytest.warns(dc.DoubtWarning, match="autocorrelated"):
        found = dc.iv("y ~ [x ~ z]", lazy).fit(m=200)
    narrow = dc.iv("y ~ [x ~ z]", lazy, time=False).fit(m=200)
    assert np.ptp(found.conf_int().loc["x"]) > 2 * np.ptp(narrow.conf_int().loc["x"])
    found.save(tmp_path / "fit")
    assert str(dc.load(tmp_path / "fit").summary()) == str(found.summary())


def test_an_absorbed_instrument_is_named(data):
    with pytest.raises(dc.InputError, match="absorb 'size'"):
        dc.iv("y ~ [x ~ size] | firm", dd.from_pandas(data, npartitions=2))
