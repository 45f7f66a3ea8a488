import os
import time
from contextlib import nullcontext

import dask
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
        lazy = lazy.map_partitions(stop_a_worker_once, meta=lazy)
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


def restless(frame, partitions, across):
    """Rows come in a new order at each pass; ``across`` partitions too."""
    rng, spans = np.random.default_rng(0), np.array_split(np.arange(len(frame)), partitions)
    if across:
        whole = dd.from_map(lambda _: frame.iloc[rng.permutation(len(frame))], [0], meta=frame[:0])
        return whole.repartition(npartitions=partitions)
    return dd.from_map(
        lambda j: frame.iloc[rng.permutation(spans[j])], range(partitions), meta=frame[:0]
    )


def assert_same_intervals(lazy, data):
    fits = [
        dc.sps("y ~ center(x) + g", frame, weights="w", groups="firm").fit(m=100, rng=3)
        for frame in (lazy, data)
    ]
    pd.testing.assert_frame_equal(*(res.conf_int() for res in fits), rtol=1e-9)


@pytest.mark.parametrize("across", [False, True])
def test_clusters_follow_their_labels_when_rows_move(data, across):
    assert_same_intervals(restless(data, 5, across), data)


@pytest.mark.parametrize("method", ["disk", "tasks", "p2p"])
def test_clusters_after_a_merge_or_a_shuffle(data, client, method):
    lazy = dd.from_pandas(data, npartitions=4)
    table = dd.from_pandas(pd.DataFrame({"w": range(5), "other": 1.0}), npartitions=2)
    scheduler = client.as_current() if method == "p2p" else dask.config.set(scheduler="threads")
    with scheduler, dask.config.set({"dataframe.shuffle.method": method}):
        assert_same_intervals(lazy.merge(table, on="w", broadcast=False), data)
        assert_same_intervals(lazy.shuffle("z").repartition(npartitions=6), data)


def test_what_goes_by_position_notices_that_rows_move(data):
    with pytest.raises(dc.InputError, match="go by position"):
        dc.sps("y ~ x", restless(data, 3, False), block_size=5).fit(m=40)
    with pytest.warns(dc.InputWarning, match="seed will not repeat"):
        res = dc.sps("y ~ x", restless(data, 3, False)).fit(m=40, rng=0)
    pd.testing.assert_series_equal(res.params, dc.sps("y ~ x", data).fit(m=40, rng=0).params)


def test_levels_that_each_partition_finds_are_ordered_as_in_pandas(data):
    data = data.assign(firm="f" + data.firm)
    kinds = {"g": "category", "firm": "category"}
    assert_same_intervals(cut(data, [10, 1000, 2000]).astype(kinds), data.astype(kinds))


def test_progress_on_a_cluster_stays_off_standard_output(data, client, monkeypatch, capsys):
    steps = []
    monkeypatch.setattr("dfconf._inference.partitioned.rows.on_terminal", lambda: True)
    monkeypatch.setattr(
        "dfconf._inference.partitioned.rows.progress", lambda *_: nullcontext(steps.append)
    )
    with client.as_current():
        assert_same_intervals(dd.from_pandas(data, npartitions=4), data)
    assert len(steps) >= 16 and not capsys.readouterr().out
