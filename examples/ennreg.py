"""ENNreg on data with a gap and uneven noise, calibrated and held against conformal prediction."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import dfconf as dc

rng = np.random.default_rng(0)


def sample(n):
    left = rng.random(n) < 0.5
    x = np.where(left, rng.uniform(-3, -1, n), rng.uniform(1, 4, n))
    noise = rng.normal(size=n) * np.sqrt(np.where(left, 0.01, 0.3))
    return pd.DataFrame({"x": x, "y": x + np.sin(3 * x) + noise})


train, held_out, test = sample(400), sample(200), sample(2000)
res = dc.ennreg("y ~ x", train).fit(rng=0)
calibrated = res.calibrate(held_out)
conformal = dc.conformal("y ~ x", train, kernel=dc.kernels.Gaussian(0.7), lam=0.01).fit()

# Quiet data, the gap, noisy data, and far outside.
print(calibrated.summary(new=pd.DataFrame({"x": [-2, 0, 2.5, 40]}, index=[-2, 0, 2.5, 40])))
for name, fit in {"belief": res, "calibrated": calibrated, "conformal": conformal}.items():
    lower, upper = fit.predict_interval(test, alpha=0.1).to_numpy().T
    covered = (lower <= test.y) & (test.y <= upper)
    left, right = covered[test.x < 0].mean(), covered[test.x > 0].mean()
    print(f"{name:>10}: covers {covered.mean():.3f} (left {left:.3f}, right {right:.3f})")

figure, axes = plt.subplots(2, 2, figsize=(12, 9), layout="constrained")
res.plot_intervals("x", extend=0.3, ax=axes[0, 0])
calibrated.plot_comparison(conformal, "x", ax=axes[0, 1])
calibrated.plot_calibration(test, ax=axes[1, 0])
res.plot_contour({"x": -2}, conformal=conformal, ax=axes[1, 1])
figure.savefig("ennreg.png", dpi=80)
