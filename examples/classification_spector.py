"""Spector and Mazzeo's 32 students: did a new teaching method (PSI) improve their grades?"""

import matplotlib.pyplot as plt
import statsmodels.api as sm

import dfconf as dc

data = sm.datasets.spector.load_pandas().data
res = dc.classification("GRADE ~ GPA + TUCE + PSI", data).fit(rng=0)
print(res.summary())
print("Every student has the same chance of 1 in 3: p =", res.pvalue_function(1 / 3))

simple = dc.classification("GRADE ~ center(GPA)", data).fit(rng=0)
figure, axes = plt.subplots(1, 3, figsize=(15, 5), layout="constrained")
simple.plot_ranks(ax=axes[0])
simple.plot_candidates("GPA", ax=axes[1])
res.plot_band("GPA", at={"PSI": 1}, ax=axes[2])
figure.savefig("classification_spector.png", dpi=80)
