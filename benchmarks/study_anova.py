"""Size and power of `anova` beside the F test, for docs/evidence.md."""

import numpy as np
import pandas as pd

import dfconf as dc

FOUR, UNEQUAL = np.repeat(range(4), 6), np.repeat(range(3), [20, 20, 7])
A, B = np.repeat([0, 1], 12), np.tile([0, 1, 2], 8)
ONE_WAY, FACTORIAL = ("y ~ C(g)", {"g": FOUR}), ("y ~ C(a) * C(b)", {"a": A, "b": B})
# The formula and columns, a draw of the response, the runs and m.
DESIGNS = {
    "four groups, an effect": (
        *ONE_WAY, lambda rng: rng.normal(np.array([0, 0, 0.7, 1.6])[FOUR]), 300, 400,
    ),
    "2 × 3, main effects": (*FACTORIAL, lambda rng: rng.normal(0.95 * A + 0.65 * B), 300, 400),
    "2 × 3, an interaction alone": (
        *FACTORIAL, lambda rng: rng.normal(1.4 * (A - 0.5) * (B - 1)), 200, 100,
    ),
    "four groups, lognormal": (*ONE_WAY, lambda rng: rng.lognormal(size=24), 1200, 40),
    "2 × 3, lognormal": (*FACTORIAL, lambda rng: rng.lognormal(size=24), 900, 40),
    "unequal variances": (
        "y ~ C(g)", {"g": UNEQUAL}, lambda rng: rng.normal(0, 1 + 2 * (UNEQUAL == 2)), 300, 100,
    ),
}  # fmt: skip


def rejections(formula, columns, draw, runs, m):
    rng = np.random.default_rng(7)
    fits = (dc.anova(formula, columns | {"y": draw(rng)}).fit(m=m, rng=run) for run in range(runs))
    tables = pd.concat(fit.anova() for fit in fits)
    return (tables[["pvalue", "F_pvalue"]] <= 0.05).groupby(level=0).mean()


if __name__ == "__main__":
    print(pd.concat({name: rejections(*design) for name, design in DESIGNS.items()}).round(3))
