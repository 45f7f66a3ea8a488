"""Poverty against high-school graduation in the US states, 2009."""

import statsmodels.api as sm

import dfconf as dc

data = sm.datasets.statecrime.load_pandas().data
res = dc.ols("poverty ~ hs_grad", data).fit()
print(res.summary())
