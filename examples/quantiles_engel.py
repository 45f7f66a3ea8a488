"""Engel's households: the 0.9 quantile of spending on food, by income."""

from statsmodels.datasets import engel

import dfconf as dc

res = dc.quantreg("foodexp ~ income", engel.load_pandas().data, quantile=0.9).fit()
print(res.summary())
res.plot_band().figure.savefig("quantiles_engel.png", dpi=90)
