"""What `classification` and `logit` both answer about P(Y = 1 | x)."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Iterable
from functools import partial

import pandas as pd

from dfconf._base.candidate_plots import plot_candidates
from dfconf._base.curve_plots import draw_estimate, sweep_axes
from dfconf._base.regions import RegionResults
from dfconf._base.row_values import Function, function_values
from dfconf._formula import Design, Held, NewData, NewRows
from dfconf._guarantee import Doubt, Guarantee
from dfconf._inference.kinds import KINDS
from dfconf._inference.regions.exact import one_or_all
from dfconf._report import Axes, percent, plots
from dfconf._typing import BoolArray, FloatArray, IntArray
from dfconf.discrete.families import Family
from dfconf.discrete.labels import classes_of, lagged_labels
from dfconf.discrete.resampling.region import LabelRegion, searched_band
from dfconf.discrete.resampling.statistics import LabelStatistic, OnParameters
from dfconf.exceptions import InputError
from dfconf.ranks import FusedStatistic, Statistic


class ProbabilityResults(RegionResults):
    """A model of the probability, whose region comes from resampled labels."""

    @property
    def _assumption(self) -> Guarantee:
        return Guarantee(
            "exact",
            None,
            "the model is right, and given the covariates the outcomes are independent",
        )

    @property
    def classes(self) -> tuple[Hashable, Hashable]:
        """The labels of the negative and the positive class; 0 and 1 for counts."""
        return classes_of(self._design)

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
        return one_or_all(*self._function_ranks(f))

    def pvalue_function(self, f: Function) -> float | FloatArray:
        """The p-value of the hypothesis that ``f`` is the true function. See `rank_function`.

        Returns
        -------
        float or array
            One for each candidate, if there are several.
        """
        ranks, single = self._function_ranks(f)
        return one_or_all(self._region.pvalues(ranks), single)

    def contains_function(self, f: Function, alpha: float | None = None) -> bool | BoolArray:
        """Whether ``f`` is in the confidence set. See `rank_function`.

        Returns
        -------
        bool or array
            One for each candidate, if there are several.
        """
        ranks, single = self._function_ranks(f)
        return one_or_all(self._region.accepts(ranks, self._level(alpha)), single)

    def band(self, new: NewData | None = None, alpha: float | None = None) -> pd.DataFrame:
        """The range of P(Y = 1) over the members of the region that a search found.

        It approximates a band that holds for all rows at once, and may be too narrow.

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
        family = self._family_at(rows)
        limits = searched_band(family, self._region.searched.search(level), rows.exog)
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
        label = f"{confidence} band ({kind}: may be too narrow)"
        plots.draw_band(ax, along, self.band(grid, alpha).to_numpy(), label)
        return plots.legend(ax, **plots.BELOW)

    def plot_candidates(
        self,
        x: str | None = None,
        *,
        count: int = 60,
        at: Held = None,
        alpha: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Sampled curves near the estimate, coloured by rank. They do not form a band.

        Returns
        -------
        Axes
        """
        level, sweep = self._level(alpha), partial(self._sweep, x, at, ax)
        return plot_candidates(
            self._design, self._region, level, self._premise, count, sweep, self._sampled_curves
        )

    def _function_ranks(self, f: Function) -> tuple[IntArray, bool]:
        values, single = function_values("p", f, self._design)
        if (wrong := (values < 0) | (values > 1)).any():
            raise InputError(f"p must hold probabilities in [0, 1]; got {values[wrong][0]:g}.")
        return self._region.test_of(self._on_labels).rank(values, self._settings.workers), single

    def _find_doubts(self) -> Iterable[Doubt | None]:
        yield lagged_labels(self._design)

    def _sampled_curves(self, exog: FloatArray, count: int) -> tuple[FloatArray, IntArray]:
        if self._encoded(None).offset is not None:
            raise InputError("Candidates are not drawn for a model with an offset. Use plot_band.")
        steps = self._settings.draws.normals(0, count, len(self._names))
        thetas = self._region.center + 1.4 * steps @ self._region.covariance.root.T
        return self._family.probabilities(exog, thetas, False), self._region.explored_ranks(thetas)

    def _sweep(
        self, x: str | None, at: Held, ax: Axes | None
    ) -> tuple[Axes, pd.DataFrame, FloatArray]:
        ax, grid = sweep_axes(self._plotted, x, at, None, ax)
        ax.set_ylabel(plots.literal(f"P({self._design.response} = {self.classes[1]})"))
        return ax, grid, draw_estimate(ax, grid, self.predict(grid), plots.ORANGE)

    @property
    @abstractmethod
    def _region(self) -> LabelRegion: ...

    @property
    @abstractmethod
    def _family(self) -> Family: ...

    @property
    @abstractmethod
    def _on_labels(self) -> LabelStatistic: ...

    @property
    def _center(self) -> FloatArray:
        """The finite parameters from which probabilities are predicted."""
        return self._region.center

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

    def _statistic(self, strict: bool) -> Statistic | FusedStatistic:
        rows = self._encoded(None)
        return OnParameters(self._on_labels, self._family_at(rows), rows.exog, strict)
