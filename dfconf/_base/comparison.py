"""Several fits in one table."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd

from dfconf._base.foreign import ForeignFit, has_intervals, read_foreign
from dfconf._checks import check_alpha, check_integer, listing
from dfconf._formula.absorbed import split_outside
from dfconf._guarantee import KINDS, Guarantee
from dfconf._report import Number, Summary, Table, numbers, percent
from dfconf.exceptions import InputError

Names: TypeAlias = str | re.Pattern[str] | Sequence[str | re.Pattern[str]]
_MEANINGS = {
    "exact": "cover with probability equal to their level, at any sample size",
    "guaranteed": "cover with probability at least their level, at any sample size",
    "approximate": "have no proven coverage at any finite sample size",
    "doubtful": "rest on an assumption that the data contradict",
}


class Fit(Protocol):
    """Whatever has estimates and intervals."""

    @property
    def params(self) -> Any: ...

    @property
    def conf_int(self) -> Callable[..., Any]: ...


def compare(
    *results: Fit | Sequence[Fit] | Mapping[str, Fit],
    names: Sequence[str] | None = None,
    alpha: float | None = None,
    keep: Names | None = None,
    drop: Names | None = None,
    rename: Mapping[str, str] | Callable[[str], str] | None = None,
    digits: int | None = None,
) -> Summary:
    """Put several fits side by side, each coefficient above its interval.

    Below them come the fixed effects, clusters, rows and R² of the fits that have them, and a note
    for each kind of guarantee. Where one fit's intervals differ in kind, a letter marks each.

    Parameters
    ----------
    *results
        Fits that have ``params`` and ``conf_int``; or one list of them; or one dict from names to
        fits. Those of statsmodels, linearmodels and pyfixest are labelled approximate.
    names : sequence of str, optional
        The column headings. The default is (1), (2), ...
    alpha : float, optional
        The error probability; by default that of each fit, or 0.05 for another package's.
    keep, drop : str, pattern or a list of them, optional
        The coefficients to show, in this order, and those to leave out. Each is the name of a
        coefficient, or of a factor for all its levels, or a regular expression like ``"^x"``.
    rename : dict or callable, optional
        New labels for coefficients, factors, responses and fixed effects. Coefficients of
        different fits that get the same label share a row.
    digits : int, optional
        Decimal places. By default four significant digits, or more to tell the ends apart.

    Returns
    -------
    Summary
        With ``as_text``, ``as_html``, ``as_csv`` and ``as_latex``, which needs booktabs.

    See Also
    --------
    Summary.as_latex : The table with a caption and a label.

    Examples
    --------
    >>> import dfconf as dc
    >>> data = {"x": range(12), "y": [0, 3, 4, 5, 9, 10, 11, 15, 16, 17, 21, 22]}
    >>> fit = dc.sps("y ~ x", data).fit(rng=0)
    >>> dc.compare(fit, drop="Intercept", rename={"x": "Dose"}, digits=2).tables[0].data[1]
    ['Dose', '1.99']
    """
    fits, headings = _listed(results, names)
    digits = None if digits is None else check_integer("digits", digits, 0, 15)
    columns = [_Column.of(fit, heading, alpha) for fit, heading in zip(fits, headings, strict=True)]
    columns, label_of = _spelt_alike(columns), _renamer(rename)
    shown: dict[str, list[str]] = {}
    for name in _chosen([name for column in columns for name in column.rows], keep, drop):
        shown.setdefault(label_of(name), []).append(name)
    columns = [column.showing(shown) for column in columns]

    rows: list[list[object]] = []
    for label in shown:
        above, below = zip(*(column.cells(label, digits) for column in columns), strict=True)
        rows += [[label, *above], ["", *below]]
    footer = [[label, *cells] for label, cells in _facts(columns, label_of, digits) if any(cells)]
    table = Table(
        rows + footer,
        ["", *headings],
        rules=(len(rows),),
        centred=range(1, len(fits) + 1),
        narrowest=20,
    )
    return Summary("Estimates with confidence intervals", [table], _notes(columns))


@dataclass(frozen=True)
class _Column:
    """One fit. ``rows`` has each coefficient's estimate, ends and kind of guarantee."""

    fit: Any
    heading: str
    rows: dict[str, tuple[float, float, float, str]]
    level: float
    guarantee: Guarantee
    effects: list[str]
    dummies: set[str]

    @classmethod
    def of(cls, fit: Any, heading: str, alpha: float | None) -> _Column:
        if np.ndim(getattr(fit, "params", ())) != 1:
            raise InputError(f"The fit {heading} has several equations; compare takes one each.")
        if isinstance(getattr(fit, "guarantee", None), Guarantee):
            bounds = fit.conf_int(alpha)
            # The level attained, which only the label of these very intervals has.
            stated = re.match(r"\w+: [a-z ]*([\d.]+)%", bounds.attrs["guarantee"])
            level = float(stated[1]) / 100 if stated else 1 - (alpha or 0.05)
        else:
            level = float(1 - check_alpha(0.05 if alpha is None else alpha))
            fit = read_foreign(fit, level)
            bounds = fit.ends
        guarantee, params, index = fit.guarantee, fit.params, fit.params.index
        ends = np.asarray(bounds.loc[index] if isinstance(bounds, pd.DataFrame) else bounds)
        kinds = getattr(bounds, "attrs", {}).get("kinds", {})
        rows = {
            str(name): (estimate, low, high, kinds.get(name, guarantee.kind))
            for name, estimate, (low, high) in zip(index, params, ends, strict=True)
        }
        effects = list(getattr(fit, "fixed_effects", None) or ())
        dummies = {term for name in rows if name.endswith("]") for term in _terms(name)}
        return cls(fit, heading, rows, level, guarantee, effects, dummies)

    def showing(self, shown: Mapping[str, list[str]]) -> _Column:
        """The same with only these rows, under their new labels."""
        rows = {}
        for label, names in shown.items():
            own = [name for name in names if name in self.rows]
            if len(own) > 1:
                raise InputError(f"rename gives {listing(own)} of {self.heading} the same label.")
            if own:
                rows[label] = self.rows[own[0]]
        return replace(self, rows=rows)

    @property
    def kinds(self) -> set[str]:
        return {kind for *_, kind in self.rows.values()}

    def cells(self, label: str, digits: int | None) -> tuple[object, object]:
        if label not in self.rows:
            return "", ""
        *values, kind = self.rows[label]
        estimate, low, high = _formatted(values, digits)
        if hasattr(self.fit, "confidence_set") and not values[1] <= values[2]:
            return estimate, "empty"
        return estimate, Number(f"[{low}, {high}]", mark=kind[0] if len(self.kinds) > 1 else "")

    def count(self, attribute: str) -> str:
        """A whole number, if the fit has it."""
        value = getattr(self.fit, attribute, None)
        return "" if value is None else str(int(value))


