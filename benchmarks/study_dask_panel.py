"""A panel several times larger than a worker's memory. The answer must be that in memory."""

import os
import signal
import tempfile
import threading
from functools import partial
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from timing import Row, best_times, own_peak_megabytes, show

import dfconf as dc

PARTS, ROWS, LIMIT = 320, 100_000, 500
FIRMS, YEARS = 100_000, 20
FORMULA = "y ~ " + " + ".join("abcdefghi") + " | firm + year"


def part(number):
    """Each firm's rows are scattered over all the files."""
    rng = np.random.default_rng(number)
    data = pd.DataFrame(rng.normal(size=(ROWS, 10)), columns=list("yabcdefghi"))
    return data.assign(firm=rng.integers(0, FIRMS, ROWS), year=rng.integers(0, YEARS, ROWS))


def run():
    # The shuffle's buffers default to over 1 GB, and Arrow's allocator keeps what it has freed.
    dask.config.set({f"distributed.p2p.{kind}.buffer": "20 MiB" for kind in ("comm", "storage")})
    # The imports take half of such a small worker, so one that paused might never resume.
    dask.config.set({"distributed.worker.memory.pause": False})
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit=f"{LIMIT}MB",
        host="127.0.0.1",
        dashboard_address=None,
    )
    whole = pd.concat(map(part, range(PARTS)), ignore_index=True)
    found, peaks = [], []

    def fit(data):
        found.append(dc.ols(FORMULA, data).fit().conf_int())

    (in_memory,) = best_times(partial(fit, whole), repeats=1)
    del whole
    with tempfile.TemporaryDirectory() as folder, cluster, Client(cluster) as client:
        for number in range(PARTS):
            part(number).to_parquet(Path(folder) / f"{number:03}.parquet", use_dictionary=False)

        def kill_a_worker():
            peaks.extend(client.run(own_peak_megabytes).values())
            os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)

        threading.Timer(in_memory, kill_a_worker).start()
        (seconds,) = best_times(partial(fit, dd.read_parquet(folder)), repeats=1)
        assert peaks, "the fit ended before a worker was killed"
        peaks.extend(client.run(own_peak_megabytes).values())
    pd.testing.assert_frame_equal(*found)
    size = f"n={PARTS * ROWS:,} ({PARTS * ROWS * 96 / 1e6:,.0f} MB) on two workers of {LIMIT} MB"
    yield Row(f"Two effects, {size}, one killed in mid-run", "in memory", seconds, in_memory)
    yield Row("Peak memory of a worker", "its limit", max(peaks), LIMIT, "MB")


if __name__ == "__main__":
    show(run())
