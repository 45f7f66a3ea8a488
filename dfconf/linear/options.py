"""The options of a linear model, and the assumption that they imply."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal, get_args

import numpy as np

from dfconf._base.schemas import ABSORBED, EFFECTS_SUMMARY
from dfconf._checks import check_choice, check_integer, check_number
from dfconf._formula import Design
from dfconf._formula.absorbed import Absorbed
from dfconf._guarantee import Guarantee
from dfconf._inference.panel import EffectsSummary, Panel, PanelWithoutRows
from dfconf._inference.regions.least_squares import linear_premise
from dfconf._storage import record
from dfconf._typing import IntArray
from dfconf.exceptions import InputError
from dfconf.ranks.groups import CLUSTER_SYMMETRY, CONDITIONS

_LOSSES = {"huber": "Huber's", "lad": "median"}


Intervals = Literal["auto", "focused", "halves", "blocks"]
Noise = Literal["auto", "symmetric", "exchangeable"]


@dataclass(frozen=True)
class LinearOptions:
    """The options of `ols`, `rlm` or `sps`, and what `for_design` learns of the data.

    ``clusters`` counts the groups or blocks, if there are any. ``unit`` is the effect whose levels
    serve as clusters, if no groups were given.
    ``unordered`` says that the rows' order means nothing.
    """

    block_size: int | None = None
    ridge: float = 0.0
    noise: Noise = "auto"
    intervals: Intervals = "auto"
    loss: str | None = None
    weighted: bool = False
    clusters: int | None = None
    absorbed: Absorbed = field(default_factory=Absorbed)
    unit: str | None = None
    unordered: bool = False
    summary: EffectsSummary | None = None

    def __post_init__(self) -> None:
        check_choice("intervals", self.intervals, get_args(Intervals))
        check_choice("noise", self.noise, get_args(Noise))
        check_number("ridge", self.ridge, 0)
        if self.loss is not None:
            check_choice("loss", self.loss, _LOSSES)
        if self.block_size is not None:
            check_integer("block_size", self.block_size)
        if (self.ridge or self.noise == "exchangeable") and self.intervals in ("focused", "blocks"):
            raise InputError(
                f"intervals={self.intervals!r} needs symmetric errors and no ridge penalty."
            )

    def for_rows(self, n: int, weighted: bool, groups: int | None) -> LinearOptions:
        """The same for n rows, in so many ``groups``."""
        size, clusters = self.block_size and int(self.block_size), groups
        if size:
            if groups is not None:
                raise InputError("Give groups or block_size, not both: blocks are groups of rows.")
            clusters = -(-n // size)
        if clusters == 1:
            source = f"block_size={size} makes" if size else "groups has"
            raise InputError(
                f"{source} only one cluster. Each cluster gets one sign, so several are needed; "
                "bounds at 95% take about seven."
            )
        if self.noise == "exchangeable" and clusters is not None:
            raise InputError(
                'noise="exchangeable" has no guarantee with groups or block_size, as permuting '
                'rows breaks up the clusters. Use noise="symmetric".'
            )
        ridge = float(self.ridge)
        return replace(self, weighted=weighted, clusters=clusters, block_size=size, ridge=ridge)

    def for_design(self, design: Design, absorbed: Absorbed) -> LinearOptions:
        """The same for a design with any fixed effects, one of which may supply the clusters."""
        if "time" in design.extras and (
            self.block_size or self.ridge or self.noise == "exchangeable"
        ):
            raise InputError('time cannot be used with block_size, ridge or noise="exchangeable".')
        declared = Panel.of(design, Absorbed()).declared
        groups = None if declared is None else int(declared.max()) + 1
        options = self.for_rows(design.nobs, design.weights is not None, groups)
        if not absorbed.terms:
            return options
        if self.ridge or self.noise == "exchangeable":
            raise InputError("Absorbed effects need symmetric errors and no ridge penalty.")
        panel = replace(options, absorbed=absorbed).panel(design)
        clusters = panel.levels[panel.unit] if panel.unit else options.clusters
        return replace(options, absorbed=absorbed, unit=panel.unit, clusters=clusters)

    def panel(self, design: Design) -> Panel:
        if self.summary:
            return PanelWithoutRows(design, self.absorbed, None, self.summary, self.unit is None)
        return Panel(design, self.absorbed, self.cluster_codes(design), robust=bool(self.loss))

    @property
    def units(self) -> str:
        """What gets a sign."""
        if self.unit:
            return f"levels of {self.unit}"
        return "rows" if self.clusters is None else "blocks" if self.block_size else "clusters"

    @property
    def assumption(self) -> Guarantee:
        if self.noise == "exchangeable":
            scaled = " once multiplied by the roots of their weights" if self.weighted else ""
            return linear_premise(f"exchangeable (i.i.d. will do){scaled}, and may be skewed")
        if self.clusters is None:
            return linear_premise(CONDITIONS["symmetric"])
        noise = f"independent across {self.units}, and {CLUSTER_SYMMETRY}"
        return linear_premise(noise, holds=self.block_size in (None, 1))

    def cluster_codes(self, design: Design) -> IntArray | None:
        if "groups" in design.extras:
            return Panel.of(design, Absorbed()).declared
        return np.arange(design.nobs) // self.block_size if self.block_size else None

    def facts(self) -> dict[str, object]:
        estimate = _LOSSES.get(self.loss or "") or ("ridge" if self.ridge else "least squares")
        if self.weighted:
            estimate = f"weighted {estimate}"
        facts: dict[str, object] = {
            "Estimate": estimate,
            "Errors": "symmetric" if self.noise == "auto" else self.noise,
        }
        if self.block_size is not None:
            facts["Blocks"] = f"{self.clusters} of {self.block_size} rows"
        elif self.clusters is not None:
            facts["Clusters"] = f"{self.clusters} ({self.unit})" if self.unit else self.clusters
        if self.ridge:
            facts["Ridge penalty"] = f"{self.ridge:g}"
        return facts

    def notes(self, has_plain_fit: bool) -> list[str]:
        notes = []
        if not self.assumption.holds:
            notes.append(
                "Autocorrelation crosses the edges of blocks, so the results are approximate. "
                "If the blocks really are independent, pass them as groups= for the guarantee."
            )
        if self.weighted:
            notes.append("The weights must not depend on the errors, as estimated ones do.")
        if self.ridge:
            intervals = (
                "The intervals are those of the unpenalised fit, so coef may lie outside them."
                if has_plain_fit
                else "The unpenalised fit is not unique, so the intervals are simultaneous."
            )
            notes.append(
                "The penalty shapes coef and the SPS joint regions; tuning it on the response "
                f"voids their guarantee. {intervals}"
            )
        return notes


SAVED_OPTIONS = record(
    LinearOptions,
    "weighted clusters block_size ridge noise intervals loss unit unordered",
    absorbed=ABSORBED,
    summary=EFFECTS_SUMMARY,
)
