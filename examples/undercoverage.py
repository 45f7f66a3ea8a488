"""A small sample whose noise grows with x: t and HC3 intervals undercover, and SPS holds."""

import numpy as np

import dfconf as dc

x, z = np.random.default_rng(0).lognormal(size=(2, 30))
study = dc.coverage_study(
    "~ x + z",
    {"x": x, "z": z},
    params=[1, 1, 1],
    noise=lambda rng, n: x**2 * rng.normal(size=n),
    replications=500,
    rng=0,
)
print(study.summary())
study.plot().figure.savefig("undercoverage.png", dpi=90)
