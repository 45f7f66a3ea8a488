"""What `classification` and `logit` both answer about P(Y = 1 | x)."""

from __future__ import annotations

from abc import abstractmethod

import pandas as pd

from dfconf._base.curve_plots import draw_estimate, sweep_axes
from dfconf._base.row_values import function_values
from dfconf._caching import cached_property
from dfconf._formula import Design, Held, NewData, NewRows
from dfconf._guarantee import Guarantee
from dfconf._inference.kinds import KINDS
from dfconf._report import Axes, percent, plots
from dfconf._results.ranked import CurveQueries, Function
from dfconf._results.searched import SearchedResults
from dfconf._typing import FloatArray, IntArray
from dfconf.discrete.band import searched_band
from dfconf.discrete.base import BinaryResults
from dfconf.discrete.classification.statistics import LabelStatistic, OnParameters
from dfconf.discrete.families import Family
from dfconf.exceptions import InputError
from dfconf.ranks import RankTest
from dfconf.ranks.ranktest import FusedStatistic


class ProbabilityResults(SearchedResults, CurveQueries, BinaryResults):
    """A model of the probability, whose region comes from resampled labels."""

    _copies = "whose labels are drawn from each candidate"
    _assumption = Guarantee(
        "exact",
        None,
        "the model is right, and given the inputs the labels are independent. The inputs may have "
        "any distribution",
    )

    def predict(self, new: NewData | None = None) -> pd.Series:
        """The estimated P(Y = 1).

        Parameters
        ----------
        new : DataFrame or dict, optional
            By default the rows of the fit.

        Returns
        -------
        Series
        """
        rows = self._encoded(new)
        family = self._family_at(rows)
        return rows.unshifted.series(family.probabilities(rows.exog, self._center[None])[0])

    def predict_class(self, new: NewData | None = None) -> pd.Series:
        """The likelier label of each row.

        Parameters
        ----------
        new : DataFrame or dict, optional
            By default the rows of the fit.

        Returns
        -------
        Series
        """
        return self.predict(new).round().map(dict(enumerate(self.classes)))

    def rank_function(self, f: Function) -> int | IntArray:
        """The rank of a probability function that was fixed without looking at these labels.

        The score looks only along the design's columns; the other statistics see any departure.

        Parameters
        ----------
        f : array or callable
            P(Y = 1) at the rows of the fit, or a function of their DataFrame that returns it.

        Returns
        -------
        int or array
            From 1 to m; one for each row if ``f`` holds several functions.
        """
        values, single = function_values("p", f, self._design)
        if (wrong := (values < 0) | (values > 1)).any():
            raise InputError(f"p must hold probabilities in [0, 1]; got {values[wrong][0]:g}.")
        ranks = self._test_of(self._on_labels).rank(values, self._settings.workers)
        return int(ranks[0]) if single else ranks

    def band(self, new: NewData | None = None, alpha: float | None = None) -> pd.DataFrame:
        """The range of P(Y = 1) over the members of the region that a search found.

        It approximates, from inside, a band that holds for all rows at once.

        Parameters
        ----------
        new : DataFrame or dict, optional
            By default the rows of the fit.
        alpha : float, optional
            The error probability; by default that of the fit.

        Returns
        -------
        DataFrame
            The lower and the upper end for each row.
        """
        rows, level = self._encoded(new), self._level(alpha)
        limits = searched_band(self._family_at(rows), self._searched.search(level), rows.exog)
        return rows.unshifted.bounds(limits, KINDS["search"].claim(self._premise, level.confidence))

    def plot_band(
        self,
        x: str | None = None,
        *,
        at: Held = None,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """`band` along the column ``x``, over the labels.

        Parameters
        ----------
        x : str, optional
            Needed if there are several predictors.
        at : dict, optional
            The values at which other columns are held.
        alpha : float, optional
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        ax, grid, along = self._sweep(x, at, ax)
        confidence = percent(self._level(alpha).confidence)
        kind = KINDS["search"].claim(self._premise, None).kind
        label = f"{confidence} band ({kind}: searched from inside)"
        plots.draw_band(ax, along, self.band(grid, alpha).to_numpy(), label)
        return plots.legend(ax, **plots.BELOW)

    def _sampled_curves(self, exog: FloatArray, count: int) -> tuple[FloatArray, IntArray]:
        if self._encoded(None).offset is not None:
            raise InputError("Candidates are not drawn for a model with an offset. Use plot_band.")
        steps = self._settings.draws.normals(0, count, len(self._names))
        thetas = self._center + 1.4 * steps @ self._spread.root.T
        return self._family.probabilities(exog, thetas, False), self._explored_ranks(thetas)

    def _sweep(
        self, x: str | None, at: Held, ax: Axes | None
    ) -> tuple[Axes, pd.DataFrame, FloatArray]:
        ax, grid = sweep_axes(self._plotted, x, at, None, ax)
        ax.set_ylabel(plots.literal(f"P({self._design.response} = {self.classes[1]})"))
        return ax, grid, draw_estimate(ax, grid, self.predict(grid), plots.ORANGE)

    @property
    @abstractmethod
    def _family(self) -> Family: ...

    @property
    @abstractmethod
    def _on_labels(self) -> LabelStatistic: ...

    @property
    def _plotted(self) -> Design:
        """The design whose response is drawn under the curves."""
        return self._design

    def _encoded(self, new: NewData | None) -> NewRows:
        return self._design.encode(new)

    def _family_at(self, rows: NewRows) -> Family:
        """With the offset of these rows, in a model that takes one."""
        return self._family

    @property
    def _fitted(self) -> FloatArray:
        return self.predict().to_numpy()

    def _statistic(self, strict: bool = True) -> FusedStatistic:
        rows = self._encoded(None)
        return OnParameters(self._on_labels, self._family_at(rows), rows.exog, strict)

    @cached_property
    def _lenient_test(self) -> RankTest:
        return self._test_of(self._statistic(strict=False))

    def _explored_ranks(self, candidates: FloatArray) -> IntArray:
        return self._lenient_test.rank(candidates, self._settings.workers)
