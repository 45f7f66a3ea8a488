"""The columns of the design that depend on the treatment, and their values under any assignment."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from dfconf._checks import check_size, listing
from dfconf._formula import Design, codes_of
from dfconf._formula.absorbed import split_outside
from dfconf._inference.marginal import LinearMean
from dfconf._typing import FloatArray, IntArray
from dfconf.exceptions import InputError

MAX_INTERACTED_LEVELS = 50
MAX_TABLE = 100_000_000


def treatment_columns(design: Design, treatment: str | None) -> tuple[tuple[int, ...], str | None]:
    """The columns made from the treatment, and the variable that was assigned.

    The variable is None if there is one column, which is then itself what was assigned.
    """
    terms = {name: span for name, span in design.terms.items() if span[0] != design.intercept}
    if treatment is None and len(terms) == 1:
        (treatment,) = terms
    if not isinstance(treatment, str):
        raise InputError(
            f"Name the column that was assigned, as in treatment='treated'. The terms are "
            f"{listing(terms, 12) or 'missing'}."
        )
    reads = {name: _variables_read(design, name) for name in terms}
    source = reads.get(treatment, {treatment})
    using = [name for name in terms if source & reads[name] or name == treatment]
    if not using:
        raise InputError(
            f"treatment={treatment!r} is not in the formula, whose terms are {listing(terms, 12)}."
        )
    columns = tuple(j for name in using for j in range(*terms[name]))
    if len(columns) == 1 and reads[using[0]] == source:
        return columns, None
    if len(source) == 1:
        return columns, next(iter(source))
    raise InputError(
        f"{treatment} is made from several variables, so it must be a single column that no other "
        f"term shares them with. Name the one that was assigned, out of {listing(sorted(source))}, "
        f"with treatment=. Or, for a column that is 1 where all its conditions hold, write "
        f"I({' * '.join(sorted(source))}) of columns of 0 and 1."
    )


def _variables_read(design: Design, term: str) -> set[str]:
    if design.encoder is None:
        return {term}
    return set(design.encoder.columns_of(split_outside(term, ":")))


class TreatmentMean(LinearMean):
    """The mean response, of which only differences between treatments have intervals."""

    def varied(self, name: str) -> str:
        column, terms = super().varied(name), self.design.terms
        reads = [
            _variables_read(self.design, term) for term in terms if terms[term][0] in self.columns
        ]
        named = (term for term in terms if terms[term][0] != self.design.intercept)
        using = [term for term in named if column in _variables_read(self.design, term)]
        if any(column not in own for own in reads) or len(using) != len(reads):
            raise InputError(
                f"{name} is not the treatment, so its effect has no randomisation interval. For "
                f"the treatment's effect at each of its levels, pass by={name!r}. Otherwise use "
                "dfconf.ols."
            )
        return column


@dataclass(frozen=True, eq=False)
class Treatment:
    """The treatment's columns at each of its levels, which are the arms or the doses.

    Attributes
    ----------
    observed
        The level of each row.
    patterns
        Rows share a pattern if they agree in every covariate that the treatment interacts with.
    table
        By level, pattern and column.
    """

    observed: IntArray
    patterns: IntArray
    table: FloatArray

    @classmethod
    def of(cls, design: Design, columns: tuple[int, ...], variable: str | None) -> Treatment:
        exog, alike = design.exog[:, columns], np.zeros(design.nobs, dtype=np.int64)
        if variable is None:
            doses, observed = np.unique(exog[:, 0], return_inverse=True)
            return cls(observed, alike, doses[:, None, None])
        data = design.data
        observed = codes_of(data[variable])[0]
        _, first, observed = np.unique(observed, return_index=True, return_inverse=True)
        terms = [name for name, span in design.terms.items() if span[0] in columns]
        if all(_variables_read(design, name) == {variable} for name in terms):
            return cls(observed, alike, exog[first][:, None])
        advice = "Group its values into a few arms, or leave the interaction out."
        check_size(f"The number of values of {variable}", len(first), MAX_INTERACTED_LEVELS, advice)
        check_size("Arms × rows × treatment columns", len(first) * exog.size, MAX_TABLE, advice)
        values, versions = data[variable], []
        for row in first:
            data[variable] = values.iloc[alike + row].array
            versions.append(design.encode(data).exog[:, columns])
        distinct, patterns = np.unique(np.hstack(versions), axis=0, return_inverse=True)
        table = distinct.reshape(-1, len(first), len(columns)).transpose(1, 0, 2)
        return cls(observed, patterns.ravel(), table)

    @property
    def has_arms(self) -> bool:
        """Whether each level has an effect of its own, as opposed to one slope for all doses."""
        levels, _, width = self.table.shape
        if levels > width + 1:
            return False
        return bool(
            (np.linalg.matrix_rank(self.differences[1:].swapaxes(0, 1)) == levels - 1).any()
        )

    @property
    def differences(self) -> FloatArray:
        """The `table`, less its first level."""
        return self.table - self.table[0]

    def at(self, levels: IntArray) -> FloatArray:
        """The columns, if the rows had these levels."""
        return self.table[levels, self.patterns]

    def reassigned(
        self, design: Design, columns: tuple[int, ...], variable: str | None, levels: IntArray
    ) -> Design:
        """The design as it would be with these levels."""
        exog, frame = design.exog.copy(), design.frame
        exog[:, columns] = self.at(levels)
        if variable is not None:
            frame, first = design.data, np.unique(self.observed, return_index=True)[1]
            frame[variable] = frame[variable].iloc[first[levels]].array
        return replace(design, exog=exog, frame=frame)
