"""Several fits in one table."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
import pandas as pd

from dfconf._base.comparison_rows import Extra, estimator, first_stage, instrument_rows, with_extra
from dfconf._base.foreign import ForeignFit, has_intervals, read_foreign
from dfconf._checks import check_alpha, check_choice, check_integer, float_array, listing
from dfconf._formula.absorbed import split_outside
from dfconf._guarantee import KINDS, Guarantee
from dfconf._report import Number, Summary, Table, numbers, percent, pvalue
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError

Names: TypeAlias = str | re.Pattern[str] | Sequence[str | re.Pattern[str]]
_MEANINGS = {
    "exact": "cover with probability equal to their level, at any sample size",
    "guaranteed": "cover with probability at least their level, at any sample size",
    "approximate": "have no proven coverage at any finite sample size",
    "doubtful": "rest on an assumption that the data contradict",
}
_PVALUE_MEANINGS = _MEANINGS | {
    "exact": "reject a true hypothesis with probability α, at any sample size",
    "guaranteed": "reject a true hypothesis with probability at most α, at any sample size",
    "approximate": "have no proven level at any finite sample size",
}
_TITLES = {
    "interval": "confidence intervals",
    "pvalue": "p-values",
    "both": "intervals and p-values",
}
_USUAL_STARS = 0.1, 0.05, 0.01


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
    show: Literal["interval", "pvalue", "both"] = "interval",
    stars: bool | Sequence[float] = False,
    extra: Extra | None = None,
) -> Summary:
    """Put several fits side by side, each coefficient above its interval.

    Below them come the estimator, and the instruments, first-stage F, fixed effects, clusters, rows
    and R² of the fits that have them; then a note for each kind of guarantee. Where one fit's
    intervals differ in kind, a letter marks each.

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
    show : {"interval", "pvalue", "both"}
        What stands under each estimate. The p-values are each fit's ``pvalues``.
    stars : bool or sequence of float
        Give an estimate a star for each of these levels that its p-value does not exceed. True
        means 0.1, 0.05 and 0.01.
    extra : dict, optional
        More rows for the foot: from a label to a value for each fit, or to a dict by heading. A
        label that the foot already has replaces that row, and None in place of the values drops it.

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
    check_choice("show", show, _TITLES)
    thresholds = _thresholds(stars)
    tested = bool(thresholds) or show != "interval"
    columns = [_Column.of(*pair, alpha, tested) for pair in zip(fits, headings, strict=True)]
    columns, label_of = _spelt_alike(columns), _renamer(rename)
    shown: dict[str, list[str]] = {}
    for name in _chosen([name for column in columns for name in column.rows], keep, drop):
        shown.setdefault(label_of(name), []).append(name)
    columns = [column.showing(shown) for column in columns]

    rows: list[list[object]] = []
    for label in shown:
        cells = (column.cells(label, digits, show, thresholds) for column in columns)
        above, *below = zip(*cells, strict=True)
        rows += [[label, *above], *(["", *line] for line in below)]
    facts = {label: cells for label, cells in _facts(columns, label_of, digits, show) if any(cells)}
    footer = [
        [label, *cells] for label, cells in with_extra(facts, extra, headings, digits).items()
    ]
    table = Table(
        rows + footer,
        ["", *headings],
        rules=(len(rows),),
        centred=range(1, len(fits) + 1),
        narrowest=20,
    )
    notes = _notes(columns, show) + _key(columns, show, thresholds)
    return Summary(f"Estimates with {_TITLES[show]}", [table], notes)


class _Row(NamedTuple):
    """A coefficient. Its p-value is NaN unless the table needs it."""

    estimate: float
    lower: float
    upper: float
    kind: str
    pvalue: float


