"""Reading counts and strata, and checking that the model can be fitted."""

from __future__ import annotations

import ast
import re
from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from dfconf._checks import check_size, listing
from dfconf._formula import Data, Design, EvalEnv, Missing, PerRow, Subset, as_frame
from dfconf._formula.design import Response
from dfconf._formula.factors import Factor
from dfconf._formula.language.syntax import names_in, quoted_name
from dfconf._typing import FloatArray
from dfconf.discrete.likelihood.patterns import Patterns
from dfconf.discrete.reading import (
    check_columns,
    check_groups,
    fitted_columns,
    offset_of,
    strata_of,
)
from dfconf.exceptions import InputError, InputWarning, warn

MAX_TRIALS = 1e10
FREQUENCIES = (
    "If each row is one outcome y with its frequency n, write the response as I(n * (y == 1)), "
    'with your label for 1, and pass trials="n".'
)


def response_kind(counts: bool, positive: Hashable) -> Response:
    """How the response is read: as counts of successes, or as labels."""
    if counts and positive is not None:
        raise InputError("positive is for labels. With counts, put the successes first.")
    return "numeric" if counts else "binary"


def read_outcomes(
    formula: str,
    data: Data,
    subset: Subset,
    missing: Missing,
    eval_env: EvalEnv,
    trials: PerRow | None,
    positive: Hashable,
    extras: Mapping[str, PerRow | None],
) -> Design:
    """The design of a response that holds labels, counts out of ``trials``, or a ``cbind``."""
    formula, failures = read_cbind(formula, data, subset, missing, eval_env)
    if failures and trials is not None:
        raise InputError("Give cbind(successes, failures) or trials=, not both.")
    response = response_kind(bool(failures) or trials is not None, positive)
    try:
        return Design.from_formula(
            formula,
            data,
            subset=subset,
            missing=missing,
            eval_env=eval_env,
            response=response,
            positive=positive,
            extras={**extras, "trials": trials, **failures},
            offsets=True,
        )
    except InputError as error:
        if trials is None or "but holds the labels" not in str(error):
            raise
        raise InputError(
            f"With trials=, the response must count the successes. {FREQUENCIES}"
        ) from None


def read_cbind(
    formula: str, data: Data, subset: Subset, missing: Missing, eval_env: EvalEnv
) -> tuple[str, dict[str, PerRow]]:
    """For ``cbind(a, b) ~ x``: the formula ``a ~ x``, and the extras that give b for each row."""
    if not isinstance(formula, str) or not re.match(r"\s*cbind\s*\(.*~", formula, re.DOTALL):
        return formula, {}
    left, _, right = formula.partition("~")
    try:
        call = ast.parse(left.strip(), mode="eval").body
    except SyntaxError:
        call = None
    if (
        not isinstance(call, ast.Call)
        or len(parts := [*call.args, *(k.value for k in call.keywords)]) != 2
    ):
        raise InputError(
            f'Write cbind(successes, failures), with Q("...") around a name that has a dot or a '
            f"space; got {left.strip()}."
        )
    successes, failures = map(_as_response, parts)
    frame = as_frame(data)
    counted = Design.from_formula(
        f"{failures} ~ 1", frame, subset=subset, missing=missing, eval_env=eval_env
    )
    values = np.full(len(frame), np.nan)
    values[counted.positions] = counted.endog
    # Naming the columns keeps them out of a dot on the right.
    named = {f"column {name}": name for name in names_in(failures)[0] if name in frame}
    return f"{successes} ~{right}", {"failures": values, **named}


def _as_response(node: ast.expr) -> str:
    plain = isinstance(node, ast.Name) or (isinstance(node, ast.Call) and quoted_name(node))
    return ast.unparse(node) if plain else f"I({ast.unparse(node)})"


def trials_of(design: Design) -> FloatArray:
    """For each row of the design."""
    if "failures" in design.extras:
        return design.endog + design.extras["failures"].to_numpy(float)
    if "trials" in design.extras:
        return Factor("trials", design.extras["trials"], design.index).numbers()[:, 0]
    return np.ones(design.nobs)


def with_events(design: Design, events: FloatArray) -> Design:
    """The same trials with other outcomes."""
    extras = dict(design.extras)
    if "failures" in extras:
        extras["failures"] = pd.Series(trials_of(design) - events, index=design.index)
    return replace(design, endog=events, extras=extras)


def is_grouped(design: Design) -> bool:
    return design.classes is None


def patterns_of(design: Design) -> Patterns:
    exog = design.exog[:, fitted_columns(design)]
    counts = trials_of(design), design.endog
    return Patterns.of(exog, *counts, strata_of(design), offset_of(design)).informative()


def checked(design: Design) -> Design:
    """The design, if its counts and columns can be fitted."""
    check_counts(design)
    _check_classes(design)
    trials = trials_of(design)
    check_columns(design, trials > 0, lambda: patterns_of(design), "both outcomes")
    check_groups(design)
    if "groups" in design.extras and "strata" in design.extras:
        _check_nested(design)
    warn_of_frequencies(design)
    return design


def check_counts(design: Design) -> None:
    events, trials, name = design.endog, trials_of(design), design.response
    second = "The failures" if "failures" in design.extras else "trials"
    others = trials - events if "failures" in design.extras else trials
    for label, values in ((f"The response {name}", events), (second, others)):
        fractional = np.abs(values - np.rint(values)) > 1e-9 * np.maximum(values, 1)
        for wrong, problem in ((values < 0, "negative"), (fractional, "not a whole number")):
            if wrong.any():
                message = (
                    f"{label} must hold counts, but is {problem} in the row(s) "
                    f"{listing(design.index[wrong])}: {listing(values[wrong])}."
                )
                if problem != "negative" and values is events and events.max() <= 1:
                    message += " If these are proportions, multiply them by the trials."
                raise InputError(message)
    if (above := np.rint(events) > np.rint(trials)).any():
        raise InputError(
            f"The response {name} counts more successes than there are trials in the row(s) "
            f"{listing(design.index[above])}. trials= is the successes plus the failures."
        )
    check_size("The number of trials", trials.sum(), MAX_TRIALS, "Use statsmodels' GLM.")
    if not trials.any():
        raise InputError("There are no trials: every count is zero.")


def _check_classes(design: Design) -> None:
    events, trials, name = design.endog, trials_of(design), design.response
    if np.rint(events).sum() in (0, np.rint(trials).sum()):
        outcome = (design.classes or ("a failure", "a success"))[bool(events.any())]
        raise InputError(
            f"The response {name} has one class only: every outcome is {outcome}. An odds ratio "
            "needs both. For the proportion itself, use dc.risks."
        )


def warn_of_frequencies(design: Design) -> None:
    """A table with a row for each outcome would pass for one success in so many trials."""
    events, strata = design.endog, strata_of(design)
    if "trials" not in design.extras or events.max() > 1 or trials_of(design).max() <= 1:
        return
    cells = Patterns.of(design.exog, np.ones(design.nobs), events, strata)
    if 2 * np.count_nonzero(cells.trials == 2 * cells.events) > len(cells):
        warn(
            f"The response {design.response} is read as 0 or 1 successes out of each row's trials, "
            f"but the rows look like a table of frequencies. {FREQUENCIES}",
            InputWarning,
        )


def _check_nested(design: Design) -> None:
    """A stratum's conditional likelihood cannot be split among groups."""
    spanned = design.extras["groups"].groupby(strata_of(design)).nunique()
    if (spanned > 1).any():
        raise InputError(
            f"Each stratum must lie within one group, but {(spanned > 1).sum()} of them span "
            "several. If the strata are large, put them into the formula with C()."
        )
