"""The results of ENNreg."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dfconf._checks import check_alpha, check_choice
from dfconf._doubts import Residuals, exchangeability_doubts, two_valued
from dfconf._formula import Design
from dfconf._guarantee import Doubt, Guarantee
from dfconf._report import Summary
from dfconf._results import RegressionResults
from dfconf._results.held_out import labelled_rows, warn_if_trained_on
from dfconf._typing import FloatArray, State
from dfconf.evidential import plots, report
from dfconf.evidential.grfn import GRFN
from dfconf.evidential.trained import Trained
from dfconf.exceptions import InputError, InputWarning, warn
from dfconf.possibility.calibration import conformal_quantile, shortage_note

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ENNregResults(RegressionResults):
    """A trained ENNreg, from ``ennreg(...).fit()``.

    Its belief intervals have no coverage guarantee. Those of ``calibrate(held_out)`` have one.
    """

    saved_kind = "evidential/ennreg"

    def __init__(self, design: Design, trained: Trained, scores: FloatArray | None = None) -> None:
        super().__init__(design)
        self._trained, self._scores = trained, scores

    @property
    def guarantee(self) -> Guarantee:
        """What `predict_interval` promises by default."""
        return self._claim(self._kind(None))

    @property
    def seed(self) -> int:
        """``fit(rng=seed)`` repeats the fit."""
        return self._trained.seed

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
        return 0 if self._scores is None else len(self._scores)

    @property
    def relevance(self) -> pd.Series:
        """Each input's share of the learnt distance. An input with a straight effect needs none."""
        kept, sharp = self._trained.inputs.scale > 0, self._trained.network.gamma**2
        shares = np.zeros(len(kept))
        shares[kept] = (sharp / sharp.sum(axis=1, keepdims=True)).mean(axis=0)[: kept.sum()]
        return pd.Series(shares, index=self._design.names, name="relevance")[kept]

    def predict(self, new: Any = None) -> pd.Series:
        """The most plausible response of each row; by default, of the training rows."""
        rows = self._design.encode(new)
        return rows.series(self._trained.mean(self._trained.predict(rows.exog)))

    def predict_grfn(self, new: Any = None) -> GRFN:
        """One `GRFN` per row: sigma is the noise, and h falls to 0 far from the data.

        Calibration does not change it. A row with a missing value gets NaN.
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
        self, new: Any = None, alpha: float = 0.1, *, kind: str | None = None
    ) -> pd.DataFrame:
        """An interval for the response of each row, as the columns ``lower`` and ``upper``.

        ``kind`` is ``"belief"`` (approximate) or ``"calibrated"`` (guaranteed, and the default
        after `calibrate`). ``attrs["guarantee"]`` says what holds.
        """
        level, kind = check_alpha(alpha), self._kind(kind)
        rows = self._design.encode(new)
        limits = self._limits(self._trained.predict(rows.exog), level, kind)
        frame = rows.bounds(limits, str(self._claim(kind, level)))
        if kind == "calibrated" and (note := shortage_note(self.n_calibration, level)):
            warn(note, InputWarning)
            frame.attrs["note"] = note
        else:
            frame.attrs["note"] = report.VACUOUS if np.isinf(limits).any() else ""
        return frame

    def calibrate(self, data: Any) -> ENNregResults:
        """New results, whose intervals are guaranteed by split conformal prediction.

        The rows of ``data`` must not have been used in the fit. Each belief interval is stretched
        by the same factor, so the lengths still follow x. A model from arrays takes
        ``(endog, exog)``.
        """
        exog, endog = self._labelled_rows(data, "calibrate")
        warn_if_trained_on((exog, endog), (self._design.exog, self._design.endog))
        predicted = self._trained.predict(exog)
        scores = self._trained.scores(predicted, endog)
        results = ENNregResults(self._design, self._trained, np.sort(scores))
        found = self._order_doubts(exog, endog, predicted)
        results._known_doubts = tuple(filter(None, found)) or results._doubts
        return results._examined()

    def summary(self, alpha: float = 0.1, *, new: Any = None) -> Summary:
        """The training, what is guaranteed, and predictions at ``new`` or at typical rows."""
        return report.summary(self, check_alpha(alpha), new)

    def plot_intervals(
        self,
        x: str | None = None,
        *,
        at: Mapping[str, Any] | None = None,
        alphas: Sequence[float] = (0.5, 0.1, 0.01),
        kind: str | None = None,
        extend: float = 0.15,
        ax: Axes | None = None,
    ) -> Axes:
        """Nested intervals along the column ``x``, to ``extend`` times its range past each end.

        Other columns are held at their value in ``at``, or else at their median or commonest value,
        and the points are moved there too.
        """
        return plots.nested(self, x, at, alphas, self._kind(kind), extend, ax)

    def plot_calibration(self, data: Any = None, *, ax: Axes | None = None) -> Axes:
        """Coverage against level, on test rows or by default on the cross-validation folds."""
        return plots.calibration(self, data, ax)

    def plot_contour(self, row: Any, *, conformal: Any = None, ax: Axes | None = None) -> Axes:
        """The contour of one row, beside that of ``conformal``: results of `dfconf.conformal`."""
        return plots.contour(self, row, conformal, ax)

    def plot_comparison(
        self,
        conformal: Any,
        x: str | None = None,
        *,
        at: Mapping[str, Any] | None = None,
        alpha: float = 0.1,
        extend: float = 0.15,
        ax: Axes | None = None,
    ) -> Axes:
        """ENNreg's interval along ``x``, with that of `dfconf.conformal` on the same data."""
        return plots.comparison(self, conformal, x, at, alpha, extend, ax)

    def _find_doubts(self) -> Iterable[Doubt | None]:
        exog, endog, predicted = self._design.exog, self._design.endog, self._trained.held_out
        if self.n_calibration:
            return self._order_doubts(exog, endog, predicted)
        residuals = Residuals.of(endog, exog, endog - self._trained.mean(predicted), True)
        return [two_valued(residuals, "The mean still estimates the probability.")]

    def _order_doubts(
        self, exog: FloatArray, endog: FloatArray, predicted: FloatArray
    ) -> Iterable[Doubt | None]:
        scores = Residuals.of(endog, exog, self._trained.scores(predicted, endog)).values
        residuals = Residuals.of(endog, exog, endog - self._trained.mean(predicted))
        return exchangeability_doubts(self._design, residuals, scores)

    def _claim(self, kind: str, alpha: Fraction = Fraction(1, 10)) -> Guarantee:
        return report.guarantee(kind, alpha, self._doubts)

    def _kind(self, kind: str | None) -> str:
        if kind is None:
            return "calibrated" if self.n_calibration else "belief"
        check_choice("kind", kind, ("belief", "calibrated"))
        if kind == "calibrated" and not self.n_calibration:
            raise InputError('kind="calibrated" needs the results of calibrate(held_out).')
        return kind

    def _limits(self, predicted: FloatArray, alpha: Fraction, kind: str) -> FloatArray:
        mean = self._trained.mean(predicted)
        if kind == "belief":
            radius = self._trained.radius(predicted, float(1 - alpha))
        else:
            assert self._scores is not None
            radius = self._trained.radius(predicted)
            # Where the prediction is vacuous every y scores 0, so even a factor of 0 keeps all.
            radius[np.isfinite(radius)] *= conformal_quantile(self._scores, alpha)
            # A response that ties with the bounding score must not be lost to rounding.
            radius += 1e-12 * radius + 1e-14 * np.abs(mean)
        return np.column_stack([mean - radius, mean + radius])

    def _labelled_rows(self, data: Any, purpose: str) -> tuple[FloatArray, FloatArray]:
        rows = labelled_rows(self._design, data, purpose)
        assert rows.endog is not None
        return rows.exog, rows.endog

    def _to_state(self) -> State:
        return {
            "design": self._design.to_state(),
            "trained": self._trained.to_state(),
            "scores": self._scores,
        }

    @classmethod
    def _from_state(cls, state: State, namespace: Mapping[str, Any]) -> ENNregResults:
        design = Design.from_state(state["design"], namespace)
        return cls(design, Trained.from_state(state["trained"]), state["scores"])
