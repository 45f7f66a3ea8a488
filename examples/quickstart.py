"""Food expenditure against income in Engel's 1857 household budgets."""

import statsmodels.api as sm

import dfconf as dc

res = dc.sps("foodexp ~ income", sm.datasets.engel.load_pandas().data).fit(rng=0)
print(res.summary())
