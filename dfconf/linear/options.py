"""The options of a linear model, and the assumption that they imply."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dfconf._checks import check_choice, check_integer, check_number
from dfconf._formula import Design, codes_of
from dfconf._formula.absorbed import Absorbed
from dfconf._guarantee import Guarantee
from dfconf._inference.panel import Panel
from dfconf._results.least_squares import linear_premise
from dfconf._typing import IntArray
from dfconf.exceptions import InputError
from dfconf.ranks.groups import CONDITIONS

_LOSSES = {"huber": "Huber's", "lad": "median"}


@dataclass(frozen=True)
class Options:
    """Checked options. ``clusters`` counts the groups or blocks, if there are any."""

    weighted: bool
    clusters: int | None
    block_size: int | None
    ridge: float
    noise: str
    intervals: str = "halves"
    loss: str | None = None
    absorbed: Absorbed = field(default_factory=Absorbed)
    # The effect whose levels serve as clusters, if no groups were given.
    unit: str | None = None

    @classmethod
    def of(cls, n: int, weighted: bool, groups: int | None, given: Mapping[str, Any]) -> Options:
        """``given`` has the arguments of `sps`, `ols` or `rlm`."""
        block_size, ridge, noise = (
            given["block_size"],
            given.get("ridge", 0),
            given.get("noise", "auto"),
        )
        intervals = check_choice(
            "intervals", given.get("intervals", "auto"), ("auto", "focused", "halves", "blocks")
        )
        loss = check_choice("loss", given["loss"], _LOSSES) if "loss" in given else None
        if (ridge or noise == "exchangeable") and intervals in ("focused", "blocks"):
            raise InputError(f"intervals={intervals!r} needs symmetric noise and no ridge penalty.")
        clusters = groups
        if block_size is not None:
            if groups is not None:
                raise InputError("Give groups or block_size, not both: blocks are groups of rows.")
            block_size = check_integer("block_size", block_size)
            clusters = -(-n // block_size)
        if clusters == 1:
            source = "groups has" if block_size is None else f"block_size={block_size} makes"
            raise InputError(
                f"{source} only one cluster. Each cluster gets one sign, so several are needed; "
                "bounds at 95% take about seven."
            )
        check_choice("noise", noise, ("auto", *CONDITIONS))
        if noise == "exchangeable" and clusters is not None:
            raise InputError(
                'noise="exchangeable" has no guarantee with groups or block_size, as permuting '
                'rows breaks up the clusters. Use noise="symmetric".'
            )
        return cls(
            weighted, clusters, block_size, check_number("ridge", ridge, 0), noise, intervals, loss
        )

    def absorbing(self, design: Design, absorbed: Absorbed) -> Options:
        """The same with fixed effects, one of which may supply the clusters."""
        if self.ridge or self.noise == "exchangeable":
            raise InputError("Absorbed effects need symmetric noise and no ridge penalty.")
        panel = replace(self, absorbed=absorbed).panel(design)
        clusters = panel.levels[panel.unit] if panel.unit else self.clusters
        return replace(self, absorbed=absorbed, unit=panel.unit, clusters=clusters)

    def panel(self, design: Design) -> Panel:
        return Panel(design, self.absorbed, self.cluster_codes(design))

    @property
    def units(self) -> str:
        """What gets a sign."""
        if self.unit:
            return f"levels of {self.unit}"
        return "rows" if self.clusters is None else "blocks" if self.block_size else "clusters"

    @property
    def premise(self) -> Guarantee:
        if self.noise == "exchangeable":
            scaled = " once multiplied by the root of its weight" if self.weighted else ""
            return linear_premise(f"exchangeable (i.i.d. will do){scaled}; it may be skewed")
        if self.clusters is None:
            return linear_premise(CONDITIONS["symmetric"])
        noise = f"independent across {self.units}, and symmetric in each: flipping all its signs leaves its distribution the same"
        return linear_premise(noise, holds=self.block_size in (None, 1))

    def cluster_codes(self, design: Design) -> IntArray | None:
        if "groups" in design.extras:
            return codes_of(design.extras["groups"])[0]
        return np.arange(design.nobs) // self.block_size if self.block_size else None

    def facts(self) -> dict[str, object]:
        estimate = "weighted " * self.weighted + (
            _LOSSES.get(self.loss or "") or ("ridge" if self.ridge else "least squares")
        )
        facts: dict[str, object] = {
            "Estimate": estimate,
            "Noise": "symmetric" if self.noise == "auto" else self.noise,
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
        if not self.premise.holds:
            notes.append(
                "Autocorrelation crosses the edges of blocks, so the results are approximate. "
                "If the blocks really are independent, pass them as groups= for the guarantee."
            )
        if self.weighted:
            notes.append("The weights must not depend on the noise, as estimated ones do.")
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
