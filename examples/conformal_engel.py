"""Engel's household budgets: the spread grows with income, and only some scores follow it."""

import matplotlib.pyplot as plt
import statsmodels.api as sm

import dfconf as dc

data = sm.datasets.engel.load_pandas().data.query("income < 3000")
figure, axes = plt.subplots(1, 3, figsize=(15, 4.5), layout="constrained", sharey=True)
for score, ax in zip(("absolute", "normalized", "quantile"), axes, strict=True):
    res = dc.conformal("foodexp ~ income", data, method="split", score=score).fit(rng=0)
    print(score, res.predict_interval({"income": [500, 2000]}).round(), sep="\n")
    res.plot_contours("income", ax=ax).set_title(f"score={score}")
figure.savefig("conformal_engel.png", dpi=80)
