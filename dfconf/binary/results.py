"""Results of the classification model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from dfconf import kernels
from dfconf._caching import cached_property
from dfconf._checks import check_integer
from dfconf._doubts import lagged_response
from dfconf._formula import Design
from dfconf._guarantee import Doubt, Guarantee
from dfconf._report import Summary, facts_table
from dfconf._results import RankSettings
from dfconf._results.functions import FunctionQueries, function_values
from dfconf._results.searched import SearchedResults, Spread
from dfconf._runtime import serial_blas
from dfconf._typing import FloatArray, IntArray, State
from dfconf._usercode import changed_code, check_probes
from dfconf.binary import plots
from dfconf.binary.band import searched_band
from dfconf.binary.likelihood import likelihood_of
from dfconf.binary.options import Options
from dfconf.binary.samples import Samples
from dfconf.binary.statistics import LabelStatistic, OnParameters
from dfconf.exceptions import InputError
from dfconf.ranks import Level, RankTest

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ClassificationResults(SearchedResults, FunctionQueries):
    """A binary model with an exact region, searched bounds, and the usual ones for comparison."""

    saved_kind = "classification/binary"
    _KINDS: ClassVar = {"asymptotic": ("Wald", "large n"), "lr": ("Likelihood ratio", "large n")}

    def __init__(
        self,
        design: Design,
        settings: RankSettings,
        options: Options,
        lowest: int,
        estimate: FloatArray | None = None,
    ) -> None:
        self._options, self._lowest = options, lowest
        self._likelihood = likelihood_of(options.family, design.exog, design.endog)
        estimate = self._likelihood.estimate() if estimate is None else estimate
        super().__init__(design, settings, estimate, options.names)

    @property
    def classes(self) -> tuple[Any, Any]:
        """The labels that stand for Y = 0 and Y = 1."""
        assert self._design.classes is not None
        return self._design.classes

    @property
    def separated(self) -> bool:
        """Whether a logit or probit has no maximum likelihood. `params` is then Firth's."""
        return bool(len(self._likelihood.rays))

    @property
    def ranks(self) -> tuple[int, int]:
        """The lowest and the highest rank inside the region."""
        return self._kept(None)

    def predict(self, new: Any = None) -> pd.Series:
        """The estimated P(Y = 1) for new rows, or for the rows of the fit."""
        rows = self._design.encode(new)
        return rows.series(self._options.family.probabilities(rows.exog, self._estimate[None])[0])

    def predict_class(self, new: Any = None) -> pd.Series:
        """The likelier label of each row."""
        return self.predict(new).round().map(dict(enumerate(self.classes)))

    def rank_function(self, f: Any) -> Any:
        """The rank of a probability function that was fixed without looking at these labels.

        ``f`` is P(Y = 1) at the rows of the fit, or a callable on their DataFrame. The score looks
        only along the design's columns; the other statistics see any departure.
        """
        values, single = function_values("p", f, self._design)
        if (wrong := (values < 0) | (values > 1)).any():
            raise InputError(f"p must hold probabilities in [0, 1]; got {values[wrong][0]:g}.")
        test = RankTest(self._statistic, self._test.earlier, cost=self._statistic.cost)
        ranks = test.rank(values, self._settings.workers)
        return int(ranks[0]) if single else ranks

    def band(self, new: Any = None, alpha: float | None = None) -> pd.DataFrame:
        """The range of P(Y = 1) over the members of the region that a search found.

        It approximates, from inside, a band that holds for all rows at once.
        """
        rows = self._design.encode(new)
        limits = searched_band(self._options.family, self._search(alpha), rows.exog)
        return rows.bounds(limits, str(self._search_claim(self._level(alpha))))

    def summary(self, alpha: float | None = None) -> Summary:
        """The searched bounds beside Wald's and the likelihood ratio's, and what is exact."""
        options, (low, high) = self._options, self._kept(alpha)
        tables, notes = self._summary_parts(alpha, "whose labels are drawn from each candidate")
        left = self._data_facts() | {
            "Positive class": self.classes[1],
            "Family": options.family.name,
            "Estimate": "Firth's" if self.separated else "maximum likelihood",
        }
        right = self._rank_facts(self._level(alpha)) | {"Statistic": options.statistic_name}
        if options.kernel is not None:
            notes.append(
                f"The kernel is {kernels.describe(options.kernel)}. Tuning it on the labels voids "
                "the guarantee."
            )
        if options.k is not None:
            right["Neighbours (k)"] = options.k
        if (low, high) != (1, self._level(alpha).highest_rank):
            left["Ranks kept"] = f"{low} to {high}"
        if self.separated:
            notes.append(
                "The data are separated: along some direction the likelihood rises for ever. The "
                "region stays exact; its bounds that way are infinite. Wald's intervals do not "
                "exist, and coef is Firth's penalised estimate."
            )
        return Summary("Binary Classification Results", [facts_table(left, right), *tables], notes)

    def plot_band(
        self,
        x: str | None = None,
        *,
        at: Mapping[str, Any] | None = None,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """`band` along the column ``x``, over the labels. Other columns are held as in ``at``."""
        return plots.band(self, x, at, alpha, ax)

    def plot_candidates(
        self,
        x: str | None = None,
        *,
        count: int = 60,
        at: Mapping[str, Any] | None = None,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Sampled probability curves, coloured by rank. They do not form a band."""
        return plots.candidates(self, x, check_integer("count", count, 1, 1000), at, alpha, ax)

    @cached_property
    def _statistic(self) -> LabelStatistic:
        draws, workers = self._settings.draws, self._settings.workers
        samples = Samples(self._design.endog, draws, self.m, workers)
        with serial_blas:
            return self._options.build(self._design, samples, self._fitted, draws)

    @property
    def _fitted(self) -> FloatArray:
        return self._options.family.probabilities(self._design.exog, self._estimate[None])[0]

    def _make_test(self, strict: bool = True) -> RankTest:
        statistic = OnParameters(self._statistic, self._options.family, self._design.exog, strict)
        earlier = self._settings.draws.tie_breaks(self.m)
        return RankTest(statistic, earlier, cost=self._statistic.cost)

    @cached_property
    def _lenient_test(self) -> RankTest:
        return self._make_test(strict=False)

    def _explored_ranks(self, candidates: FloatArray) -> IntArray:
        return self._lenient_test.rank(candidates, self._settings.workers)

    def _kept(self, alpha: float | None) -> tuple[int, int]:
        low = self._lowest if alpha is None else 1
        return low, low - 1 + self._level(alpha).highest_rank

    @property
    def _premise(self) -> Guarantee:
        assumes = (
            "the model is right, and given the inputs the labels are independent. The inputs may "
            "have any distribution"
        )
        return Guarantee("exact", None, assumes, self._doubts)

    def _make_spread(self) -> Spread:
        spread = Spread.of(self._likelihood.information_rows(self._estimate))
        if not self.separated:
            return spread
        # Far out all samples tie, and the tie-break alone would end the region for q seeds in m.
        return Spread(spread.root, False, endless=list(self._likelihood.rays))

    def _approximate_bounds(self, kind: str, level: Level) -> FloatArray:
        if kind != "lr":
            return super()._approximate_bounds(kind, level)
        with serial_blas:
            errors = np.linalg.norm(self._spread.root, axis=1)
            return self._likelihood.ratio_bounds(level.alpha, errors)

    def _find_doubts(self) -> Iterable[Doubt | None]:
        yield lagged_response(self._design, "Leave the lag out, or keep one row of each series.")

    def _probes(self) -> dict[str, FloatArray]:
        """What the user's own functions make of fixed inputs, to know them again at load."""
        design, options, probes = self._design, self._options, {}
        if callable(options.statistic):
            uniforms = self._settings.draws.uniforms(0, self.m + 1, self.nobs)
            labels = (uniforms[1:] < uniforms[0]).astype(float)
            values = options.statistic(design.exog, labels, uniforms[0])
            probes["statistic"] = np.asarray(values, dtype=float)
        if options.kernel is not None and "code" in kernels.to_state(options.kernel):
            probes["kernel"] = options.kernel(design.inputs(design.exog[:30]))
        return probes

    def _to_state(self) -> State:
        return {
            "design": self._design.to_state(),
            "settings": self._settings.to_state(),
            "options": self._options.to_state(),
            "lowest": self._lowest,
            "estimate": self._estimate,
            "fitted": self._fitted[:100],
            "probes": self._probes(),
        }

    @classmethod
    def _from_state(cls, state: State, namespace: Mapping[str, Any]) -> ClassificationResults:
        results = cls(
            Design.from_state(state["design"], namespace),
            RankSettings.from_state(state["settings"]),
            Options.from_state(state["options"], namespace),
            state["lowest"],
            state["estimate"],
        )
        if not np.allclose(results._fitted[:100], state["fitted"]):
            raise changed_code("family")
        check_probes(state.get("probes"), results._probes)
        return results
