"""What a coverage study hands to a model, and what it gets back."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from dfconf._guarantee import Kind
from dfconf._typing import FloatArray
from dfconf.ranks import RankSettings

JOINT, NEW_ROW = "(joint)", "(new row)"


class Trial(NamedTuple):
    """``kinds`` are the intervals to try; None means all that need no search."""

    truth: FloatArray
    noise: FloatArray
    rng: np.random.Generator
    settings: RankSettings
    kinds: Sequence[str] | None


class Outcome(NamedTuple):
    """Whether one set covers, with its name and what it claims. A region has no width."""

    name: str
    claim: Kind
    covers: bool
    width: float = np.nan

    @classmethod
    def of(cls, name: str, claim: Kind, bounds: FloatArray, truth: float) -> "Outcome":
        return cls(name, claim, bool(bounds[0] <= truth <= bounds[1]), bounds[1] - bounds[0])


# By coefficient and kind of interval.
Outcomes: TypeAlias = dict[tuple[str, str], Outcome]
