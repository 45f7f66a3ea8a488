"""Finite impulse responses, which are linear regressions, and their test of undermodelling."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from dfconf._checks import check_integer, check_size
from dfconf._formula import NewRows
from dfconf._guarantee import Doubt
from dfconf._quadratic import LeastSquaresFit, Rows, Signs, fit_least_squares
from dfconf._quadratic.fit import MAX_SUMS
from dfconf._report import Summary, facts_table, interval_table, percent, pvalue
from dfconf._results import RankSettings, RegressionResults
from dfconf._results.least_squares import LeastSquaresResults
from dfconf._results.least_squares_report import Assumption
from dfconf._typing import State
from dfconf.exceptions import InputError
from dfconf.regions.labels import candidate_rows
from dfconf.timeseries.doubts import system_doubts
from dfconf.timeseries.system import System

_ASSUMPTION = Assumption("independent over time and symmetric about zero")


def fit_fir(system: System, settings: RankSettings) -> LeastSquaresFit:
    m, d = settings.level.m, system.structure.size
    what = f"m × (coefficients + 1)², with m={m} and {d:,} coefficients,"
    check_size(what, m * (d + 1) ** 2, MAX_SUMS, "Use a smaller m or a lower nb.")
    y, inputs = system.data
    rows = Rows(system.structure.regressors(y, inputs), y[system.structure.start :])
    signs = Signs(settings.draws, settings.level.m)
    return fit_least_squares(rows, system.names, signs, workers=settings.workers)


class FIRResults(LeastSquaresResults, RegressionResults):
    """An FIR fit, with all the exact regions and guaranteed bounds of linear SPS."""

    saved_kind = "timeseries/fir"

    def __init__(self, system: System, settings: RankSettings, fit: LeastSquaresFit) -> None:
        super().__init__(system.series.design, settings, fit, _ASSUMPTION)
        self._system = system

    def undermodelling(self, extra: int = 3) -> Undermodelling:
        """Test the order against a model with ``extra`` more lags of each input."""
        extra, structure = check_integer("extra", extra), self._system.structure
        if not structure.nb:
            raise InputError("The model has no input, so there are no lags to add.")
        orders = {"nb": [nb + extra for nb in structure.nb], "nk": structure.nk}
        larger = System.of(self._system.series, orders, True, None, None, None)
        fit = fit_fir(larger, self._settings)
        return Undermodelling(FIRResults(larger, self._settings, fit), self._names)

    def summary(self, alpha: float | None = None, kind: str = "marginal") -> Summary:
        """The coefficients and the joint regions, with notes on what each guarantees."""
        level = self._level(alpha)
        tables, notes = self._summary_parts(level, kind)
        notes.insert(
            2,
            f"Initial conditions: the first {self._system.structure.start} row(s) only supply "
            "lagged inputs. The inputs must not react to the output; if they do, pass controller=.",
        )
        head = facts_table(self._data_facts() | self._system.facts(), self._rank_facts(level))
        return Summary("Finite Impulse Response (FIR) Results", [head, *tables], notes)

    def _find_doubts(self) -> Iterable[Doubt | None]:
        return system_doubts(self._system, self._estimate)

    def _rows(self, new: Any) -> NewRows:
        structure = self._system.structure
        stretch = self._system.series.stretch(new, structure.start, response=False)
        return stretch.rows(structure.regressors(stretch.endog, stretch.exog))

    def _terms(self) -> dict[str, tuple[int, int]]:
        structure = self._system.structure
        names = [*self._names[: structure.constant], *self._system.input_names]
        stops = np.cumsum([1] * structure.constant + list(structure.nb)).tolist()
        return dict(zip(names, zip([0, *stops], stops, strict=False), strict=True))

    def _to_state(self) -> State:
        return {
            "system": self._system.to_state(),
            "settings": self._settings.to_state(),
            "fit": self._fit.to_state(),
        }

    @classmethod
    def _from_state(cls, state: State, namespace: Mapping[str, Any]) -> FIRResults:
        return cls(
            System.from_state(state["system"], namespace),
            RankSettings.from_state(state["settings"]),
            LeastSquaresFit.from_state(state["fit"]),
        )


class Undermodelling:
    """A test of an FIR model's order (Carè, Campi, Csáji and Weyer, 2017).

    Attributes
    ----------
    pvalue : float
        Guaranteed: if the order is right, it is at most α with probability at most α.
    larger : FIRResults
        The fit with the added lags.
    """

    def __init__(self, larger: FIRResults, names: tuple[str, ...]) -> None:
        self.larger, self._names = larger, names
        self._own = np.isin(larger._names, names)
        added = np.eye(len(self._own))[~self._own]
        self.pvalue = larger.test(added, np.zeros(len(added))).pvalue

    def rank(self, theta: Any) -> Any:
        """The rank of the original coefficients in the larger model, with the added ones at 0."""
        rows, single = candidate_rows(theta, self._names)
        padded = np.zeros((len(rows), len(self._own)))
        padded[:, self._own] = rows
        return self.larger.rank(padded[0] if single else padded)

    def contains(self, theta: Any, alpha: float | None = None) -> Any:
        """Membership of a set that is exact if the order is right, and otherwise empties."""
        return self.larger._accepts(self.rank(theta), alpha)

    def summary(self) -> Summary:
        """The p-value, and an interval for each added lag."""
        added = ~self._own
        bounds = self.larger.conf_int()[added]
        claim = self.larger.guarantee
        column = (f"SPS {percent(self.larger.level)}", claim.kind, bounds.to_numpy())
        table = interval_table(list(bounds.index), self.larger._estimate[added], [column])
        title = f"Test of undermodelling: p-value {pvalue(self.pvalue)} ({claim.kind})"
        notes = [
            "A small p-value says that the added lags matter.",
            claim.assumption,
            *map(str, claim.doubts),
        ]
        return Summary(title, [table], notes)

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()
