"""The options that conformal prediction has for numbers and for classes alike."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import pandas as pd

from dfconf._checks import check_number
from dfconf._formula import Design, PerRow
from dfconf._typing import Self
from dfconf.prediction.estimators.designs import check_flag
from dfconf.prediction.estimators.raw import RawDesign

# Of a built-in linear or logistic model.
MAX_COLUMNS = 5000


@dataclass(frozen=True, eq=False, kw_only=True)
class CalibrationOptions:
    """The options as given, until `checked`.

    ``categories`` and ``labels`` are what a saved frame would not keep of raw columns: their
    declared levels, and any labels that are not text.
    """

    estimator: Any
    score: str
    calibration_size: float | None = None
    prefit: bool = False
    encode: bool = True
    group_column: str | None = None
    categories: dict[str, pd.Index] = field(default_factory=dict)
    labels: list[Hashable] | None = None

    # A fitted estimator is only named in a file, so saving needs to know which it is.
    saved_estimator = property(lambda self: (self.estimator, self.prefit))

    def checked(self) -> Self:
        """The same in standard form. A subclass also refuses those that do not go together."""
        if (size := self.calibration_size) is not None:
            size = check_number("calibration_size", size, 0, 1, strict=True)
        prefit, encode = check_flag("prefit", self.prefit), check_flag("encode", self.encode)
        return replace(self, calibration_size=size, prefit=prefit, encode=encode)

    def for_design(self, design: Design) -> Self:
        """The same with the ``categories`` and ``labels`` of any raw columns."""
        if not isinstance(design, RawDesign) or design.frame is None:
            return self
        columns = {name: design.frame[name] for name in design.names}
        categories = {n: c.cat.categories for n, c in columns.items() if c.dtype == "category"}
        return replace(self, categories=categories, labels=design.labels)

    def restored(self, design: Design) -> Design:
        """A saved design, with its raw columns as they were."""
        if self.encode or isinstance(design, RawDesign):
            return design
        return RawDesign.of(design, self.categories, self.labels)


AnyOptions = TypeVar("AnyOptions", bound=CalibrationOptions)


def column_name(strata: PerRow | None) -> str | None:
    return strata if isinstance(strata, str) else None
