"""The tables of docs/binary.md for logit: widths on real data; coverage and power."""

import warnings

import numpy as np
import pandas as pd
from bench_logit import STUDIES, study
from scipy.special import expit

import dfconf as dc

# The intercept, and the slopes of a binary exposure x and of a covariate z with one decimal.
DESIGNS = {
    "moderate": {20: (-1, 2, 0.5), 50: (-1, 1.5, 0.5), 200: (-1, 0.8, 0.5)},
    "rare events": {20: (-3, 2, 0.5), 50: (-4, 2, 0.5), 200: (-4.5, 2, 0.5)},
    "large slopes": dict.fromkeys((20, 50, 200), (-2, 4, 3)),
    "no effect": dict.fromkeys((20, 50, 200), (-1, 0, 2)),
}


def widths():
    print("| Data | Formula | Guaranteed | Width over Wald's: binary exposures | Median |")
    print("|---|---|--:|---|--:|")
    for name, (_, formula, _) in STUDIES.items():
        res = study(name)
        ours, wald = (res.conf_int(kind=kind).diff(axis=1)[1] for kind in (None, "wald"))
        ratios = (ours / wald).drop(["Intercept", "lwt", "age"], errors="ignore")
        held = res.methods.guarantee.eq("guaranteed")
        each = ", ".join(f"{ratio:.2f}" for ratio in ratios)
        print(f"| {name} | `{formula}` | {held.sum()} of {len(held)} | {each} | ", end="")
        print(f"{ratios.median():.2f} |", flush=True)


def agreement():
    """The saddlepoint against the exact law, where both can be had."""
    print("| Data | Largest gap between ends, over the width |\n|---|--:|")
    for name in STUDIES:
        exact, near = (study(name, effort=effort).conf_int() for effort in (1, 1e-9))
        gaps = (near - exact).abs().max(axis=1) / exact.diff(axis=1)[1]
        print(f"| {name} | {gaps.max():.3f} |", flush=True)


def outcome(y, X, slope):
    """Whether x's interval is guaranteed; and for it and the profile's, coverage and rejection."""
    res = dc.Logit(y, X).fit()
    test = res.test({"x": 0})
    ends = [test.conf_int().iloc[0], res.conf_int(kind="lr").loc["x"]]
    covers = [lower <= slope <= upper for lower, upper in ends]
    rejects = [not lower <= 0 <= upper for lower, upper in ends]
    return [res.separated, test.guarantee == "guaranteed", *covers, *rejects]


def coverage(runs=200):
    """A sample with one class only is refused, and so left out."""
    print(
        "| Design | n | Separated | Guaranteed | Their coverage | All | Profile | Power | LR test |"
    )
    print("|---|--:|" + "--:|" * 7)
    for k, (name, truths) in enumerate(DESIGNS.items()):
        for n, truth in truths.items():
            rng, found = np.random.default_rng([k, n]), []
            while len(found) < runs:
                X = pd.DataFrame(
                    {"one": 1, "x": np.arange(n) % 2, "z": rng.normal(size=n).round(1)}
                )
                if np.ptp(y := 1 * (rng.random(n) < expit(X.to_numpy() @ truth))):
                    found.append(outcome(y, X, truth[1]))
            separated, held, *rest = np.array(found).T
            rates = [separated, held, rest[0][held], *rest]
            print(
                f"| {name} | {n} | " + " | ".join(f"{v.mean():.3f}" for v in rates) + " |",
                flush=True,
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore", dc.DoubtWarning)
    widths()
    agreement()
    coverage()
