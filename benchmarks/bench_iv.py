"""`iv` from formula to printed summary, beside linearmodels."""

import numpy as np
import pandas as pd
from linearmodels.iv import IV2SLS
from timing import Row, best_times, show

import dfconf as dc

CONTROLS = [f"w{j}" for j in range(5)]
FORMULA = f"y ~ 1 + {' + '.join(CONTROLS)} + [x ~ z]"


def sample(n):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(n, 8)), columns=[*CONTROLS, "z", "u", "v"])
    return data.eval("x = z + u + v\ny = x + u")


def run():
    for n in (1000, 100_000):
        data = sample(n)
        times = best_times(
            lambda data=data: str(dc.iv(FORMULA, data).fit().summary()),
            lambda data=data: str(IV2SLS.from_formula(FORMULA, data).fit().summary),
        )
        yield Row(f"`iv`, n={n:,}, 5 controls", "linearmodels' `IV2SLS`", *times)


if __name__ == "__main__":
    show(run())
