"""Several fits in one table."""

from collections.abc import Sequence
from typing import Any

from dfconf._report import Number, Summary, Table, numbers, percent
from dfconf._results.queries import BoundedResults
from dfconf.exceptions import InputError
from dfconf.ranks import Level


def compare(
    *results: BoundedResults | Sequence[BoundedResults] | dict[str, BoundedResults],
    names: Sequence[str] | None = None,
    alpha: float | None = None,
) -> Summary:
    """Put several fits side by side, each coefficient above its interval.

    Parameters
    ----------
    *results
        Fits that have ``conf_int``; or one list of them; or one dict from names to fits.
    names : sequence of str, optional
        The column headings. The default is (1), (2), ...
    alpha : float, optional
        The error probability; by default that of each fit.

    Returns
    -------
    Summary
        With ``as_text``, ``as_html``, ``as_latex`` and ``as_csv``.

    Examples
    --------
    >>> print(compare(short, long, names=["Short", "Long"]))  # doctest: +SKIP
    """
    fits: list[Any] = list(results)
    if len(fits) == 1 and isinstance(fits[0], dict):
        names, fits = names or list(fits[0]), list(fits[0].values())
    elif len(fits) == 1 and isinstance(fits[0], list | tuple):
        fits = list(fits[0])
    if not fits or not all(isinstance(fit, BoundedResults) for fit in fits):
        raise InputError("compare takes one or more fitted dfconf models that have conf_int.")
    headings = [f"({j})" for j in range(1, len(fits) + 1)] if names is None else list(names)
    if len(headings) != len(fits) or isinstance(names, str):
        raise InputError(f"names needs one name for each of the {len(fits)} fits; got {names!r}.")

    estimates = [fit.params for fit in fits]
    intervals = [fit.conf_int(alpha) for fit in fits]
    rows: list[list[object]] = []
    for label in dict.fromkeys(label for params in estimates for label in params.index):
        above: list[object] = [label]
        below: list[object] = [""]
        for params, bounds in zip(estimates, intervals, strict=True):
            cells = numbers([params[label], *bounds.loc[label]]) if label in params else None
            above.append(cells[0] if cells else "")
            below.append(Number(f"[{cells[1]}, {cells[2]}]") if cells else "")
        rows += [above, below]

    guarantees = [bounds.attrs["guarantee"] for bounds in intervals]
    levels = [Level(fit.m, fit.q).at(alpha) for fit in fits]
    facts = {
        "Dep. Variable": [fit.model.endog_names for fit in fits],
        "No. Observations": [fit.nobs for fit in fits],
        "Level": [percent(level.confidence) for level in levels],
        "Intervals": [fit.guarantee.kind for fit in fits],
        "m, q": [f"{level.m}, {level.q}" for level in levels],
        "Seed": [fit.seed for fit in fits],
    }
    footer = [[label, *cells] for label, cells in facts.items()]
    notes = []
    for guarantee in dict.fromkeys(guarantees):
        columns = [str(h) for h, own in zip(headings, guarantees, strict=True) if own == guarantee]
        notes.append(f"The intervals of {', '.join(columns)} are {guarantee}")
    for heading, fit in zip(headings, fits, strict=True):
        notes += [f"{heading} {doubt}" for doubt in fit.guarantee.doubts]
    if any(bounds.abs().eq(float("inf")).any(axis=None) for bounds in intervals):
        notes.append(
            "An infinite end is one that the data cannot bound; the fit's summary says why."
        )
    table = Table([*rows, *footer], ["", *map(str, headings)], rules=(len(rows),))
    return Summary("Estimates with confidence intervals", [table], notes)
