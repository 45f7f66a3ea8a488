"""Grunfeld's investment panel: 11 firms are too few clusters for the usual asymptotics."""

import matplotlib.pyplot as plt
import statsmodels.api as sm

import dfconf as dc

data = sm.datasets.grunfeld.load_pandas().data
res = dc.sps("invest ~ value + capital + firm", data, groups="firm").fit(rng=0)
print(res.summary())

figure, axes = plt.subplots(1, 2, figsize=(11, 4.4), layout="constrained")
res.plot_intervals(["value", "capital"], ax=axes[0])
res.plot_ranks("value", "capital", ax=axes[1])
figure.savefig("grunfeld.png", dpi=90)
