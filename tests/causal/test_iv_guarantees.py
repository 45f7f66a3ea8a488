"""Coverage, power and false alarms of `iv`, by simulation."""

import numpy as np
import pandas as pd
import pytest

import dfconf as dc


def draw(rng, n=60, strength=0.0, noise="normal", binary=False):
    """The first-stage F is about ``1 + strength``. The first stage's own noise is skewed."""
    w, z, z2 = rng.normal(size=(3, n))
    w, z = (w > 0, z > 0.3) if binary else (w, z)
    u = {
        "normal": rng.normal(size=n),
        "cauchy": rng.standard_cauchy(n),
        "spread": rng.normal(size=n) * (0.2 + z**2) / 2,
        "ties": rng.choice([-1.0, 1.0], n),
    }[noise]
    x = np.sqrt(strength / n) * z / np.std(z) + w + 0.9 * np.tanh(u) + rng.exponential(0.7, n)
    d = pd.DataFrame({"w": w * 1.0, "z": z * 1.0, "z2": z2, "x": x, "y": 1 + w + 2 * x + u})
    return d.sort_values("y")


@pytest.mark.parametrize(
    ("strength", "noise", "binary"),
    [(0, "spread", False), (4, "cauchy", False), (49, "spread", False), (4, "ties", True)],
)
def test_coverage_however_weak_the_instrument(strength, noise, binary, assert_coverage):
    rng, hits = np.random.default_rng(1), []
    for _ in range(150):
        res = dc.iv("y ~ w + [x ~ z]", draw(rng, 60, strength, noise, binary)).fit(
            alpha=0.25, m=200
        )
        hits.append([any(a <= t <= b for a, b in res.confidence_set(name)) for name, t in
                     (("x", 2), ("w", 1))])  # fmt: skip
    own, control = np.transpose(hits)
    assert_coverage(own, 0.75, exact=False)
    assert_coverage(control, 0.75, exact=False)


def test_the_joint_test_holds_with_clusters_and_crossing_effects(assert_coverage):
    rng, hits = np.random.default_rng(2), []
    unit, period = np.repeat(np.arange(16), 5), np.tile(np.arange(5), 16)
    for _ in range(200):
        z, z2, e = rng.normal(size=(3, 80))
        u = rng.standard_t(2, 16)[unit] * (z + period) + e
        d = pd.DataFrame(
            {"z": z, "z2": z2, "x": z + u, "x2": 0.1 * z2 + u**2, "i": unit, "t": period}
        )
        d["y"] = 2 * d.x - d.x2 + unit**2 + np.exp(period) + u
        res = dc.iv("y ~ [x + x2 ~ z + z2] | i + t", d).fit(alpha=0.25, m=200)
        hits.append(res.test("x = 2, x2 = -1").pvalue > 0.25)
    assert_coverage(hits, 0.75, exact=False)


@pytest.mark.parametrize("instruments", ["z", "z + z2"])
def test_a_strong_instrument_costs_little_width(instruments):
    rng, ratios, rejected = np.random.default_rng(3), [], []
    for _ in range(20):
        res = dc.iv(f"y ~ w + [x ~ {instruments}]", draw(rng, 1000, 500)).fit()
        ours, usual = (res.conf_int(kind=k, terms="x").diff(axis=1)[1] for k in (None, "robust"))
        ratios.append((ours / usual).item())
        rejected.append(res.test("x = 1.75").pvalue <= 0.05)
    # A second instrument costs the root of the ratio of the chi-squared quantiles, 1.25.
    assert np.nanmedian(ratios) < (1.15 if instruments == "z" else 1.25 * 1.15)
    assert np.mean(rejected) >= 0.9


def test_a_weak_instrument_and_a_skewed_regressor_raise_no_doubt(assert_coverage):
    rng, quiet = np.random.default_rng(4), []
    for _ in range(100):
        d = draw(rng, 400)
        extra = rng.lognormal(size=400) + np.cumsum(rng.normal(size=400)) / 4
        d = d.sort_index().assign(x=lambda d, e=extra: d.x + e, y=lambda d, e=extra: d.y + 2 * e)
        quiet.append(not dc.iv("y ~ w + [x ~ z]", d).fit().doubts)
    assert_coverage(quiet, 0.99, exact=False)


def test_skewed_noise_makes_the_label_approximate():
    rng = np.random.default_rng(5)
    d = draw(rng, 800, 400).sort_index()
    res = dc.iv("y ~ w + [x ~ z]", d.assign(y=d.y + 4 * rng.exponential(size=800))).fit()
    assert res.guarantee.kind == "approximate" and "exchangeable" not in str(res.summary())


def test_effects_that_differ_a_little_keep_2sls_target_covered(assert_coverage):
    rng, hits = np.random.default_rng(7), []
    for _ in range(60):
        z, z2, u, v = rng.normal(size=(4, 500))
        data = {"z": z, "z2": z2, "x": z + z2 + v, "y": 0.75 * z + 1.25 * z2 + v + 2 * u}
        hits.append(dc.iv("y ~ [x ~ z + z2]", data).fit(m=200).test("x = 1").pvalue > 0.05)
    assert_coverage(hits, 0.95, exact=False)


def test_a_lag_of_the_response_may_be_endogenous_but_not_a_control():
    rng = np.random.default_rng(6)
    z, y = rng.normal(size=(2, 200))
    for t in range(1, 200):
        y[t] += 0.5 * y[t - 1] + z[t]
    d = pd.DataFrame({"y": y, "z": z, "x": z + rng.normal(size=200)})
    assert not dc.iv("y ~ z + [y.shift() ~ z.shift()]", d).fit().doubts
    assert dc.iv("y ~ y.shift() + [x ~ z]", d).fit().doubts[0].check == "lag"
