"""Intervals that follow a stream whose noise triples halfway."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import dfconf as dc

rng, steps = np.random.default_rng(0), np.arange(1300)
data = pd.DataFrame({"season": np.sin(steps / 40)})
data["y"] = 4 * data.season + rng.normal(0, np.where(steps < 800, 1, 3))

track = dc.conformal("y ~ season", data[:300]).fit(rng=0).track(data[300:], alpha=0.1)
print(track.summary())

figure, axes = plt.subplots(1, 2, figsize=(12, 4.4), layout="constrained")
track.plot(ax=axes[0])
track.plot_coverage(ax=axes[1])
figure.savefig("stream.png", dpi=90)
