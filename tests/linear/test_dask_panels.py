"""Absorbed effects on a Dask frame give the answer in memory, for any partitioning."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import dfconf as dc


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 900
    data = pd.DataFrame(rng.normal(size=(n, 3)), columns=["x", "z", "y"])
    data = data.assign(firm=rng.integers(0, 250, n), year=rng.integers(2000, 2006, n))
    # Dropping the one row of 1990 leaves its firm alone, and dropping that leaves 1991 alone.
    data.loc[:2, ["firm", "year"]] = [[300, 1990], [300, 1991], [5, 1991]]
    data = data.assign(trade=rng.choice(list("abc"), n))
    data = data.assign(state=data.firm // 5, w=rng.uniform(1, 2, n), size=data.firm**2)
    return data.assign(y=data.y + data.x + data.firm + data.year, z=data.z.mask(data.z > 2))


@pytest.mark.parametrize(
    ("formula", "options", "partitions"),
    [
        ("y ~ x + z | firm", {}, 1),
        ("y ~ x + z + size | firm + year", {}, 4),
        ("y ~ x + z | firm + year", {"weights": "w", "groups": "state"}, 3),
        ("y ~ center(x) * z | firm + year + trade", {}, 5),
    ],
)
def test_the_answer_is_the_one_in_memory(data, formula, options, partitions, tmp_path):
    expected = dc.ols(formula, data, **options).fit(m=200)
    with dask.config.set({"dataframe.shuffle.method": "tasks"}):
        found = dc.ols(formula, dd.from_pandas(data, npartitions=partitions), **options).fit(m=200)
    found.save(tmp_path / "fit")
    for res in (found, dc.load(tmp_path / "fit")):
        for kind in (None, "cluster", "asymptotic"):
            pd.testing.assert_frame_equal(res.conf_int(kind=kind), expected.conf_int(kind=kind))
        assert res.rsquared == pytest.approx(expected.rsquared)
        assert (res.nobs, res.n_singletons) == (expected.nobs, expected.n_singletons)
        assert str(res.summary()) == str(expected.summary())
    with pytest.raises(dc.InputError, match="cannot predict"):
        found.predict(data)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x | year + firm", {}, "most levels first"),
        ("y ~ x | firm[z]", {}, "Varying slopes"),
        ("y ~ x | firm^year", {}, "one column"),
        ("y ~ x | firm", {"groups": "year"}, "lie in one group"),
        ("y ~ size | firm", {}, "absorb every term"),
    ],
)
def test_what_dask_cannot_absorb_is_named(data, formula, options, message):
    with pytest.raises(dc.InputError, match=message):
        dc.ols(formula, dd.from_pandas(data, npartitions=2), **options).fit(m=20)
