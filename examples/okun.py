"""Okun's law in US quarterly data, with an interval that allows for autocorrelated errors."""

import matplotlib.pyplot as plt
import numpy as np
import statsmodels.api as sm

import dfconf as dc

macro = sm.datasets.macrodata.load_pandas().data
macro = macro.assign(growth=100 * np.log(macro.realgdp).diff(4), change=macro.unemp.diff(4))
res = dc.ols("change ~ growth", macro, time=macro.year + macro.quarter / 4).fit()
print(res.summary())

figure, axes = plt.subplots(1, 2, figsize=(11, 3.6), layout="constrained")
axes[0].plot((macro.year + macro.quarter / 4)[res.resid.index], res.resid)
axes[0].set(xlabel="year", ylabel="residual", title="The residuals move in swings")
res.plot_intervals("growth", kinds=["marginal", "hac", "hc3"], ax=axes[1])
figure.savefig("okun.png", dpi=90)
