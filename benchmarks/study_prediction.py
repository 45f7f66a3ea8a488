"""The tables of the prediction pages: covariate shift, streams, and sets of classes."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from mapie.classification import SplitConformalClassifier
from mapie.conformity_scores import APSConformityScore
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

import dfconf as dc

RUNS, STREAM = 400, 5000


def table(header, rows):
    print(f"| {' | '.join(header)} |\n|---" + "|--:" * (len(header) - 1) + "|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()


def mean_and_error(values):
    return f"{np.mean(values):.3f} ± {np.std(values) / np.sqrt(len(values)):.3f}"


def shift():
    def sample(rng, n, mean):
        x = rng.normal(mean, size=n)
        return pd.DataFrame({"x": x, "y": x + np.exp(0.8 * x) * rng.normal(size=n)})

    rng, found = np.random.default_rng(0), {}
    for seed in range(RUNS):
        old, unlabelled, new = sample(rng, 1000, 0), sample(rng, 500, 1), sample(rng, 500, 1)
        ratios = {
            "none": None,
            "constant": lambda rows: 3.0,
            "the true one": lambda rows: np.exp(rows.x),
            "estimated from 500 new rows": dc.estimate_likelihood_ratio("~ x", old, unlabelled),
        }
        frames = {}
        for name, ratio in ratios.items():
            res = dc.conformal("y ~ x", old, method="split", likelihood_ratio=ratio).fit(rng=seed)
            frames[name] = frame = res.predict_interval(new)
            widths, covered = frame.upper - frame.lower, new.y.between(frame.lower, frame.upper)
            figures = covered.mean(), widths.median(), np.isinf(widths).mean(), res.effective_size
            found.setdefault(name, []).append(figures)
        assert frames["constant"].equals(frames["none"])
    for name, figures in found.items():
        covered, (_, width, whole, size) = np.array(figures)[:, 0], np.mean(figures, axis=0)
        yield name, mean_and_error(covered), f"{width:.1f}", f"{whole:.1%}", f"{size:.0f}"


def against(res, method):
    """Each response falls just outside its interval, unless that is the whole line."""
    track = res.track({"y": []}, method=method)
    for _ in range(STREAM // 10):
        upper = track.predict_interval(pd.DataFrame(index=[0])).upper.item()
        track = track.update({"y": [upper + 0.01 if np.isfinite(upper) else 0.0]})
    return track


def streams():
    rng = np.random.default_rng(0)
    res, noise = dc.conformal("y ~ 1", {"y": rng.normal(size=500)}).fit(), rng.normal(size=STREAM)
    series = {
        "no change": noise,
        "random walk": noise + rng.normal(0, 0.1, STREAM).cumsum(),
        "noise jumps fivefold": noise * np.where(np.arange(STREAM) < STREAM // 2, 1, 5),
        "adversary": None,
    }
    for (name, y), method in product(series.items(), ("aci", "quantile")):
        track = against(res, method) if y is None else res.track({"y": y}, method=method)
        y = track["observed"]
        fixed, widths = res.predict_interval(y.to_frame("y")), track.upper - track.lower
        changed = res.track({"y": y.mask(y.index >= 200, 1e6)}, method=method)
        assert changed.upper[:201].equals(track.upper[:201])
        yield (
            f"{name}, {len(y):,} rows",
            f"{y.between(fixed.lower, fixed.upper).mean():.3f}",
            f'`"{method}"`',
            f"{track.coverage:.4f}",
            "{:.4f} to {:.4f}".format(*track.coverage_bounds),
            f"{widths.median():.1f}",
            f"{(track.lower == -np.inf).mean():.1%}",
        )


def imbalance():
    def sample(rng, n):
        rare = rng.random(n) < 0.05
        return pd.DataFrame({"x": rng.normal(1.5 * rare), "y": rare.astype(int)})

    for score, by_class in product(("lac", "aps", "randomized_aps"), (False, True)):
        rng, found = np.random.default_rng(0), []
        for seed in range(RUNS):
            old, new = sample(rng, 2000), sample(rng, 2000)
            res = dc.conformal_classes(
                "y ~ x", old, score=score, by_class=by_class, nonempty=False
            ).fit(rng=seed)
            sets = res.predict_set(new)
            covered = [sets[k][new.y == k].mean() for k in (0, 1)]
            found.append([*covered, sets.sum(axis=1).mean()])
        common, rare, size = np.transpose(found)
        options = f'`score="{score}"{", by_class=True" * by_class}`'
        yield options, mean_and_error(common), mean_and_error(rare), f"{size.mean():.2f}"


class UnrandomisedAPS(APSConformityScore):
    """MAPIE takes a random share of the class's own probability off each calibration score."""

    def get_conformity_scores(self, y, y_pred, y_enc=None, **kwargs):
        return self.get_true_label_cumsum_proba(y, y_pred, self.classes)[0]


def beside_mapie():
    (X, y), rng, found = load_digits(return_X_y=True), np.random.default_rng(0), {}
    without_last = {"include_last_label": False}
    cases = {
        '`"lac"`': ("lac", False, "lac", {}),
        '`"aps"`, not randomised and without the last label': (
            "aps", True, UnrandomisedAPS(), without_last
        ),
        '`"aps"`, with its own draws': ("randomized_aps", False, "aps", {}),
    }  # fmt: skip
    for seed in range(50):
        train, held, new = np.split(rng.permutation(len(y)), 3)
        own = LogisticRegression(C=0.001, max_iter=1000).fit(X[train], y[train])
        for name, (score, nonempty, peer_score, options) in cases.items():
            res = dc.ConformalClasses(
                y[held], X[held], estimator=own, prefit=True, score=score, by_class=False
            )
            ours = res.fit(rng=seed).predict_set(X[new], nonempty=nonempty).to_numpy()
            peer = SplitConformalClassifier(own, 0.9, peer_score, random_state=seed)
            theirs = peer.conformalize(X[held], y[held]).predict_set(X[new], options)[1][:, :, 0]
            figures = [(ours == theirs).all(axis=1).mean()]
            for sets in (ours, theirs):
                figures += [sets[np.arange(len(new)), y[new]].mean(), sets.sum(axis=1).mean()]
            found.setdefault(name, []).append(figures)
    for name, figures in found.items():
        same, *rest = np.mean(figures, axis=0)
        yield f'`"{cases[name][0]}"`', name, f"{same:.2%}", *(f"{value:.3f}" for value in rest)


if __name__ == "__main__":
    warnings.simplefilter("ignore", dc.DfconfWarning)
    table(["Likelihood ratio", "Coverage", "Median width", "Whole line", "Effective rows"], shift())
    header = ["Stream", "Fixed interval", "Method", "Coverage", "Bounds", "Median width"]
    table([*header, "Whole line"], streams())
    table(["Options", "Common class", "Rare class", "Mean size"], imbalance())
    header = ["Score", "MAPIE's score", "Equal sets", "Coverage", "Mean size"]
    table([*header, "MAPIE's coverage", "MAPIE's size"], beside_mapie())
