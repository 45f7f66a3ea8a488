"""A wiggly curve with heavy-tailed noise: the contour of the next response at every x."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import dfconf as dc

rng = np.random.default_rng(0)
data = pd.DataFrame({"x": rng.uniform(size=200)})
data["y"] = np.sin(2 * np.pi * data.x**3) ** 3 + 0.1 * rng.standard_t(5, 200)

res = dc.conformal("y ~ bs(x, df=12)", data).fit(rng=0)
print(res.summary())
contour = res.contour({"x": 0.6})
print("P(0.7 < y < 1.3) lies between", contour.lower(0.7, 1.3), "and", contour.upper(0.7, 1.3))

figure, axes = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
res.plot_contours("x", ax=axes[0])
res.plot_contour({"x": 0.6}, ax=axes[1])
figure.savefig("conformal_spline.png", dpi=90)
