import os
import time

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_worker
from joblib import parallel_config

import dfconf as dc

FORMULA = "y ~ center(x) + standardize(np.log(z)) + g + I(x > 0)"


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 3000
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=n) + np.arange(n) / n,
            "z": rng.lognormal(size=n),
            "g": np.repeat(["c", "a", "b"], n // 3),
            "firm": rng.integers(0, 150, n).astype(str),
            "w": rng.integers(0, 5, n),
        }
    )
    frame["y"] = frame.x + rng.laplace(size=n)
    frame.loc[rng.integers(0, n, 40), "x"] = np.nan
    frame.loc[1000:1300, "y"] = np.nan
    frame.loc[5, ["g", "firm"]] = None
    return frame


def cut(frame, edges):
    spans = list(zip([0, *edges], [*edges, len(frame)], strict=True))
    return dd.from_map(lambda span: frame.iloc[span[0] : span[1]], spans, meta=frame.iloc[:0])


def assert_same(res, expected, data):
    assert (res.nobs, res.n_dropped) == (expected.nobs, expected.n_dropped)
    pd.testing.assert_frame_equal(res.compare(), expected.compare(), rtol=1e-9, atol=1e-12)
    pd.testing.assert_frame_equal(res.band(data[::97]), expected.band(data[::97]), rtol=1e-9)
    assert res.rank(expected.params + 0.02) == expected.rank(expected.params + 0.02)
    assert str(res.summary()) == str(expected.summary())


@pytest.mark.parametrize("edges", [[], [1, 1, 65, 1001, 1290, 2999], list(range(250, 3000, 250))])
@pytest.mark.parametrize(
    "options", [{}, {"weights": "w", "groups": "firm"}, {"block_size": 7, "ridge": 3.0}]
)
def test_any_partitioning_gives_the_in_memory_answer(data, edges, options):
    res = dc.sps(FORMULA, cut(data, edges), **options).fit(m=100, rng=3)
    assert_same(res, dc.sps(FORMULA, data, **options).fit(m=100, rng=3), data)


def test_subset_categories_and_saving(data, tmp_path):
    data = data.assign(g=pd.Categorical(data.g, ["z", "c", "b", "a"]))
    lazy = dd.from_pandas(data, npartitions=4)
    dc.sps("y ~ g + C(w)", lazy, subset=lazy.z > 1).fit(m=100, rng=0).save(tmp_path / "fit")
    res = dc.load(tmp_path / "fit")
    assert_same(res, dc.sps("y ~ g + C(w)", data, subset=data.z > 1).fit(m=100, rng=0), data)
    for needs_rows in (lambda: res.resid, lambda: res.ols, res.predict):
        with pytest.raises(dc.InputError, match="keeps no rows"):
            needs_rows()


def demean(x):
    return x - x.mean()


@pytest.mark.parametrize(
    ("term", "options", "message"),
    [
        ("bs(x, df=4)", {}, r"bs\(x, df=4\) depends on other rows"),
        ("x.shift()", {}, r"x.shift\(\) depends"),
        ("I(x - x.mean())", {}, r"x.mean\(\) depends"),
        ("x.rank()", {}, r"x.rank\(\) depends"),
        ("demean(x)", {}, r"demean\(x\) depends"),
        ("center(center(x) ** 2)", {}, "nested"),
        ("firm", {}, "as text"),
        ("nothing", {}, "no column"),
        ("x", {"missing": "raise"}, "missing"),
        ("x", {"noise": "exchangeable"}, "pandas"),
        ("x", {"weights": np.ones(3000)}, "names of its columns"),
    ],
)
def test_refusals(data, term, options, message):
    with pytest.raises(dc.InputError, match=message):
        dc.sps(f"y ~ {term}", cut(data, [700]), **options).fit()


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster, set_as_default=False) as c,
    ):
        yield c


def test_a_cluster_that_loses_a_worker_mid_run(data, client, tmp_path):
    dd.from_pandas(data, npartitions=12).to_parquet(tmp_path / "data")
    armed, fired = tmp_path / "armed", tmp_path / "fired"

    def stop_a_worker_once(part):
        get_worker()
        if armed.exists() and part.index[0] == 1500 and not fired.exists():
            fired.touch()
            time.sleep(0.2)
            os._exit(1)
        return part

    with client.as_current():
        lazy = dd.read_parquet(tmp_path / "data")
        lazy = lazy.map_partitions(stop_a_worker_once, meta=lazy._meta)
        model = dc.sps(FORMULA, lazy, weights="w", groups="firm")
        calm = model.fit(m=100, rng=3)
        armed.touch()
        disturbed = model.fit(m=100, rng=3)
    assert fired.exists()
    assert disturbed.compare().equals(calm.compare())
    assert_same(calm, dc.sps(FORMULA, data, weights="w", groups="firm").fit(m=100, rng=3), data)


def test_a_coverage_study_on_a_cluster(data, client):
    options = {"replications": 45, "m": 40, "rng": 0}
    with client.as_current(), parallel_config("dask"):
        remote = dc.coverage_study("y ~ x", data[:40], **options)
    assert remote.frame.equals(dc.coverage_study("y ~ x", data[:40], **options).frame)
