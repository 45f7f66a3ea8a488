"""Results of the classification model."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
import pandas as pd

from dfconf import kernels
from dfconf._caching import cached_property
from dfconf._formula import Held, NewData
from dfconf._guarantee import Guarantee
from dfconf._report import Axes, percent, plots
from dfconf._results import (
    KINDS,
    SETTINGS,
    Bounds,
    ClosedForm,
    CurveQueries,
    Function,
    Model,
    SearchedResults,
    Spread,
    draw_estimate,
    function_values,
    sweep_axes,
)
from dfconf._runtime import serial_blas
from dfconf._storage import PLAIN
from dfconf._typing import FloatArray, IntArray, State
from dfconf._usercode import changed_code, check_probes
from dfconf.binary.band import searched_band
from dfconf.binary.base import BinaryResults
from dfconf.binary.likelihood import likelihood_of
from dfconf.binary.options import SAVED_OPTIONS, Options
from dfconf.binary.samples import Samples
from dfconf.binary.statistics import LabelStatistic, OnParameters
from dfconf.exceptions import InputError
from dfconf.ranks import Level, RankSettings, RankTest


class ClassificationResults(SearchedResults, CurveQueries, BinaryResults):
    """A binary model with an exact region, searched bounds, and the usual ones for comparison."""

    saved_kind = "classification/binary"
    _saved_options = SAVED_OPTIONS
    _saved: ClassVar = {"settings": SETTINGS, "lowest": PLAIN, "estimate": PLAIN}
    _saved_checks = ("fitted", "probes")
    _options: Options
    _copies = "whose labels are drawn from each candidate"
    _stated = Guarantee(
        "exact",
        None,
        "the model is right, and given the inputs the labels are independent. The inputs may have "
        "any distribution",
    )

    def __init__(
        self, model: Model, settings: RankSettings, lowest: int, estimate: FloatArray | None = None
    ) -> None:
        self._lowest = lowest
        self._likelihood = likelihood_of(model.options.family, model.exog, model.endog)
        estimate = self._likelihood.estimate() if estimate is None else estimate
        super().__init__(model, settings, estimate, model.options.names)

    @property
    def separated(self) -> bool:
        """Whether a logit or probit has no maximum likelihood. `params` is then Firth's."""
        return bool(len(self._likelihood.rays))

    @property
    def ranks(self) -> tuple[int, int]:
        """The lowest and the highest rank inside the region."""
        return self._kept(self._settings.level)

    def predict(self, new: NewData | None = None) -> pd.Series:
        """The estimated P(Y = 1) for new rows, or for the rows of the fit."""
        rows = self._design.encode(new)
        return rows.series(self._options.family.probabilities(rows.exog, self._estimate[None])[0])

    def predict_class(self, new: NewData | None = None) -> pd.Series:
        """The likelier label of each row."""
        return self.predict(new).round().map(dict(enumerate(self.classes)))

    def rank_function(self, f: Function) -> int | IntArray:
        """The rank of a probability function that was fixed without looking at these labels.

        ``f`` is P(Y = 1) at the rows of the fit, or a callable on their DataFrame. The score looks
        only along the design's columns; the other statistics see any departure.
        """
        values, single = function_values("p", f, self._design)
        if (wrong := (values < 0) | (values > 1)).any():
            raise InputError(f"p must hold probabilities in [0, 1]; got {values[wrong][0]:g}.")
        ranks = self._test_of(self._on_labels).rank(values, self._settings.workers)
        return int(ranks[0]) if single else ranks

    def band(self, new: NewData | None = None, alpha: float | None = None) -> pd.DataFrame:
        """The range of P(Y = 1) over the members of the region that a search found.

        It approximates, from inside, a band that holds for all rows at once.
        """
        rows, level = self._design.encode(new), self._level(alpha)
        limits = searched_band(self._options.family, self._searched.search(level), rows.exog)
        return rows.bounds(limits, KINDS["search"].claim(self._premise, level.confidence))

    def plot_band(
        self,
        x: str | None = None,
        *,
        at: Held = None,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """`band` along the column ``x``, over the labels. Other columns are held as in ``at``."""
        ax, grid, along = self._sweep(x, at, ax)
        confidence = percent(self._level(alpha).confidence)
        label = f"{confidence} band ({self.guarantee.kind}: searched from inside)"
        plots.draw_band(ax, along, self.band(grid, alpha).to_numpy(), label)
        return plots.legend(ax, **plots.BELOW)

    def _sampled_curves(self, exog: FloatArray, count: int) -> tuple[FloatArray, IntArray]:
        steps = self._settings.draws.normals(0, count, len(self._names))
        thetas = self._estimate + 1.4 * steps @ self._spread.root.T
        return self._options.family.probabilities(exog, thetas, False), self._explored_ranks(thetas)

    def _sweep(
        self, x: str | None, at: Held, ax: Axes | None
    ) -> tuple[Axes, pd.DataFrame, FloatArray]:
        ax, grid = sweep_axes(self._design, x, at, None, ax)
        ax.set_ylabel(plots.literal(f"P({self._design.response} = {self.classes[1]})"))
        return ax, grid, draw_estimate(ax, grid, self.predict(grid), plots.ORANGE)

    def _title(self) -> str:
        return "Binary Classification Results"

    def _facts(self) -> dict[str, object]:
        options = self._options
        facts: dict[str, object] = {
            "Positive class": self.classes[1],
            "Family": options.family.name,
            "Statistic": options.statistic_name,
            "Estimate": "Firth's" if self.separated else "maximum likelihood",
            "Neighbours (k)": options.k,
            "Ranks kept": "{} to {}".format(*self.ranks) if self._lowest > 1 else None,
        }
        return {label: fact for label, fact in facts.items() if fact is not None}

    def _notes(self) -> list[str]:
        kernel = self._options.kernel and kernels.describe(self._options.kernel)
        tuning = f"The kernel is {kernel}. Tuning it on the labels voids the guarantee."
        separation = (
            "The data are separated: along some direction the likelihood rises for ever. The "
            "region stays exact; its bounds that way are infinite. Wald's intervals do not "
            "exist, and coef is Firth's penalised estimate."
        )
        return [tuning] * bool(kernel) + [separation] * self.separated

    @cached_property
    def _on_labels(self) -> LabelStatistic:
        draws, workers = self._settings.draws, self._settings.workers
        samples = Samples(self._design.endog, draws, self.m, workers)
        with serial_blas:
            return self._options.build(self._design, samples, self._fitted, draws)

    @property
    def _fitted(self) -> FloatArray:
        return self._options.family.probabilities(self._design.exog, self._estimate[None])[0]

    def _statistic(self, strict: bool = True) -> OnParameters:
        return OnParameters(self._on_labels, self._options.family, self._design.exog, strict)

    @cached_property
    def _lenient_test(self) -> RankTest:
        return self._test_of(self._statistic(strict=False))

    def _explored_ranks(self, candidates: FloatArray) -> IntArray:
        return self._lenient_test.rank(candidates, self._settings.workers)

    def _kept(self, level: Level) -> tuple[int, int]:
        # A level that was asked for anew keeps the lowest ranks, even if it equals the fit's.
        low = self._lowest if level is self._settings.level else 1
        return low, low - 1 + level.highest_rank

    def _make_spread(self) -> Spread:
        spread = Spread.of(self._likelihood.information_rows(self._estimate))
        if not self.separated:
            return spread
        # Far out all samples tie, and the tie-break alone would end the region for q seeds in m.
        return Spread(spread.root, False, endless=list(self._likelihood.rays))

    @property
    def _bounds(self) -> dict[str, Bounds]:
        return super()._bounds | {"lr": ClosedForm(KINDS["lr"], self._ratio_intervals)}

    def _ratio_intervals(self, contrasts: FloatArray, level: Level) -> FloatArray:
        with serial_blas:
            errors = np.linalg.norm(self._spread.root, axis=1)
            return self._likelihood.ratio_bounds(level.alpha, errors)[contrasts.argmax(axis=1)]

    @property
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

    def _verify(self, saved: State) -> None:
        if not np.allclose(self._fitted[:100], saved["fitted"][:100]):
            raise changed_code("family")
        check_probes(saved["probes"], lambda: self._probes)
