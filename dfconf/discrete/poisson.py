"""Poisson regression: rate ratios by conditioning, widened if the counts are not Poisson."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dfconf._base.model import Model, RankModel
from dfconf._caching import cached_property
from dfconf._checks import check_size, float_array, listing
from dfconf._formula import Data, Design, EvalEnv, Missing, NewData, PerRow, Subset, as_frame
from dfconf._formula.data.columns import clean, per_row
from dfconf._formula.factors import Factor
from dfconf._guarantee import Doubt, Guarantee
from dfconf._numerics.least_squares import whitener_of
from dfconf._numerics.rows import Rows
from dfconf._runtime import serial_blas
from dfconf._typing import FloatArray, IntArray, Self
from dfconf.discrete import reading
from dfconf.discrete.conditional.results import ConditionalResults
from dfconf.discrete.dispersion import overdispersion
from dfconf.discrete.halves import working_rows
from dfconf.discrete.labels import lagged_labels
from dfconf.discrete.likelihood.patterns import Patterns, PoissonPatterns
from dfconf.discrete.likelihood.poisson import PoissonLikelihood, with_totals
from dfconf.discrete.reading import CountingOptions
from dfconf.discrete.slopes import Mean, exponential_mean
from dfconf.exceptions import InputError
from dfconf.ranks import RankSettings

# Whole numbers that add up to more are amounts, such as money, and not counts of events.
MOST_EVENTS = 1e10


class PoissonResults(ConditionalResults):
    """A Poisson regression with an interval and a p-value for each coefficient.

    The ``kind`` of an interval is ``"auto"`` (the default: see `methods`), ``"conditional"``,
    ``"simultaneous"``, ``"mid-p"``, ``"lr"`` or ``"wald"``, as in `LogitResults`. A fit that is
    widened to half-samples has a robust ``"wald"``. Its ``"conditional"``, ``"mid-p"`` and ``"lr"``
    still trust the Poisson model, and need counts. `Poisson.fit` and `load` make these results.

    References
    ----------
    Przyborowski and Wilenski (1940) compare two rates given the total count.

    Dean and Lawless (1989) give the test for overdispersion.

    Examples
    --------
    >>> import dfconf as dc
    >>> study = {"exposed": [0, 1], "cases": [0, 6], "years": [900, 800]}
    >>> results = dc.poisson("cases ~ exposed", study, exposure="years").fit()
    >>> results.rate_ratios().loc["exposed", ["lower", "upper"]].round(2).tolist()
    [1.32, inf]
    """

    saved_kind = "counts/poisson"
    _ratio_name = "rate ratio"

    def __init__(self, model: Model[CountingOptions], settings: RankSettings) -> None:
        rows = _patterns(model.design)
        super().__init__(model, settings, rows, PoissonLikelihood(rows))

    def rate_ratios(self, alpha: float | None = None, kind: str | None = None) -> pd.DataFrame:
        """The exponentials of `params` and `conf_int`. That of the intercept is a rate.

        Parameters
        ----------
        alpha, kind
            As in `conf_int`.

        Returns
        -------
        DataFrame
            ``rate_ratio``, ``lower``, ``upper`` and ``pvalue``. Its ``attrs`` are those of
            `conf_int`, and ``attrs["estimates"]`` says how each row was estimated.
        """
        return self._ratios(alpha, kind)

    def predict(
        self, new: NewData | None = None, *, exposure: ArrayLike | None = None
    ) -> pd.Series:
        """The expected count of each row.

        Parameters
        ----------
        new : DataFrame or dict, optional
            By default the rows of the fit.
        exposure : float or array, optional
            By default the column that the fit used. With 1, the result is a rate.

        Returns
        -------
        Series
        """
        design = self._design
        self._require_intercept()
        rows = design.encode(new)
        offset = reading.offset_of(design) if new is None else rows.offset
        logs = rows.exog @ self._profile.center + (0.0 if offset is None else offset)
        if exposure is None and "exposure" in design.extras:
            exposure = _exposure_at(design, new)
        if exposure is not None and np.ndim(exposure):
            exposure = per_row(exposure, rows.index, None, "exposure")
        sizes = float_array("exposure", 1.0 if exposure is None else exposure, finite=False)
        if (sizes < 0).any():
            raise InputError("exposure must not be negative.")
        return rows.unshifted.series(np.exp(logs)) * sizes

    def _require_intercept(self) -> None:
        if self._rows.strata is not None:
            raise InputError(
                "With strata there are no expected counts, because each stratum's intercept is "
                "conditioned away. Put the strata into the formula with C() instead."
            )

    @property
    def _assumption(self) -> Guarantee:
        if not self._is_widened:
            return Guarantee(
                "guaranteed",
                None,
                "the model is right, and given the covariates the counts are independent and "
                "Poisson",
            )
        units = "groups" if "groups" in self._design.extras else "rows"
        return Guarantee(
            "approximate", None, f"the model of the mean is right, and the {units} are independent"
        )

    @property
    def _widening(self) -> str:
        if not self._has_counts:
            return "the response is not a count"
        return super()._widening or (self._overdispersion.cause if self._overdispersion else "")

    @cached_property
    def _overdispersion(self) -> Doubt | None:
        if not self._has_counts or "groups" in self._design.extras:
            return None
        rows, _ = _by_stratum(self._design)
        means = np.exp(with_totals(rows, rows.exog @ self._profile.maximum + rows.offsets))
        # The rows of a level with no events are fitted exactly, and say nothing of the variance.
        used = means > 1e-9
        if not used.any():
            return None
        weighted = (rows.centered(rows.exog, means + 1e-300) * np.sqrt(means)[:, None])[used]
        leverages = np.square(weighted @ whitener_of(weighted)[0]).sum(axis=1)
        leverages += _shares(rows, means)[used]
        return overdispersion(rows.events[used].astype(float), means[used], leverages)

    def _mean(self) -> tuple[Mean, FloatArray, FloatArray]:
        return exponential_mean, np.log(_exposure(self._design)), np.ones(self.nobs)

    def _scores(self) -> Rows:
        rows, order = _by_stratum(self._design)
        means = np.exp(with_totals(rows, rows.exog @ self._profile.center + rows.offsets))
        groups, shares = reading.groups_of(self._design), _shares(rows, means)
        used = (means > 0) & (shares < 1 - 1e-9)
        if groups is not None:
            groups = groups[order]
            shares *= (rows.spans(groups) > 0)[rows.codes]
        # A stratum's intercept shrinks its residuals, unless they are added up in one group.
        residuals = (rows.events - means) / np.sqrt(np.maximum(1 - shares, 1e-9))
        return working_rows(
            rows.centered(rows.exog, means + 1e-300), residuals, means, groups, used
        )

    def _find_doubts(self) -> Iterable[Doubt | None]:
        yield self._overdispersion
        if not self._is_widened:
            yield lagged_labels(self._design)

    def _title(self) -> str:
        title = "Poisson Regression Results"
        return title if self._rows.strata is None else f"Conditional {title}"

    def _facts(self) -> dict[str, object]:
        design = self._design
        facts: dict[str, object] = {"Events": round(design.endog.sum())} if self._has_counts else {}
        if "exposure" in design.extras:
            facts["Exposure"] = f"{_exposure(design).sum():.7g}"
        return facts | super()._facts()

    def _notes(self) -> list[str]:
        notes = []
        if not self._has_counts:
            notes.append(
                "The response is not a count, so the fit is by pseudo-maximum likelihood (PPML). "
                "If it is a rate, use the count as the response, with exposure=."
            )
        if self._rows.strata is not None:
            notes.append(
                "Each stratum has its own intercept, which is conditioned away. Strata with no "
                "events, or in which the covariates do not vary, contribute nothing."
            )
        return notes + super()._notes()


class Poisson(RankModel[CountingOptions, PoissonResults]):
    """The model of `poisson` on arrays. No intercept is added: include a column of ones.

    Parameters
    ----------
    endog : array of n
    exog : array of n × d
    missing, exposure, strata, groups, effort
        As in `poisson`.

    References
    ----------
    Przyborowski and Wilenski (1940) compare two rates given the total count.

    Examples
    --------
    >>> import dfconf as dc
    >>> results = dc.Poisson([2, 10], [[1, 0], [1, 1]], exposure=[100, 100]).fit()
    >>> round(float(results.pvalues.iloc[1]), 4)
    0.0386
    """

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike,
        *,
        missing: Missing = "raise",
        exposure: PerRow | None = None,
        strata: PerRow | None = None,
        groups: PerRow | None = None,
        effort: float = 1.0,
    ) -> None:
        extras = {"exposure": exposure, "strata": strata, "groups": groups}
        design = Design.from_arrays(endog, exog, missing=missing, extras=extras)
        self.design, self.options = _checked(design), CountingOptions.of(effort)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
        exposure: PerRow | None = None,
        strata: PerRow | None = None,
        groups: PerRow | None = None,
        effort: float = 1.0,
    ) -> Poisson:
        """Poisson regression with exact conditional intervals for rates and rate ratios.

        Each coefficient is tested given the sums that carry the others, as in `logit`. That is
        guaranteed under the Poisson model, however few the events. With overdispersion, with
        ``groups``, or with a response that is not whole, the intervals are widened to
        half-samples and labelled approximate. Only the model of the mean must then be right.

        Parameters
        ----------
        formula : str
            The response is a count, or any amount that is not negative. A term ``offset(z)``
            adds z to the log of the mean.
        data, subset, missing, eval_env
            As in `sps`.
        exposure : str or array, optional
            The time or the population at risk, not its logarithm. Rows with none are dropped.
        strata : str or array, optional
            Each has its own intercept, which is conditioned away: one set of fixed effects.
        groups : str or array, optional
            Clusters, within which the rows may be dependent.
        effort : float
            As in `logit`.

        Returns
        -------
        Poisson
            Its ``fit`` gives `PoissonResults`.

        References
        ----------
        Garwood (1936) gives the interval for one rate.

        Przyborowski and Wilenski (1940) compare two rates given the total count.

        Gourieroux et al. (1984) show that the estimate needs only the mean to be right.

        Examples
        --------
        >>> import dfconf as dc
        >>> study = {"exposed": [0, 1], "cases": [23, 11], "years": [3011, 800]}
        >>> results = dc.poisson("cases ~ exposed", study, exposure="years").fit()
        >>> results.rate_ratios().loc["exposed"].round(2).tolist()
        [1.8, 0.79, 3.84, 0.17]
        """
        design = Design.from_formula(
            formula,
            data,
            subset=subset,
            missing=missing,
            eval_env=eval_env,
            extras={"exposure": exposure, "strata": strata, "groups": groups},
            offsets=True,
        )
        return cls.of(_checked(reading.with_offset_apart(design)), CountingOptions.of(effort))

    def simulate(self, truth: FloatArray, noise: FloatArray, rng: np.random.Generator) -> Self:
        """The same model with Poisson counts from these parameters, and each stratum's total kept.

        Parameters
        ----------
        truth : array of d
        noise : array of n
            Not used.
        rng : Generator

        Returns
        -------
        Poisson
        """
        (rows, order), counts = _by_stratum(self.design), np.empty(self.design.nobs)
        means = np.exp(with_totals(rows, rows.exog @ truth + rows.offsets)) + 1e-300
        if rows.strata is None:
            counts[order] = rng.poisson(means)
        else:
            strata = zip(np.ceil(rows.totals), np.split(means, rows.starts[1:]), strict=True)
            counts[order] = np.concatenate([rng.multinomial(n, p / p.sum()) for n, p in strata])
        return self._with_response(counts)

    def _fit(self, settings: RankSettings) -> PoissonResults:
        with serial_blas:
            return PoissonResults(self, settings)


poisson = Poisson.from_formula


def _exposure(design: Design) -> FloatArray:
    if "exposure" not in design.extras:
        return np.ones(design.nobs)
    return Factor("exposure", design.extras["exposure"], design.index).numbers()[:, 0]


def _exposure_at(design: Design, new: NewData | None) -> ArrayLike:
    """The exposure of new rows, from the column that the fit used."""
    if new is None:
        return _exposure(design)
    name = design.extras["exposure"].name
    if design.frame is None or name not in design.frame or name not in (frame := as_frame(new)):
        raise InputError(
            "The fit has an exposure, but the new rows have none. Add its column, or pass "
            "exposure=; exposure=1 gives rates."
        )
    return clean(frame[name]).with_gaps()


def _log_exposure(design: Design) -> FloatArray:
    offset = reading.offset_of(design)
    return np.log(_exposure(design)) + (0.0 if offset is None else offset)


def _events(design: Design) -> np.ndarray:
    """The response, as integers if it holds counts."""
    values, whole = design.endog, np.rint(design.endog)
    is_whole = (np.abs(values - whole) <= 1e-12 * values).all()
    return whole.astype(np.int64) if is_whole and whole.sum() <= MOST_EVENTS else values


def _patterns(design: Design) -> Patterns:
    exog, strata = design.exog[:, reading.fitted_columns(design)], reading.strata_of(design)
    return PoissonPatterns.pooled(
        exog, _events(design), strata, _log_exposure(design)
    ).informative()


def _by_stratum(design: Design) -> tuple[Patterns, IntArray]:
    """The single rows, sorted by stratum; and the place of each in the design."""
    exog, strata = design.exog[:, reading.fitted_columns(design)], reading.strata_of(design)
    order = np.arange(design.nobs) if strata is None else np.argsort(strata, kind="stable")
    ones = np.ones(design.nobs, dtype=np.int64)
    rows = PoissonPatterns(exog, ones, _events(design), strata, _log_exposure(design))
    return rows.take(order), order


def _shares(rows: Patterns, means: FloatArray) -> FloatArray:
    """The leverage that each row has on its stratum's intercept."""
    if rows.strata is None:
        return np.zeros(len(rows))
    return means / (rows.sums(means) + 1e-300)[rows.strata]


def _checked(design: Design) -> Design:
    """The design without the rows that have no exposure, if it can be fitted."""
    exposure, name = _exposure(design), f"The response {design.response}"
    problems = {
        f"{name} is negative": design.endog < 0,
        "exposure must be the time at risk, not its logarithm, but is negative": exposure < 0,
        f"{name} has events but no exposure": (exposure == 0) & (design.endog > 0),
    }
    for problem, wrong in problems.items():
        if wrong.any():
            raise InputError(f"{problem} in the row(s) {listing(design.index[wrong])}.")
    check_size("The largest response", design.endog.max(), 1e50, "Rescale it.")
    if not len(exposed := np.flatnonzero(exposure)):
        raise InputError("exposure is zero in every row.")
    if len(exposed) < design.nobs:
        dropped = design.dropped + design.nobs - len(exposed)
        design = replace(design.take(exposed), dropped=dropped)
    used = np.ones(design.nobs, dtype=bool)
    reading.check_columns(design, used, lambda: _patterns(design), "an event")
    reading.check_groups(design)
    return design
