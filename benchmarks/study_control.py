"""The tables of docs/control.md. Name parts to run only those: coverage, widths, verdicts."""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import chi2

import dfconf as dc

A, B, GAIN = np.array([1, -1.2, 0.5]), np.array([0, 1, 0.5]), 0.2
TRUTH, OMEGA = np.array([1.2, -0.5, 1, 0.5]), np.linspace(0, np.pi, 40)
RESPONSE = np.polyval(B, np.exp(1j * OMEGA)) / np.polyval(A, np.exp(1j * OMEGA))
NOISES = {
    "Laplace": lambda rng, n: rng.laplace(0, 0.2, n),
    "Cauchy": lambda rng, n: 0.05 * rng.standard_cauchy(n),
    "time-varying": lambda rng, n: rng.normal(0, np.geomspace(0.05, 0.5, n)),
}
LOOPS = {
    "open": {},
    "closed": {"controller": GAIN, "reference": "r"},
    "closed, law unknown": {"reference": "r"},
}


def record(rng, noise, gain=0.0, a=A, b=B):
    """``A y = B u + w`` under ``u = r - gain y``."""
    r = rng.normal(size=len(noise))
    y = lfilter([1], np.add(a, gain * np.asarray(b)), lfilter(b, 1, r) + noise)
    return pd.DataFrame({"y": y, "u": r - gain * y, "r": r})


def model(rng, noise, loop="open", instruments="auto"):
    data = record(rng, noise, GAIN * (loop != "open"))
    return dc.arx("y ~ u - 1", data, na=2, nb=2, instruments=instruments, **LOOPS[loop])


def holds(band, response):
    """Whether a frame of `frequency_response` holds these complex values throughout."""
    turn = np.degrees(np.angle(response / band.response.to_numpy()))
    size, phase = np.abs(response), band.phase.to_numpy() + turn
    lower, upper = (band.filter(like=end).to_numpy().T for end in ("lower", "upper"))
    inside = (lower[0] <= size) & (size <= upper[0])
    return (inside & (lower[1] - 1e-9 <= phase) & (phase <= upper[1] + 1e-9)).all(axis=-1)


def hits(res):
    """Whether the region, the gain and the Bode band cover, and whether the gain is bounded."""
    _, lower, upper = res.dc_gain().iloc[0]
    band = holds(res.frequency_response(OMEGA), RESPONSE)
    return res.contains(TRUTH), lower <= RESPONSE[0].real <= upper, band, np.isfinite(upper)


def coverage(runs=2000):
    print("| Loop | Noise | n | Region | Gain | Whole Bode band | Gain is bounded |")
    print("|---|---|--:|--:|--:|--:|--:|")
    rng = np.random.default_rng(0)
    for loop in LOOPS:
        for name, noise in NOISES.items():
            for n in (50, 400):
                fits = (model(rng, noise(rng, n), loop).fit(m=100, rng=rng) for _ in range(runs))
                rates = " | ".join(f"{x:.3f}" for x in np.mean([*map(hits, fits)], axis=0))
                print(f"| {loop} | {name} | {n} | {rates} |", flush=True)


def width_ratios(rng, loop, scale):
    """Over the shadow of the Wald ellipsoid of least squares on all rows."""
    fitted = model(rng, rng.laplace(0, scale / 2**0.5, 400), loop)
    y, u = fitted.endog, fitted.exog[:, 0]
    lags = np.column_stack([y[1:-1], y[:-2], u[1:-1], u[:-2]])
    variance = np.linalg.lstsq(lags, y[2:], rcond=None)[1] / (len(lags) - 4)
    shadow = 2 * np.sqrt(chi2.ppf(0.95, 4) * variance * np.diag(np.linalg.inv(lags.T @ lags)))
    return np.ptp(fitted.fit(rng=rng).conf_int().to_numpy(), axis=1) / shadow


def widths(runs=100):
    print("| Loop | Noise over input | y.L1 | y.L2 | u.L1 | u.L2 |\n|---|--:|--:|--:|--:|--:|")
    rng = np.random.default_rng(0)
    for loop in LOOPS:
        for scale in (0.1, 0.3, 1.0):
            ratios = np.median([width_ratios(rng, loop, scale) for _ in range(runs)], axis=0)
            print(f"| {loop} | {scale} | {' | '.join(f'{x:.2f}' for x in ratios)} |", flush=True)


def verdict(rng, pole, gain):
    data = record(rng, rng.laplace(0, 0.2, 200), gain, [1, -pole], [0, 1])
    loop = {"controller": gain, "reference": "r"} if gain else {}
    res = dc.arx("y ~ u - 1", data, instruments="auto", **loop).fit(m=100, rng=rng)
    return res.is_stable().verdict


def finds_orders(rng):
    data = record(rng, rng.laplace(0, 0.2, 500))
    return dc.select_orders("y ~ u", data).best == {"na": 2, "nb": 2, "nk": 1}


def whiteness(rng, noise, nb=2):
    res = dc.arx("y ~ u", record(rng, noise), na=2, nb=nb).fit(m=20, rng=0)
    return res.whiteness().pvalue.to_numpy() <= 0.05


def verdicts(runs=500):
    rng = np.random.default_rng(0)
    for gain in (0.0, 0.5):
        for pole in (0.9, 1.0, 1.001, 1.05):
            found = pd.Series([verdict(rng, pole, gain) for _ in range(runs)])
            print(f"feedback {gain}, pole {pole}:", found.value_counts(normalize=True).to_dict())
    print("select_orders is right in", np.mean([finds_orders(rng) for _ in range(runs)]))
    coloured = {"MA(0.4)": lambda rng, n: lfilter([1, 0.4], 1, rng.normal(0, 0.3, n))}
    for name, noise in (NOISES | coloured).items():
        rates = np.mean([whiteness(rng, noise(rng, 400)) for _ in range(runs)], axis=0)
        print(f"whiteness rejects (residuals, input) under {name} noise:", rates)
    rates = np.mean([whiteness(rng, rng.laplace(0, 0.2, 400), 1) for _ in range(runs)], axis=0)
    print("and with a lag of the input left out:", rates)


if __name__ == "__main__":
    warnings.simplefilter("ignore", dc.DfconfWarning)
    for part in (coverage, widths, verdicts):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
