"""Engel's household budgets: the spread grows with income, and the t interval is too narrow."""

import matplotlib.pyplot as plt
import statsmodels.api as sm

import dfconf as dc

data = sm.datasets.engel.load_pandas().data
res = dc.sps("foodexp ~ income", data).fit(rng=0)
print(res.compare().loc["income"].unstack())
print(res.test("income = 0.5"))
print(res.band({"income": [500, 1000, 2000]}))

figure, axes = plt.subplots(1, 2, figsize=(11, 4.8), layout="constrained")
res.plot_band("income", ax=axes[0])
res.plot_region("Intercept", "income", ax=axes[1])
figure.savefig("engel.png", dpi=90)
