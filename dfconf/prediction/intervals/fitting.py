"""From checked options to a fitted method: the split or the folds, and the fits."""

from __future__ import annotations

import numpy as np

from dfconf._checks import check_size
from dfconf._formula import Design, codes_of
from dfconf._numerics.least_squares import solve, triangle_of
from dfconf._runtime import progress
from dfconf._typing import IntArray
from dfconf.exceptions import InputError
from dfconf.prediction.estimators.raw import rows_of
from dfconf.prediction.groups import positions_by_code, shuffled_groups, split_rows
from dfconf.prediction.intervals.methods import (
    ConformalMethod,
    CrossValidated,
    Full,
    Jackknife,
    Split,
)
from dfconf.prediction.intervals.options import ConformalOptions
from dfconf.prediction.intervals.scores import Trainer
from dfconf.ranks import Draws

MAX_KERNEL_ROWS = 10_000
MAX_REFITS = 10_000
# Every fold of a built-in model keeps its own matrix.
MAX_KEPT_CELLS = 5e8
DEFAULT_FOLDS = 10
# Enough calibration rows for a finite 95% interval.
_FEWEST_SCORES = 20


def calibration_share(design: Design) -> float:
    """A quarter of the rows; or up to a half, so that the smallest stratum has enough scores."""
    rows = design.nobs
    if "groups" in design.extras:
        rows = int(np.bincount(codes_of(design.extras["groups"])[0]).min())
    return float(np.clip(_FEWEST_SCORES / max(rows, 1), 0.25, 0.5))


def check_design(design: Design, options: ConformalOptions) -> None:
    """Refuse what cannot be fitted, before any long work."""
    n, d = design.exog.shape
    if n < 2 and not (options.closed_form or options.prefit):
        raise InputError(f'method="{options.method}" needs at least 2 rows; got 1.')
    if "folds" in design.extras and design.extras["folds"].nunique() < 2:
        raise InputError("folds has only one label; CV+ needs at least two folds.")
    if options.folds is not None and options.folds > n:
        raise InputError(f"folds must be at most the {n} rows; got {options.folds}.")
    fits = _fold_count(design, options)
    check_size("The number of refits", fits, MAX_REFITS, 'Use method="cv+" with fewer folds.')
    if options.estimator is not None:
        return
    fits = (fits + 1) * (2 if options.score == "normalized" else 1)
    if options.kernel is not None:
        if design.intercept is not None and d == 1:
            raise InputError("A kernel needs at least one predictor beside the intercept.")
        check_size(
            "The number of rows for kernel ridge", n, MAX_KERNEL_ROWS,
            "Use kernel_basis(x, centers=...) in the formula, or an estimator.",
        )  # fmt: skip
        check_size("Fits × rows²", fits * n * n, MAX_KEPT_CELLS, "Use fewer folds, or jackknife+.")
        return
    options.check_columns(d)
    if options.method == "cv+":
        check_size("Fits × rows × columns", fits * n * d, MAX_KEPT_CELLS, "Use fewer folds.")
    if not options.lam:
        if n <= d:
            raise InputError(
                f"There are {n} rows for {d} columns, and more rows than columns are needed. Drop "
                "terms, or use ridge with lam > 0."
            )
        solve(triangle_of(np.column_stack([design.exog, design.endog])), design.names)


def _fold_count(design: Design, options: ConformalOptions) -> int:
    if options.closed_form or options.method == "split":
        return 0
    if "folds" in design.extras:
        return design.extras["folds"].nunique()
    n = design.nobs
    return n if options.method == "jackknife+" else options.folds or min(DEFAULT_FOLDS, n)


def assign_folds(design: Design, options: ConformalOptions, draws: Draws) -> IntArray:
    """The fold in which each row is scored, or -1 for a row that only trains.

    Each group is dealt out evenly.
    """
    n = design.nobs
    if options.method in ("full", "jackknife+"):
        return np.arange(n)
    if options.prefit:
        return np.zeros(n, dtype=np.int64)
    if "folds" in design.extras:
        return codes_of(design.extras["folds"])[0]
    codes = codes_of(design.extras["groups"])[0] if "groups" in design.extras else None
    if options.method == "split":
        return split_rows(n, codes, options.calibration_size, draws)
    folds = np.empty(n, dtype=np.int64)
    folds[np.concatenate(shuffled_groups(n, codes, draws))] = np.arange(n) % _fold_count(
        design, options
    )
    return folds


def fit_method(trainer: Trainer, folds: IntArray) -> ConformalMethod:
    design, options = trainer.design, trainer.options
    everything = np.arange(design.nobs)
    if options.closed_form:
        return (Full if options.method == "full" else Jackknife)(trainer.fit(everything))
    if options.method == "split":
        scorer, held = trainer.fit(np.flatnonzero(folds < 0)), np.flatnonzero(folds >= 0)
        return Split(scorer, rows_of(design, held), design.endog[held])
    scores, without = np.empty(design.nobs), []
    held_out = positions_by_code(folds, 1)
    with progress(len(held_out), "Refitting") as advance:
        for rows in held_out:
            without.append(trainer.fit(np.delete(everything, rows)))
            scores[rows] = without[-1].scores(rows_of(design, rows), design.endog[rows])
            advance(1)
    return CrossValidated(trainer.fit(everything), scores, folds, without)