def _parts(name: str) -> list[str]:
    """The factors of an interaction. In fixest's ``year::2001:treated``, ``::`` joins no two."""
    return [part.replace("\0", "::") for part in split_outside(name.replace("::", "\0"), ":")]


def _unordered(name: str) -> tuple[str, ...]:
    return tuple(sorted(_parts(name)))


def _spelt_alike(columns: list[_Column]) -> list[_Column]:
    """``b:a`` becomes ``a:b``, and ``b^a`` becomes ``a^b``, if an earlier fit has it so."""
    names: dict[tuple[str, ...], str] = {}
    effects: dict[frozenset[str], str] = {}
    respelt = []
    for column in columns:
        rows = {names.setdefault(_unordered(n), n): row for n, row in column.rows.items()}
        own = [effects.setdefault(frozenset(name.split("^")), name) for name in column.effects]
        # One fit has both spellings only if they are names of different columns.
        rows = rows if len(rows) == len(column.rows) else column.rows
        respelt.append(replace(column, rows=rows, effects=own))
    return respelt


def _listed(results: Sequence[Any], names: Sequence[str] | None) -> tuple[list[Any], list[str]]:
    fits = list(results)
    if len(fits) == 1 and isinstance(fits[0], Mapping):
        names, fits = list(fits[0]) if names is None else names, list(fits[0].values())
    elif len(fits) == 1 and isinstance(fits[0], list | tuple):
        fits = list(fits[0])
    unfit = [fit for fit in fits if not has_intervals(fit)]
    if unfit or not fits:
        got = f"; got {type(unfit[0]).__name__}" if unfit else ""
        hint = " Call its fit() first." if unfit and hasattr(unfit[0], "fit") else ""
        raise InputError(f"compare takes fitted models that have params and conf_int{got}.{hint}")
    headings = [f"({j})" for j in range(1, len(fits) + 1)] if names is None else list(names)
    if len(headings) != len(fits) or isinstance(names, str):
        raise InputError(f"names needs one name for each of the {len(fits)} fits; got {names!r}.")
    return fits, list(map(str, headings))


def _chosen(names: list[str], keep: Names | None, drop: Names | None) -> list[str]:
    names = list(dict.fromkeys(names))
    kept = names if keep is None else _matching("keep", keep, names)
    dropped = set() if drop is None else set(_matching("drop", drop, names))
    if not (chosen := [name for name in dict.fromkeys(kept) if name not in dropped]):
        raise InputError("keep and drop leave no coefficient to show.")
    return chosen


def _matching(option: str, wanted: Names, names: list[str]) -> list[str]:
    found: list[str] = []
    for one in [wanted] if isinstance(wanted, str) or not np.iterable(wanted) else wanted:
        if not isinstance(one, str | re.Pattern):
            raise InputError(f"{option} takes names or patterns of coefficients; got {one!r}.")
        key = _unordered(one) if isinstance(one, str) else ()
        matches = [name for name in names if key in map(_unordered, (name, *_terms(name)))]
        if not matches and (isinstance(one, re.Pattern) or not one.isidentifier()):
            try:
                matches = [name for name in names if re.search(one, name)]
            except re.error:
                matches = []
        # Fixed effects absorb the intercept, and the same call should serve with them or without.
        if not matches and (option, one) != ("drop", "Intercept"):
            raise InputError(
                f"{option} has {one!r}, which matches none of the coefficients "
                f"{listing(names, 12)}. For the start of a name write a pattern, such as '^x'."
            )
        found += matches
    return found


