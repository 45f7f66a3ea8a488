"""The table of docs/timeseries.md on records that start at an operating point."""

import warnings

import numpy as np
from scipy.signal import lfilter

import dfconf as dc

BEFORE = 300
MODELS = {
    "output error": ({"nf": 1}, [1, -0.8], ([1], [1])),
    "Box–Jenkins": ({"nc": 1, "nd": 1, "nf": 1}, [1, 0.5, -0.6, -0.8], ([1, 0.5], [1, -0.6])),
}


def record(rng, n, colour):
    """The plant has long run at u = 10, and its sensor reads 20 too high."""
    u = 10 + rng.normal(size=BEFORE + n)
    y = 20 + lfilter([0, 1], [1, -0.8], u) + lfilter(*colour, 0.3 * rng.standard_t(3, len(u)))
    return {"y": y[BEFORE:], "u": u[BEFORE:]}


def main(runs=500):
    warnings.simplefilter("ignore")
    print('| Model | n | `initial="zero"` | `initial="estimate"` | Rejected with b or f halved |')
    print("|---|--:|--:|--:|--:|")
    for name, (orders, truth, colour) in MODELS.items():
        halved = truth * (1 - 0.5 * np.eye(len(truth)))[[0, -1]]
        for n in (30, 100, 400):
            rng, hits = np.random.default_rng(n), []
            for seed in range(runs):
                data = record(rng, n, colour)
                zero, free = (
                    dc.box_jenkins("y ~ u - 1", data, initial=initial, **orders).fit(
                        m=100, rng=seed
                    )
                    for initial in ("zero", "estimate")
                )
                hits.append([zero.contains(truth), free.contains(truth), *~free.contains(halved)])
            zero, free, b, f = np.mean(hits, axis=0)
            print(f"| {name} | {n} | {zero:.3f} | {free:.3f} | {b:.2f}, {f:.2f} |", flush=True)


if __name__ == "__main__":
    main()
