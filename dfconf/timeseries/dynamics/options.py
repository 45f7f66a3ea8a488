"""The options of `arx` and `box_jenkins`, as the user gives them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dfconf._checks import check_choice, check_integer, check_size
from dfconf._formula import PerRow
from dfconf._formula.coding import Coding
from dfconf._formula.language.syntax import Formula
from dfconf.timeseries.dynamics.instruments import instrument_extras
from dfconf.timeseries.dynamics.loop import Filter

MAX_PARAMETERS = 100
MAX_LAG = 5000


@dataclass(frozen=True, eq=False)
class SystemOptions:
    """`System.of` checks them against the data. If ``conditional``, the first rows are given."""

    na: int
    nb: int | Sequence[int]
    nk: int | Sequence[int]
    nc: int = 0
    nd: int = 0
    nf: int = 0
    conditional: bool = True
    initial: Literal["auto", "zero", "estimate"] = "zero"
    instruments: Literal["auto", "if_valid"] | Sequence[PerRow] | None = None
    controller: Filter | None = None
    feedforward: Filter | None = None
    reference: PerRow | None = None

    def __post_init__(self) -> None:
        for name in ("na", "nc", "nd", "nf"):
            check_integer(name, getattr(self, name), 0, MAX_LAG)
        check_choice("initial", self.initial, ("auto", "zero", "estimate"))

    @property
    def extras(self) -> dict[str, PerRow | None]:
        """The options that have a value for each row. A constant set point is not one of them."""
        moving = self.reference is not None and (
            isinstance(self.reference, str) or np.ndim(self.reference)
        )
        reference = {"reference": self.reference} if moving else {}
        return instrument_extras(self.instruments) | reference

    def check_columns(self, formula: Formula, coding: Coding, rows: int) -> None:
        """Each column takes a parameter at least. An FIR model's limit depends on m."""
        if self.na or not self.conditional:
            check_size(
                "The number of columns", len(coding.names), MAX_PARAMETERS, "Use fewer inputs."
            )
