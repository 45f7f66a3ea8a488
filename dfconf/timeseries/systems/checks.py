"""What a record can show against the assumptions of a linear system.

Each check reads a bounded number of rows, and stays quiet under heavy tails and changing variance.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import chdtri, ndtri

from dfconf._guarantee import Doubt
from dfconf._inference.checks import Residuals, asymmetry, bulk_size, clipped, serial, two_valued
from dfconf._runtime import serial_blas
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.timeseries.dynamics.polynomials import unexplained
from dfconf.timeseries.dynamics.structure import Structure
from dfconf.timeseries.dynamics.system import System
from dfconf.timeseries.systems.estimation import minimised, starting_points
from dfconf.timeseries.systems.whiteness_checks import ROWS, later_dependence, missed_input

_START_ROWS, _FEWEST_ROWS = 400, 20
_FALSE_ALARMS = 0.002
_LEADS, _MOST_INPUTS, _INPUT_MEMORY = 3, 4, 4
# Twice a log-likelihood ratio, for errors with Cauchy's tails. It was set by simulation.
_CLEAR_GAIN = 20.0
# Estimating a start that was at rest costs little, so the default needs less evidence.
_SOME_GAIN = 8.0
_NO_LEVEL = (
    "The estimate is the best linear predictor, but the intervals may cover less often than stated."
)
_BIASED = "The sets may be too narrow; with lagged outputs or feedback, the estimate is biased too."
_FEEDBACK = (
    "If the orders are right, the loop has a delay and the noise is white, the estimate is still "
    "consistent, and the classical intervals hold with many rows."
)
_FEEDBACK_WITH_INSTRUMENTS = (
    "Instruments made from such an input bias the estimate. Least squares, with instruments=None, "
    "stays consistent if the noise is white."
)
_FOR_DISCRETE = (
    "Sum the output over longer periods, until its errors are about symmetric. If past outputs "
    "have no effect, dfconf.classification is an alternative."
)


def system_doubts(system: System, estimate: FloatArray) -> list[Doubt | None]:
    """A wrong start spoils all the prediction errors, so it is then the only doubt."""
    structure = system.structure
    with serial_blas, np.errstate(over="ignore", invalid="ignore"):
        if start := unrested_start(system, estimate):
            return [start]
        y, inputs = system.head(structure.start + ROWS)
        errors, gradient = structure.linearised(estimate, y, inputs)
        # Without noise, the errors are rounding.
        if not np.isfinite(gradient).all() or np.abs(errors).max() <= 1e-9 * np.abs(y).max():
            return []
        residuals = Residuals(y[structure.start :], gradient, errors)
        dependent = _coloured_errors(errors, gradient)
        if dependent and not _outlasts_refit(structure, estimate, y, inputs, errors):
            dependent = None
        # Errors that follow each other are too few in effect to show their shape.
        shape = two_valued(residuals, _NO_LEVEL) if dependent else _lopsided(residuals)
        if shape and shape.check != "skew":
            shape = replace(shape, remedy=_FOR_DISCRETE, left=_NO_LEVEL)
        orders = missed_input(system, errors, gradient, gradient, structure.start, bool(dependent))
        return [feedback(system, errors, gradient), orders, dependent, shape]


def _coloured_errors(errors: FloatArray, gradient: FloatArray) -> Doubt | None:
    remedy = "Raise the orders, or give the noise its own filter with box_jenkins(nc=, nd=)."
    if doubt := dependent_errors(errors, gradient, remedy, _BIASED):
        return doubt
    evidence = later_dependence(errors, gradient)
    cause = "the residuals are autocorrelated"
    return Doubt("serial", cause, evidence, remedy, _BIASED) if evidence else None


def dependent_errors(
    errors: FloatArray, gradient: FloatArray, remedy: str, left: str
) -> Doubt | None:
    """Errors that resemble the one before, or its opposite."""
    # A series is never a file sorted by its response, so the errors stand in for the response.
    if doubt := serial(Residuals(errors, gradient, errors), remedy, left=left):
        return doubt
    scores = clipped(errors)
    if scores[1:] @ scores[:-1] > -2 * (scores @ scores) / np.sqrt(len(scores)):
        return None
    signs = 1.0 - 2 * (np.arange(len(errors)) % 2)
    turned = signs * errors
    doubt = serial(Residuals(turned, signs[:, None] * gradient, turned), remedy, left=left)
    if doubt is None:
        return None
    return replace(doubt, evidence=f"with every other sign reversed, {doubt.evidence}")


def _outlasts_refit(
    structure: Structure,
    estimate: FloatArray,
    y: FloatArray,
    inputs: FloatArray,
    errors: FloatArray,
) -> bool:
    """An outlier can pull C, D or F further than a linear correction reaches."""
    scale = bulk_size(errors)
    if not (structure.nc or structure.nd or structure.nf) or np.abs(errors).max() < 4 * scale:
        return True
    starts = _starts(structure, estimate, y, inputs)
    robust = minimised(structure, y, inputs, starts, scale / 2, steps=25).x
    return bool(_coloured_errors(*structure.linearised(robust, y, inputs)))


def _starts(
    structure: Structure, estimate: FloatArray, y: FloatArray, inputs: FloatArray
) -> list[FloatArray]:
    try:
        return [estimate, *starting_points(structure, y, inputs, [""] * structure.size)]
    except InputError:
        # The inputs stand still in these rows.
        return [estimate]


def _lopsided(residuals: Residuals) -> Doubt | None:
    remedy = "Transform the output, for example by its logarithm, so that its errors are symmetric."
    left = "If the errors have mean zero, the coverage approaches the level in long records."
    return asymmetry(residuals, remedy, left)


def starts_at_rest(system: System) -> bool:
    """Whether the first rows agree with a start from rest, or are too few to estimate another."""
    resting, (y, inputs) = system.structure, system.head(_START_ROWS)
    free = replace(resting, free_start=True)
    if not free.start + free.nuisances or len(y) <= free.start + free.size + free.nuisances:
        return True
    # An output that begins far from zero is at an operating point.
    if np.abs(y[:2]).min() > 3 * y.std():
        return False
    with serial_blas, np.errstate(over="ignore", invalid="ignore"):
        starts = _starts(resting, np.zeros(resting.size), y, inputs)
        estimate = minimised(resting, y, inputs, starts[1:] or starts, steps=40).x
        return unrested_start(system, estimate, _SOME_GAIN) is None


def unrested_start(
    system: System, estimate: FloatArray, clear_gain: float = _CLEAR_GAIN
) -> Doubt | None:
    """Whether a free start explains the first rows far better than any start from rest."""
    resting = system.structure
    if resting.conditional or resting.free_start:
        return None
    free = replace(resting, free_start=True)
    y, inputs = system.head(_START_ROWS)
    unknowns = free.size + free.nuisances
    if not free.start + free.nuisances or len(y) - free.start < max(_FEWEST_ROWS, 3 * unknowns):
        return None
    rounding = 1e-9 * np.abs(y).max()
    errors = resting.linearised(estimate, y, inputs)[0]
    # One Gauss-Newton step screens out the records that a refit would not change.
    freed, gradient = free.linearised(estimate, y, inputs)
    if not np.isfinite(gradient).all():
        return None
    left = np.square(unexplained(gradient, freed)).sum() + len(y) * rounding**2
    if errors @ errors <= left * (1 + chdtri(unknowns + free.start, 0.02) / len(y)):
        return None

    better = minimised(free, y, inputs, _starts(free, estimate, y, inputs), steps=40).x
    freed = free.linearised(better, y, inputs)[0]
    scale = 2 * np.median(np.abs(freed)) + rounding

    def loss(values: FloatArray) -> FloatArray:
        return np.log1p(np.square(values / scale))

    # Errors that follow each other make any extra parameter look useful.
    signs = np.sign(freed)
    persistence = np.clip(np.mean(signs[1:] * signs[:-1]), 0, 0.7)
    needed = clear_gain * (1 + persistence) / (1 - persistence)

    def gain(theta: FloatArray) -> float:
        gains = loss(resting.linearised(theta, y, inputs)[0][free.start :]) - loss(freed)
        # Each free value can absorb one outlier.
        return 2 * float(np.sort(gains)[: len(gains) - free.nuisances].sum())

    if gain(estimate) <= needed:
        return None
    # An outlier may have spoilt the estimate, while some other model does well from rest.
    if gain(minimised(resting, y, inputs, [estimate, better], scale, steps=40).x) <= needed:
        return None
    before, after = (np.sqrt(np.mean(np.square(e))) for e in (errors, freed))
    return Doubt(
        "start",
        "the system did not start at rest",
        f"over the first {len(y)} rows, the prediction errors have an RMS of {before:.3g} from a "
        f"zero start and {after:.3g} from an estimated one",
        'Pass initial="estimate", which also estimates the offset of an operating point.',
        "The estimate and every interval here may be far off.",
    )


def feedback(system: System, errors: FloatArray, gradient: FloatArray) -> Doubt | None:
    """Whether an error predicts what is new in a later input, by a self-normalised sum.

    ``errors`` and their ``gradient`` belong to the rows from ``structure.start`` on.
    """
    structure = system.structure
    skipped = max(_INPUT_MEMORY - structure.start, 0)
    stop = len(errors) - _LEADS
    spare = stop - skipped - gradient.shape[1]
    if system.closed or not structure.nb or spare < _FEWEST_ROWS:
        return None
    first, count = structure.start + skipped, stop - skipped
    design, columns, tried = system.series.design, [clipped(errors[skipped:stop])], []
    inputs = zip(system.series.inputs[:_MOST_INPUTS], structure.nk, strict=False)
    for column, delay in inputs:
        u = design.exog[first - _INPUT_MEMORY : first + count + _LEADS, column]
        past = sliding_window_view(u - u.mean(), _INPUT_MEMORY + 1)
        news = unexplained(past[:, :-1], past[:, -1])
        if news @ news > 1e-10 * (past[:, -1] @ past[:, -1]):
            news = clipped(news - news.mean())
            for lead in range(delay == 0, _LEADS + 1):
                columns.append(news[lead : lead + count])
                tried.append((design.names[column], lead))
    if not tried:
        return None
    # What the fitted terms explain goes, so that the error of the estimate is no evidence.
    stacked = np.column_stack(columns)
    cleaned = unexplained(gradient[skipped:stop], stacked)
    products = cleaned[:, :1] * cleaned[:, 1:]
    floor = 1e-6 * np.square(stacked[:, :1] * stacked[:, 1:]).sum(axis=0) + 1e-300
    scores = products.sum(axis=0) / np.sqrt(np.square(products).sum(axis=0) + floor)
    scores *= np.sqrt(spare / count)
    worst = np.abs(scores).argmax()
    if abs(scores[worst]) <= -ndtri(_FALSE_ALARMS / 2 / len(tried)):
        return None
    name, lead = tried[worst]
    when = f"{lead} row(s) later" if lead else "in the same row"
    return Doubt(
        "feedback",
        f"the input {name} reacts to the output",
        f"the prediction errors predict {name} {when}, z = {scores[worst]:.1f}",
        "If a known linear controller sets the input, pass controller= and reference=. For arx, "
        'reference= with instruments="auto" works for an unknown controller.'
        + (" If instead the input acts without delay, pass nk=0." if lead == 0 else ""),
        _FEEDBACK_WITH_INSTRUMENTS if system.instruments else _FEEDBACK,
    )
