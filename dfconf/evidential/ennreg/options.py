"""The options of ENNreg, and its limits of size."""

from __future__ import annotations

from dataclasses import dataclass

from dfconf._checks import check_integer, check_number, check_size
from dfconf._storage import record
from dfconf.evidential.ennreg.training import FOLDS
from dfconf.exceptions import InputError

_MAX_PROTOTYPES, _MAX_INPUTS, _MAX_ROWS = 1000, 1000, 10**6
_MAX_CELLS, _MAX_SLOPES = 5 * 10**6, 50_000
_LARGEST_PENALTY = 1e6


@dataclass(frozen=True)
class ENNregOptions:
    """The options of `ennreg`. A penalty of None is chosen by cross-validation."""

    prototypes: int
    xi: float | None
    rho: float | None

    def __post_init__(self) -> None:
        check_integer("prototypes", self.prototypes, 1, _MAX_PROTOTYPES)
        self.penalties()

    def penalties(self) -> dict[str, float | None]:
        return {
            name: None if value is None else check_number(name, value, 0, _LARGEST_PENALTY)
            for name, value in (("xi", self.xi), ("rho", self.rho))
        }

    def check_size(self, rows: int, columns: int) -> None:
        if rows < FOLDS:
            raise InputError(f"ENNreg needs at least {FOLDS} rows, one for each fold; got {rows}.")
        check_size("The number of columns", columns, _MAX_INPUTS, "Use fewer inputs.")
        slopes = self.prototypes * columns
        check_size("Prototypes × columns", slopes, _MAX_SLOPES, "Use fewer prototypes.")
        check_size("The number of rows", rows, _MAX_ROWS, "Fit on a sample of the rows.")
        check_size("Rows × columns", rows * columns, _MAX_CELLS, "Fit on a sample of the rows.")


SAVED_OPTIONS = record(ENNregOptions, "prototypes xi rho")
