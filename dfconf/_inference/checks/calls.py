"""A remedy as a call that the user can copy."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from dfconf._formula import Design
from dfconf._formula.absorbed import Absorbed


@dataclass(frozen=True)
class Call:
    """The call that made a fit, as code. A model from arrays has no ``formula``."""

    entry: str
    formula: str | None
    options: Mapping[str, str]
    effects: str = ""

    @classmethod
    def of(cls, entry: str, design: Design, absorbed: Absorbed, formula: str | None = None) -> Call:
        """``formula`` is the whole text, if the design's own does not show it."""
        columns = () if design.frame is None else design.frame.columns
        options: dict[str, str] = {}
        for option in ("weights", "groups", "time"):
            if option in design.extras:
                name = design.extras[option].name
                options[option] = f'"{name}"' if name in columns else option
        effects = f" | {' + '.join(absorbed.names)}" if absorbed.terms else ""
        text = formula or (design.formula and design.formula.rstrip() + effects)
        return cls(entry, text, options, effects)

    def changed(
        self,
        entry: str | None = None,
        formula: str | None = None,
        data: str = "data",
        **options: str,
    ) -> str:
        """The call in backticks, with other arguments. Values of ``options`` are code."""
        given = "".join(f", {name}={code}" for name, code in {**self.options, **options}.items())
        if (text := formula or self.formula) is None:
            return f"`{given.removeprefix(', ')}`" if options else f"dfconf.{entry}"
        quoted = f'"{text}"' if not {'"', "\\"} & set(text) else repr(text)
        return f"`dc.{entry or self.entry}({quoted}, {data}{given})`"
