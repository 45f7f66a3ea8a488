"""A simulated panel in which half of 60 firms are treated from year 5, with a growing effect."""

import numpy as np
import pandas as pd

import dfconf as dc

rng = np.random.default_rng(0)
data = pd.DataFrame({"firm": np.repeat(np.arange(60), 9), "year": np.tile(np.arange(9), 60)})
data["rel"] = np.where(data.firm < 30, data.year - 5, -1)
data["y"] = 0.6 * (data.rel + 1).clip(0) + data.firm / 10 + rng.standard_t(4, len(data))
res = dc.ols("y ~ i(rel, ref=-1) | firm + year", data).fit()
print(res.summary())
res.plot_event_study("rel").figure.savefig("event_study.png", dpi=90)
