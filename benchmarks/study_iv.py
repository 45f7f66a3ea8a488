"""The coverage and width of `iv` beside the asymptotic methods, as in docs/instruments.md."""

import sys
import warnings

import numpy as np
import pandas as pd

import dfconf as dc

NOISES = {
    "normal": lambda rng, z: rng.normal(size=len(z)),
    "spread grows with z²": lambda rng, z: rng.normal(size=len(z)) * (0.3 + z**2) / 1.9,
    "Cauchy": lambda rng, z: rng.standard_cauchy(len(z)),
}


def one_run(rng, n, strength, noise):
    """The first stage's noise has variance 1, and follows the structural noise closely."""
    w, z, other = rng.normal(size=(3, n))
    u = NOISES[noise](rng, z)
    v = 0.95 * u.clip(-3, 3) / u.clip(-3, 3).std() + 0.31 * other
    x = np.sqrt((strength - 1) / n) * z + w + v
    res = dc.iv("y ~ w + [x ~ z]", pd.DataFrame({"w": w, "z": z, "x": x, "y": w + x + u})).fit()
    usual = res.conf_int(kind="robust", terms="x").to_numpy()
    sets = res.confidence_set(), res.confidence_set(kind="ar"), usual
    width = sum(high - low for low, high in sets[0]) / np.ptp(usual)
    covers = [any(low <= 1 <= high for low, high in pieces) for pieces in sets]
    return res.first_stage.f.item(), *covers, np.isinf(width), bool(res.doubts), width


def main(runs):
    print("| n | Noise | Mean F | `iv` | Asymptotic AR | 2SLS | Unbounded | Doubts | Width |")
    print(f"|--:|---|{'--:|' * 7}")
    designs = [(50, f, noise) for noise in list(NOISES)[1:] for f in (1, 5, 50)]
    for n, strength, noise in [*designs, (1000, 500, "normal")]:
        rng = np.random.default_rng(0)
        found = np.array([one_run(rng, n, strength, noise) for _ in range(runs)])
        f, *covers, endless, doubts = found[:, :-1].mean(axis=0)
        cells = [f"{f:.1f}", *(f"{c:.3f}" for c in covers), f"{endless:.0%}", f"{doubts:.1%}"]
        width = f"{np.median(found[:, -1]):.2f}".replace("inf", "∞")
        print(f"| {n} | {noise} | {' | '.join(cells)} | {width} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", dc.DoubtWarning)
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
