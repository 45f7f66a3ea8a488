"""R's ``contr.*``, and the reference levels of patsy's contrasts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import patsy

from dfconf._checks import check_integer
from dfconf._formula.functions.levels import reference_place
from dfconf.exceptions import InputError

_OPTIONS = {"treatment": "base", "poly": "scores"}


@dataclass(frozen=True, eq=False)
class RContrast:
    """One of R's contrasts, named as in ``contr.sum`` or called as in ``contr.sum(4)``."""

    kind: str
    count: int | None = None
    option: Any = None

    def __call__(self, n: Any = None, *given: Any, **named: Any) -> RContrast:
        word = _OPTIONS.get(self.kind)
        if unknown := [name for name in named if name != word]:
            raise ValueError(f"the argument {unknown[0].replace('_', '.')} is not supported")
        options = [*given, *named.values()]
        if len(options) > (word is not None):
            raise ValueError("the arguments contrasts and sparse are not supported")
        count = self.count if n is None else len(n) if np.ndim(n) else check_integer("n", n, 2)
        return replace(self, count=count, option=options[0] if options else self.option)

    def code_with_intercept(self, levels: Sequence[Any]) -> patsy.ContrastMatrix:
        """Where every level needs a column, R uses indicators whatever the contrast."""
        return patsy.Treatment().code_with_intercept(levels)

    def code_without_intercept(self, levels: Sequence[Any]) -> patsy.ContrastMatrix:
        match self.kind:
            case "sum":
                contrast = patsy.Sum()
            case "helmert":
                contrast = patsy.Helmert()
            case "poly":
                contrast = patsy.Poly(self.option)
            case "SAS":
                contrast = patsy.Treatment(levels[-1])
            case _:
                base = 1 if self.option is None else self.option
                contrast = patsy.Treatment(levels[check_integer("base", base, 1, len(levels)) - 1])
        return contrast.code_without_intercept(levels)


CONTRASTS = {
    f"contr_{kind}": RContrast(kind) for kind in ("treatment", "SAS", "sum", "helmert", "poly")
}


def for_levels(contrast: Any, levels: Sequence[Any], code: str) -> Any:
    """The contrast, checked against the levels. patsy would take an absent level for a position."""
    if isinstance(contrast, RContrast) and contrast.count not in (None, len(levels)):
        raise InputError(
            f"{code} asks for {contrast.count} levels, but the rows used have {len(levels)}."
        )
    for kind, word in ((patsy.Treatment, "reference"), (patsy.Sum, "omit")):
        if type(contrast) is kind and (wanted := getattr(contrast, word)) is not None:
            return kind(levels[reference_place(wanted, levels, code)])
    return contrast
