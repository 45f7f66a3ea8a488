"""The results of ENNreg."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from dfconf._base.held_out import warn_if_trained_on
from dfconf._base.model import Model, warn_of_doubts
from dfconf._base.predictive import PredictionResults
from dfconf._base.results import residuals
from dfconf._base.row_values import function_values
from dfconf._checks import check_alpha
from dfconf._formula import Held, NewData, Theta
from dfconf._report import Axes, Summary
from dfconf._storage import PLAIN
from dfconf._typing import FloatArray
from dfconf.evidential.ennreg import plots, report
from dfconf.evidential.ennreg.options import SAVED_OPTIONS, ENNregOptions
from dfconf.evidential.ennreg.predictor import Predictor
from dfconf.evidential.ennreg.trained import SAVED_TRAINED, Trained
from dfconf.evidential.fuzzy.grfn import GRFN
from dfconf.exceptions import InputWarning, warn
from dfconf.ranks.calibration import shortage_note


class ENNregResults(PredictionResults[Predictor]):
    """A trained ENNreg, from ``ennreg(...).fit()``.

    Its belief intervals have no coverage guarantee. Those of ``calibrate(held_out)`` have one.

    References
    ----------
    Denœux (2022): the ENNreg network and its loss.

    Denœux (2023): random fuzzy sets, and Gaussian random fuzzy numbers.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> x = np.linspace(0, 6, 20)
    >>> results = dc.ennreg("y ~ x", {"x": x, "y": x + 0.1 * np.cos(9 * x**2)}).fit(rng=0)
    >>> results.predict_interval({"x": [1000]})
       lower  upper
    0   -inf    inf
    """

    saved_kind = "evidential/ennreg"

    _saved_options = SAVED_OPTIONS
    _saved: ClassVar = {"trained": SAVED_TRAINED, "scores": PLAIN}

    def __init__(
        self, model: Model[ENNregOptions], trained: Trained, scores: FloatArray | None = None
    ) -> None:
        super().__init__(model, Predictor(model.design, trained, scores))
        self._trained, self._scores = trained, scores

    @property
    def fittedvalues(self) -> pd.Series:
        """The prediction for each row used."""
        return self.predict()

    @property
    def resid(self) -> pd.Series:
        """The response less `fittedvalues`."""
        return residuals(self._design, self.fittedvalues)

    def as_truth(self, params: Theta | None = None) -> FloatArray:
        """What a coverage study takes as true: the mean of each row, by default as fitted."""
        given = self.fittedvalues.to_numpy() if params is None else params
        return function_values("params", given, self._design)[0][0]

    @property
    def xi(self) -> float:
        """The penalty on the precisions, as given or chosen."""
        return self._trained.record.xi

    @property
    def rho(self) -> float:
        """The penalty on γ², as given or chosen."""
        return self._trained.record.rho

    @property
    def prototypes(self) -> int:
        """The number of prototypes in each of the pooled networks."""
        return self._trained.record.prototypes

    @property
    def converged(self) -> bool:
        """Whether the cross-validation score levelled off within ``maxiter`` steps."""
        return self._trained.record.converged

    @property
    def n_calibration(self) -> int:
        """The number of rows that `calibrate` used; 0 before calibration."""
        return self._calibration.n_calibration

    @property
    def relevance(self) -> pd.Series:
        """Each input's share of the learnt distance. An input with a straight effect needs none."""
        return self._predictor.relevance()

    def predict(self, new: NewData | None = None) -> pd.Series:
        """The most plausible response of each row; by default, of the training rows.

        Parameters
        ----------
        new : DataFrame, dict or array, optional
            The rows to predict; by default, those of the fit.

        Returns
        -------
        Series
        """
        return self._predictor.predict(new)

    def predict_grfn(self, new: NewData | None = None) -> GRFN:
        """One `GRFN` per row: sigma is the noise, and h falls to 0 far from the data.

        Calibration does not change it. A row with a missing value gets NaN.

        Parameters
        ----------
        new : DataFrame, dict or array, optional
            The rows to predict; by default, those of the fit.

        Returns
        -------
        GRFN
        """
        rows, scale = self._design.encode(new), self._trained.scale
        predicted = self._trained.predict(rows.exog)
        with np.errstate(over="ignore"):
            parts = (
                self._trained.mean(predicted),
                predicted[1] * scale,
                predicted[2] / scale / scale,
            )
        return GRFN(*map(rows.spread, parts))

    def predict_interval(
        self,
        new: NewData | None = None,
        alpha: float = 0.1,
        *,
        kind: Literal["belief", "calibrated"] | None = None,
    ) -> pd.DataFrame:
        """An interval for the response of each row.

        Far from the data it is the whole line, and ``attrs["note"]`` says so.

        Parameters
        ----------
        new : DataFrame, dict or array, optional
            The rows to predict; by default, those of the fit.
        alpha : float
            The error probability.
        kind : {"belief", "calibrated"}, optional
            The first is approximate. The second is guaranteed, and the default after `calibrate`.

        Returns
        -------
        DataFrame
            ``lower`` and ``upper`` for each row, with the guarantee in ``attrs["guarantee"]``.
        """
        level, chosen = check_alpha(alpha), self._predictor.kind(kind)
        rows = self._design.encode(new)
        limits = self._predictor.limits(self._trained.predict(rows.exog), level, chosen)
        frame = rows.bounds(limits, self._predictor.claim(chosen, level))
        if chosen == "calibrated" and (note := shortage_note(self.n_calibration, level)):
            warn(note, InputWarning)
            frame.attrs["note"] = note
        else:
            whole = np.isinf(limits).any(axis=1).sum()
            frame.attrs["note"] = report.VACUOUS.format(whole, len(limits)) if whole else ""
        return frame

    def calibrate(self, data: NewData) -> ENNregResults:
        """New results, whose intervals are guaranteed by split conformal prediction.

        Each belief interval is stretched by the same factor, so the lengths still follow x.

        Parameters
        ----------
        data : DataFrame, dict or (endog, exog)
            Rows with their responses, which the fit has not seen.

        Returns
        -------
        ENNregResults
        """
        exog, endog = self._predictor.labelled_rows(data, "calibrate")
        warn_if_trained_on((exog, endog), (self._design.exog, self._design.endog))
        predicted = self._trained.predict(exog)
        scores = self._trained.scores(predicted, endog)
        results: ENNregResults = ENNregResults(self.model, self._trained, np.sort(scores))
        found = self._calibration.order_doubts(exog, endog, predicted)
        results._doubts = tuple(filter(None, found)) or results.doubts
        return warn_of_doubts(results)

    def summary(self, alpha: float = 0.1, *, new: NewData | None = None) -> Summary:
        """The training, what is guaranteed, and predictions at ``new`` or at typical rows.

        Parameters
        ----------
        alpha : float
            The error probability.
        new : DataFrame, dict or array, optional

        Returns
        -------
        Summary
        """
        return report.summary(self._predictor, check_alpha(alpha), new)

    def plot_intervals(
        self,
        x: str | None = None,
        *,
        at: Held = None,
        alphas: Sequence[float] = (0.5, 0.1, 0.01),
        kind: Literal["belief", "calibrated"] | None = None,
        extend: float = 0.15,
        ax: Axes | None = None,
    ) -> Axes:
        """Nested intervals along the column ``x``, to ``extend`` times its range past each end.

        Other columns are held at their value in ``at``, or else at their median or commonest value,
        and the points are moved there too.

        Parameters
        ----------
        x : str, optional
            The column to vary. Needed only if there are several.
        at : dict, optional
            The values at which other columns are held.
        alphas : sequence of float
            The error probability of each interval.
        kind : {"belief", "calibrated"}, optional
            The first is approximate. The second is guaranteed, and the default after `calibrate`.
        extend : float
            How far to go past each end of the data, as a share of its range.
        ax : Axes, optional
            By default, a new figure.

        Returns
        -------
        Axes
        """
        return plots.nested(self._predictor, x, at, alphas, self._predictor.kind(kind), extend, ax)

    def plot_calibration(self, data: NewData | None = None, *, ax: Axes | None = None) -> Axes:
        """Coverage against level, on test rows or by default on the cross-validation folds.

        Parameters
        ----------
        data : DataFrame, dict or (endog, exog), optional
            Rows with their responses, which the fit has not seen.
        ax : Axes, optional
            By default, a new figure.

        Returns
        -------
        Axes
        """
        return plots.calibration(self._predictor, data, ax)

    def plot_contour(self, row: NewData, *, conformal: Any = None, ax: Axes | None = None) -> Axes:
        """The contour of one row, beside that of ``conformal``: results of `dfconf.conformal`.

        Parameters
        ----------
        row : dict or DataFrame
            One new row.
        conformal : ConformalResults, optional
        ax : Axes, optional
            By default, a new figure.

        Returns
        -------
        Axes
        """
        return plots.contour(self._predictor, self.predict_grfn(row), row, conformal, ax)

    def plot_comparison(
        self,
        conformal: Any,
        x: str | None = None,
        *,
        at: Held = None,
        alpha: float = 0.1,
        extend: float = 0.15,
        ax: Axes | None = None,
    ) -> Axes:
        """ENNreg's interval along ``x``, with that of `dfconf.conformal` on the same data.

        Parameters
        ----------
        conformal : ConformalResults
        x : str, optional
            The column to vary. Needed only if there are several.
        at : dict, optional
            The values at which other columns are held.
        alpha : float
            The error probability.
        extend : float
            How far to go past each end of the data, as a share of its range.
        ax : Axes, optional
            By default, a new figure.

        Returns
        -------
        Axes
        """
        return plots.comparison(self._predictor, conformal, x, at, alpha, extend, ax)

    @property
    def _predictor(self) -> Predictor:
        return replace(self._calibration, doubts=self.doubts)
