"""A fit on Parquet files several times larger than the memory of the workers."""

import tempfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from timing import Row, best_times, own_peak_megabytes, show

import dfconf as dc

PARTS, ROWS, LIMIT = 200, 250_000, 500
FORMULA = "y ~ " + " + ".join("abcdefghi")


def run():
    megabytes = PARTS * ROWS * 80 / 1e6
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit=f"{LIMIT}MB",
        host="127.0.0.1",
        dashboard_address=None,
    )
    with tempfile.TemporaryDirectory() as folder, cluster, Client(cluster) as client:
        rng = np.random.default_rng(0)
        for number in range(PARTS):
            part = pd.DataFrame(rng.normal(size=(ROWS, 10)), columns=list("yabcdefghi"))
            part.to_parquet(Path(folder) / f"{number:03}.parquet", use_dictionary=False)
        data = dd.read_parquet(folder)
        small = pd.concat([part] * 4, ignore_index=True)
        (in_memory,) = best_times(lambda: dc.sps(FORMULA, small).fit(rng=0).summary(), repeats=3)
        (spread,) = best_times(lambda: dc.sps(FORMULA, data).fit(rng=0).summary(), repeats=1)
        peak = max(client.run(own_peak_megabytes).values())
    task = f"Dask, n={PARTS * ROWS:,} ({megabytes:,.0f} MB) on two workers of {LIMIT} MB"
    yield Row(task, "the in-memory time per row", spread, in_memory * PARTS / 4)
    yield Row("Peak memory of a worker", "its limit", peak, LIMIT, "MB")


if __name__ == "__main__":
    show(run())