def _factor_and_level(part: str) -> tuple[str, str]:
    """``C(g)[T.b]`` is the level ``[T.b]`` of the factor ``C(g)``."""
    match = re.fullmatch(r"(.+\)|[^\[(]+)(\[.*\])", part)
    return (match[1], match[2]) if match else (part, "")


def _bare(factor: str) -> str:
    """The column inside ``C(...)`` or ``Q("...")``."""
    match = re.fullmatch(r"""(?:C|factor)\((\w+)(?:,.*)?\)|Q\(["'](.*)["']\)""", factor)
    return match[1] or match[2] if match else factor


def _terms(name: str) -> set[str]:
    """The ways to name the term that a coefficient belongs to."""
    factors = [_factor_and_level(part)[0] for part in _parts(name)]
    return {":".join(factors), ":".join(map(_bare, factors))}


def _renamer(rename: Mapping[str, str] | Callable[[str], str] | None) -> Callable[[str], str]:
    if callable(rename):
        return lambda name: str(rename(name))
    if not isinstance(rename, Mapping | pd.Series | None):
        raise InputError(f"rename must be a dict from old labels to new ones; got {rename!r}.")
    labels = {} if rename is None else {key: str(label) for key, label in rename.items()}
    in_any_order = {_unordered(str(key)): label for key, label in labels.items()}

    def of_part(part: str) -> str:
        factor, level = _factor_and_level(part)
        return labels.get(part, labels.get(factor, labels.get(_bare(factor), factor)) + level)

    def label_of(name: str) -> str:
        parts = _parts(name)
        renamed = list(map(of_part, parts))
        by_parts = name if renamed == parts else ":".join(renamed)
        return labels.get(name, in_any_order.get(_unordered(name), by_parts))

    return label_of


def _formatted(values: Sequence[float], digits: int | None) -> list[Number]:
    if digits is None:
        return numbers(values)
    return [Number(f"{value + 0.0:.{digits}f}", float(value)) for value in values]


def _facts(
    columns: list[_Column], label_of: Callable[[str], str], digits: int | None
) -> list[tuple[str, list[Any]]]:
    def response(fit: Any) -> str:
        owner = fit if isinstance(fit, ForeignFit) else getattr(fit, "model", None)
        name = getattr(owner, "endog_names", None)
        return label_of(name) if isinstance(name, str) else ""

    def rsquared(fit: Any) -> object:
        value = getattr(fit, "rsquared", None)
        if value is None or not math.isfinite(value):
            return ""
        return _formatted([value], 3 if digits is None else max(digits, 2))[0]

    def ranks(column: _Column) -> str:
        m = getattr(column.fit, "m", None)
        return "" if m is None else f"{m}, {round(m * (1 - column.level))}"

    effects = [set(map(label_of, {*c.effects, *c.dummies})) for c in columns]
    absorbed = (label_of(name) for c in columns for name in c.effects)
    return [
        ("Dep. Variable", [response(c.fit) for c in columns]),
        *(
            (f"{name} effects", ["Yes" if name in own else "No" for own in effects])
            for name in dict.fromkeys(absorbed)
        ),
        ("Clusters", [c.count("n_clusters") for c in columns]),
        ("No. Observations", [c.count("nobs") for c in columns]),
        ("R²", [rsquared(c.fit) for c in columns]),
        ("Level", [percent(c.level) for c in columns]),
        ("Intervals", ["as marked" if len(c.kinds) > 1 else "".join(c.kinds) for c in columns]),
        ("m, q", list(map(ranks, columns))),
        ("Seed", [c.count("seed") * (not getattr(c.fit, "enumerated", False)) for c in columns]),
    ]


def _notes(columns: list[_Column]) -> list[str]:
    notes = []
    for kind in KINDS:
        having = [column for column in columns if kind in column.kinds]
        terms: dict[str, list[str]] = {}
        for column in having:
            claim = column.guarantee
            scope = f" ({claim.scope})" if claim.scope and claim.kind == kind else ""
            text = f"{scope}: {claim.assumes.rstrip('.')}."
            terms.setdefault(text, []).append(column.heading)
        if having:
            mark = f" (marked {kind[0]})" if any(len(c.kinds) > 1 for c in having) else ""
            each = " ".join(
                f"Assumed for {', '.join(names)}{text}" for text, names in terms.items()
            )
            notes.append(f"The {kind} intervals{mark} {_MEANINGS[kind]}. {each}")
    notes += [f"{c.heading} {doubt}" for c in columns for doubt in c.guarantee.doubts]
    if any(np.isinf(row[1:3]).any() for column in columns for row in column.rows.values()):
        notes.append(
            "An infinite end is one that the data cannot bound; the fit's summary says why."
        )
    return notes
