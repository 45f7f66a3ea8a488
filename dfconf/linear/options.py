"""The options of a linear model, and the assumption that they imply."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from dfconf._checks import check_choice, check_integer, check_number
from dfconf._quadratic import Permutations, Signs
from dfconf._results.least_squares_report import Assumption
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError
from dfconf.ranks.draws import Draws, pack_signs


@dataclass(frozen=True)
class Options:
    """Checked options. ``clusters`` counts the groups or blocks, if there are any."""

    weighted: bool
    clusters: int | None
    block_size: int | None
    ridge: float
    noise: str

    @classmethod
    def of(
        cls, n: int, weighted: bool, groups: int | None, block_size: Any, ridge: Any, noise: Any
    ) -> Options:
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
        check_choice("noise", noise, ("symmetric", "exchangeable"))
        if noise == "exchangeable" and clusters is not None:
            raise InputError(
                'noise="exchangeable" has no guarantee with groups or block_size, as permuting '
                'rows breaks up the clusters. Use noise="symmetric".'
            )
        return cls(weighted, clusters, block_size, check_number("ridge", ridge, 0), noise)

    def group(self, draws: Draws, m: int, signs: FloatArray | None = None) -> Signs | Permutations:
        if self.noise == "exchangeable":
            return Permutations(draws, m)
        return Signs(draws, m, None if signs is None else pack_signs(signs))

    @property
    def assumption(self) -> Assumption:
        if self.noise == "exchangeable":
            scaled = " once multiplied by the root of its weight" if self.weighted else ""
            return Assumption(f"exchangeable (i.i.d. will do){scaled}; it may be skewed")
        if self.clusters is None:
            return Assumption()
        units = "clusters" if self.block_size is None else "blocks"
        condition = f"independent across {units}, and in each as likely as its mirror image"
        return Assumption(condition, units, holds=self.block_size in (None, 1))

    def facts(self) -> dict[str, object]:
        facts: dict[str, object] = {"Noise": self.noise}
        if self.block_size is not None:
            facts["Blocks"] = f"{self.clusters} of {self.block_size} rows"
        elif self.clusters is not None:
            facts["Clusters"] = self.clusters
        if self.ridge:
            facts["Ridge penalty"] = f"{self.ridge:g}"
        return facts

    def notes(self, has_plain_fit: bool) -> list[str]:
        notes = []
        if not self.assumption.holds:
            notes.append(
                "Autocorrelation crosses the edges of blocks, so the SPS results are approximate. "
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
