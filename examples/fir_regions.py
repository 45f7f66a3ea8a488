"""A second-order FIR system: the exact region shrinks to the asymptotic ellipse as n grows."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.signal import lfilter

import dfconf as dc

rng = np.random.default_rng(0)
figure, axes = plt.subplots(1, 2, figsize=(12, 5), layout="constrained")
for n, ax in zip((25, 400), axes, strict=True):
    u = lfilter([1], [1, -0.75], rng.normal(size=n + 2))
    y = lfilter([0, 0.7, 0.3], [1], u) + rng.laplace(0, np.sqrt(0.05), n + 2)
    res = dc.arx("y ~ u - 1", {"y": y, "u": u}, na=0, nb=2).fit(m=100, q=5, rng=0)
    print(res.undermodelling(extra=3))
    res.plot_region(ax=ax).set_title(f"n = {n}; the star is the truth")
    ax.plot(0.7, 0.3, "*", color="black")
figure.savefig("fir_regions.png", dpi=85)
