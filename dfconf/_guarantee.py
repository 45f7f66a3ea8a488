"""What a result promises, as data. Every label that a user reads is made from it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, get_args

from dfconf._checks import check_choice
from dfconf.exceptions import DoubtWarning, warn

Kind = Literal["exact", "guaranteed", "approximate", "doubtful"]
KINDS: tuple[Kind, ...] = get_args(Kind)
_BEFORE_LEVEL = dict(zip(KINDS, ("", "at least ", "about ", "nominally "), strict=True))


def percent(fraction: float) -> str:
    return f"{100 * fraction:.6g}%"


def weakest(kinds: Iterable[Kind]) -> Kind:
    return max(kinds, key=KINDS.index)


@dataclass(frozen=True)
class Doubt:
    """A way in which the data contradict an assumption.

    Attributes
    ----------
    check : str
        The name of the check that raised it, such as ``"lag"`` or ``"skew"``.
    cause, evidence : str
        What is wrong, and what in the data shows it.
    remedy, left : str
        What to do, and what still holds of the present result.
    label : {"doubtful", "approximate"}
        The best that the result can then be called.
    warns : bool
        Whether the fit gave a warning, beside the note in its summary.

    Examples
    --------
    >>> import warnings
    >>> import numpy as np
    >>> import dfconf as dc
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 200))
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", dc.DoubtWarning)
    ...     results = dc.ols("y ~ x", {"x": x, "y": noise.cumsum()}).fit()
    >>> results.guarantee.doubts[0].check
    'serial'
    """

    check: str
    cause: str
    evidence: str
    remedy: str
    left: str
    label: Kind = "doubtful"
    warns: bool = True

    @property
    def heading(self) -> str:
        """What it does to the result, and why."""
        return f"{'In doubt' if self.label == 'doubtful' else 'Not guaranteed'}: {self.cause}"

    def __str__(self) -> str:
        return " ".join(
            filter(None, [f"{self.heading} ({self.evidence}).", self.left, self.remedy])
        )


def warn_of(doubts: tuple[Doubt, ...]) -> None:
    if loud := [doubt for doubt in doubts if doubt.warns]:
        warn(" ".join(map(str, loud)), DoubtWarning)


@dataclass(frozen=True)
class Guarantee:
    """How often a set covers the truth, and under what assumption.

    Attributes
    ----------
    kind : {"exact", "guaranteed", "approximate", "doubtful"}
        The coverage equals the level; is at least the level; is not proven at any sample size;
        or rests on an assumption that the data contradict. It is no better than any doubt's label.
    level : float or None
        The coverage that is claimed. A p-value has none.
    assumes : str
    doubts : tuple of Doubt
    scope : str
        What is covered, such as "each by itself" or "all at once".

    Examples
    --------
    >>> import dfconf as dc
    >>> print(dc.Guarantee("guaranteed", 0.95, "symmetric noise", scope="each by itself"))
    guaranteed: at least 95%, each by itself. Assumed: symmetric noise.
    """

    kind: Kind
    level: float | None
    assumes: str
    doubts: tuple[Doubt, ...] = ()
    scope: str = ""

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, KINDS)
        object.__setattr__(self, "kind", weakest([self.kind, *(d.label for d in self.doubts)]))

    def implies(self, kind: Kind, level: float | None = None, scope: str = "") -> Guarantee:
        """Another claim on the same assumption. It is no stronger than this one.

        Returns
        -------
        Guarantee
        """
        return replace(self, kind=weakest([self.kind, kind]), level=level, scope=scope)

    @property
    def holds(self) -> bool:
        """Whether it is exact or guaranteed."""
        return self.kind in KINDS[:2]

    @property
    def coverage(self) -> str:
        """The level in words, such as "at least 95%"."""
        return "" if self.level is None else _BEFORE_LEVEL[self.kind] + percent(self.level)

    @property
    def label(self) -> str:
        """The kind and the level, for a table or a legend."""
        return f"{self.kind}: {self.coverage}" if self.coverage else self.kind

    @property
    def assumption(self) -> str:
        """`assumes` as a sentence."""
        return f"Assumed: {self.assumes.rstrip('.')}."

    def __str__(self) -> str:
        claim = ", ".join(filter(None, [self.coverage, self.scope])) or "at every level"
        claim = claim.replace(", (", " (", 1)
        doubted = "".join(f" {doubt.heading}." for doubt in self.doubts)
        return f"{self.kind}: {claim}. {self.assumption}{doubted}"
