"""The README's picture: the guaranteed band, and the exact region beside the asymptotic one."""

import matplotlib.pyplot as plt
import statsmodels.api as sm

import dfconf as dc

data = sm.datasets.statecrime.load_pandas().data
res = dc.ols("poverty ~ center(hs_grad)", data).fit()
print(res.outer_ellipsoid())

figure, axes = plt.subplots(1, 2, figsize=(11, 4.8), layout="constrained")
res.plot_band("hs_grad", ax=axes[0])
res.plot_region("Intercept", "center(hs_grad)", ax=axes[1])
figure.savefig("states.png", dpi=90)
