"""The summary of ENNreg, and the wording of its guarantees."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from dfconf._formula import NewData
from dfconf._report import Summary, Table, facts_table, number, numbers, percent
from dfconf.evidential.ennreg.predictor import Predictor
from dfconf.evidential.ennreg.training import FOLDS, LEVEL
from dfconf.ranks.calibration import shortage_note

KINDS = ("belief", "calibrated")
VACUOUS = (
    "{} of the {} interval(s) are the whole line: those rows are so far from the training rows "
    "that no evidence is left. Their point predictions are extrapolations."
)
_INPUTS_NAMED = 8


def summary(fit: Predictor, alpha: Fraction, new: NewData | None) -> Summary:
    trained, record = fit.trained, fit.trained.record
    origin = {k: "chosen" if v is None else "given" for k, v in trained.given.items()}
    left = fit.design.facts() | {
        "Calibration rows": fit.n_calibration,
        "Cross-validated RMSE": number(record.rmse * trained.scale),
        "Seed": fit.trained.seed,
    }
    right = {
        "Prototypes": record.prototypes,
        "Networks pooled": record.networks,
        f"xi ({origin['xi']})": f"{record.xi:g}",
        f"rho ({origin['rho']})": f"{record.rho:g}",
        "Optimiser steps": record.steps,
        "Converged": "yes" if record.converged else "no",
    }
    kinds = list(KINDS)[: 1 + bool(fit.n_calibration)]
    notes = [str(doubt) for doubt in fit.doubts]
    notes += [f"The {kind} interval is {fit.claim(kind, alpha)}" for kind in kinds]
    if not fit.n_calibration:
        notes.append("For guaranteed intervals, call calibrate on held-out rows.")
    elif shortage := shortage_note(fit.n_calibration, alpha):
        notes.append(shortage)
    notes.append(
        "mu is the prediction, and sigma the standard deviation of the errors. The precision h "
        "measures the evidence, and falls to 0 far from the data, where the interval becomes the "
        f"whole line. sigma and h were scaled so that {percent(LEVEL)} belief intervals cover "
        f"that share of the held-out rows in {FOLDS}-fold cross-validation."
    )
    if new is None:
        notes.append("The rows shown are training rows, from the lowest prediction to the highest.")
    design = fit.design
    constant = [
        name
        for j, name in enumerate(design.names)
        if trained.inputs.scale[j] == 0 and j != design.intercept
    ]
    if constant:
        notes.append(f"Constant columns are ignored: {', '.join(constant)}.")
    tables = [facts_table(left, right), _predictions(fit, alpha, kinds, new)]
    if len(shares := fit.relevance().sort_values(ascending=False, kind="stable")) > 1:
        rows = [[name, f"{share:.1%}"] for name, share in shares[:_INPUTS_NAMED].items()]
        if len(rest := shares[_INPUTS_NAMED:]):
            rows.append([f"{len(rest)} more", f"{rest.sum():.1%}"])
        tables.append(Table(rows, ["input", "share of the learnt distance"]))
    return Summary("Evidential regression (ENNreg)", tables, notes)


def _predictions(fit: Predictor, alpha: Fraction, kinds: list[str], new: NewData | None) -> Table:
    trained, rows = fit.trained, fit.design.encode(new)
    predicted, labels = trained.predict(rows.exog), rows.index[rows.complete]
    if new is None:
        ranks = np.linspace(0, len(labels) - 1, 5).round().astype(int)
        shown = np.argsort(predicted[0], kind="stable")[ranks]
        predicted, labels = predicted[:, shown], labels[shown]
    limits = np.hstack([fit.limits(predicted, alpha, kind) for kind in kinds])
    lines, scale = [], trained.scale
    for label, mu, (_, sigma, h), ends in zip(
        labels, trained.mean(predicted), predicted.T.tolist(), limits, strict=True
    ):
        mean, *cells = numbers([mu, *ends])
        lines.append([label, mean, number(sigma * scale, 3), number(h / scale / scale, 3), *cells])
    groups = [
        [("", 4), *((f"{percent(float(1 - alpha))} {kind}", 2) for kind in kinds)],
        [("", 4), *((f"({fit.claim(kind, alpha).kind})", 2) for kind in kinds)],
    ]
    return Table(lines, ["row", "mu", "sigma", "h", *["[lower", "upper]"] * len(kinds)], groups)
