"""An unstable plant, identified from 40 samples while a PI controller holds it."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import dfconf as dc

rng, n = np.random.default_rng(0), 40
r = np.repeat(rng.choice([-1.0, 1.0], n // 5), 5)
y, u, integral = np.zeros(n), np.zeros(n), 0.0
for t in range(n):
    if t:
        y[t] = 1.1 * y[t - 1] + 0.5 * u[t - 1] + 0.1 * rng.standard_t(2)
    integral += r[t] - y[t]
    u[t] = 1.0 * (r[t] - y[t]) + 0.2 * integral

# u = (1.2 - q⁻¹) / (1 - q⁻¹) (r - y), so the same filter acts on y and on r.
pi = ([1.2, -1.0], [1.0, -1.0])
data = pd.DataFrame({"y": y, "u": u, "r": r})
res = dc.arx("y ~ u - 1", data, controller=pi, feedforward=pi, reference="r").fit(m=200, rng=0)
print(res.summary())
print("The true plant: p =", res.pvalue([1.1, 0.5]))

figure, axes = plt.subplots(1, 2, figsize=(11, 4.8), layout="constrained")
data[["r", "y"]].plot(ax=axes[0], style=["k--", "-"], xlabel="time")
res.plot_region(ax=axes[1])
figure.savefig("closed_loop.png", dpi=90)
