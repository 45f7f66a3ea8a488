"""Daily returns of the S&P 500 in 2017 and 2018, from the data that the arch package ships."""

import matplotlib.pyplot as plt
from arch.data import sp500

import dfconf as dc

history = 100 * sp500.load()["Adj Close"].pct_change().to_frame("r")
returns, month_before = history.loc["2017":"2018"], history.loc["2016-12"]
start = (month_before.r**2).mean()
res = dc.garch("r", returns, initial=start).fit(m=100, rng=0)
print(res.summary())
print("Constant variance: p =", res.pvalue([returns.r.var(), 0, 0]))

figure, axes = plt.subplots(1, 2, figsize=(11, 4.8), layout="constrained")
returns.r.abs().plot(ax=axes[0], color="0.7", label="absolute return (%)", legend=True)
res.conditional_volatility.plot(ax=axes[0], label="estimated volatility", legend=True)
res.plot_region("alpha[1]", "beta[1]", ax=axes[1])
figure.savefig("garch_sp500.png", dpi=90)