@dataclass(frozen=True)
class _Column:
    """One fit. ``source`` is as it was given, and ``fit`` is the same in this package's words."""

    fit: Any
    heading: str
    rows: dict[str, _Row]
    level: float
    guarantee: Guarantee
    effects: list[str]
    dummies: set[str]
    source: Any

    @classmethod
    def of(cls, fit: Any, heading: str, alpha: float | None, tested: bool) -> _Column:
        source = fit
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
        pvalues = _pvalues(source, index, heading) if tested else np.full(len(index), np.nan)
        rows = {
            str(name): _Row(estimate, low, high, kinds.get(name, guarantee.kind), p)
            for name, estimate, (low, high), p in zip(index, params, ends, pvalues, strict=True)
        }
        effects = list(getattr(fit, "fixed_effects", None) or ())
        dummies = {term for name in rows if name.endswith("]") for term in _terms(name)}
        return cls(fit, heading, rows, level, guarantee, effects, dummies, source)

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
        return {row.kind for row in self.rows.values()}

    def cells(
        self, label: str, digits: int | None, show: str, thresholds: Sequence[float]
    ) -> list[object]:
        """The estimate, and what stands under it."""
        if label not in self.rows:
            return [""] * (3 if show == "both" else 2)
        row = self.rows[label]
        estimate, low, high = _formatted(row[:3], digits)
        if thresholds:
            # Without its value a cell goes to CSV as printed, with its stars.
            earned = "".join("*" for level in thresholds if row.pvalue <= level)
            estimate = Number(estimate.text, mark=earned)
        mark = row.kind[0] if len(self.kinds) > 1 else ""
        interval: object = Number(f"[{low}, {high}]", mark=mark)
        if hasattr(self.fit, "confidence_set") and not row.lower <= row.upper:
            interval = "empty"
        test = "" if np.isnan(row.pvalue) else Number(f"({pvalue(row.pvalue)})", row.pvalue, mark)
        below: dict[str, list[object]] = {
            "interval": [interval],
            "pvalue": [test],
            "both": [interval, test],
        }
        return [estimate, *below[show]]

    def count(self, attribute: str) -> str:
        """A whole number, if the fit has it."""
        value = getattr(self.fit, attribute, None)
        return "" if value is None else str(int(value))


def _pvalues(fit: Any, index: pd.Index, heading: str) -> FloatArray:
    """pyfixest has a method where the others have an attribute."""
    found = fit.pvalue() if hasattr(fit, "confint") else getattr(fit, "pvalues", None)
    if found is None:
        raise InputError(f"The fit {heading} has no pvalues, so it can only show intervals.")
    return np.asarray(found.reindex(index) if isinstance(found, pd.Series) else found, float)


def _thresholds(stars: bool | Sequence[float]) -> list[float]:
    if isinstance(stars, bool | np.bool_):
        return list(_USUAL_STARS) if stars else []
    levels = np.unique(float_array("stars", stars))[::-1]
    if not ((levels > 0) & (levels < 1)).all():
        raise InputError(f"stars must be True, or levels such as (0.05, 0.01); got {stars!r}.")
    return list(map(float, levels))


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
    columns: list[_Column], label_of: Callable[[str], str], digits: int | None, show: str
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

    effects = [set(map(label_of, {*c.effects, *c.dummies})) for c in columns]
    kinds = ["as marked" if len(c.kinds) > 1 else "".join(c.kinds) for c in columns]
    absorbed = (label_of(name) for c in columns for name in c.effects)
    return [
        ("Dep. Variable", [response(c.fit) for c in columns]),
        ("Estimator", [estimator(c.source) for c in columns]),
        *instrument_rows([c.source for c in columns], label_of),
        *(
            (f"{name} effects", ["Yes" if name in own else "No" for own in effects])
            for name in dict.fromkeys(absorbed)
        ),
        ("Clusters", [c.count("n_clusters") for c in columns]),
        ("No. Observations", [c.count("nobs") for c in columns]),
        ("R²", [rsquared(c.fit) for c in columns]),
        ("Level", [] if show == "pvalue" else [percent(c.level) for c in columns]),
        ("P-values" if show == "pvalue" else "Intervals", kinds),
        ("Seed", [c.count("seed") * (not getattr(c.fit, "enumerated", False)) for c in columns]),
    ]


def _key(columns: list[_Column], show: str, thresholds: Sequence[float]) -> list[str]:
    """What the brackets, the stars and the first-stage F stand for."""
    parts = [] if show == "interval" else ["P-values are in parentheses."]
    if thresholds:
        levels = (f"{'*' * count} p ≤ {level:g}" for count, level in enumerate(thresholds, 1))
        parts.append(f"{', '.join(levels)}.")
    if any(first_stage(column.source) is not None for column in columns):
        parts.append("The first-stage F is robust to unequal variances and to any clusters.")
    return [" ".join(parts)] if parts else []


def _notes(columns: list[_Column], show: str) -> list[str]:
    notes = []
    what, meanings = (
        ("p-values", _PVALUE_MEANINGS) if show == "pvalue" else ("intervals", _MEANINGS)
    )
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
            notes.append(f"The {kind} {what}{mark} {meanings[kind]}. {each}")
    notes += [f"{c.heading} {doubt}" for c in columns for doubt in c.guarantee.doubts]
    rows = (row for column in columns for row in column.rows.values())
    if show != "pvalue" and any(np.isinf([row.lower, row.upper]).any() for row in rows):
        notes.append(
            "An infinite end is one that the data cannot bound; the fit's summary says why."
        )
    return notes
