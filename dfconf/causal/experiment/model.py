"""The model of a randomised experiment."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from dfconf._base.model import Model, warn_of_doubts
from dfconf._caching import cached_property
from dfconf._checks import check_alpha, check_integer
from dfconf._formula import Data, Design, EvalEnv, Missing, PerRow, Subset
from dfconf._formula.absorbed import Absorbed, design_with_effects
from dfconf._inference.outcomes import Outcomes, Trial
from dfconf._runtime import thread_count
from dfconf._typing import FloatArray, RngLike, Self
from dfconf.causal.experiment.bounds import attained
from dfconf.causal.experiment.layout import ExperimentOptions, Layout
from dfconf.causal.experiment.report import CONFOUNDING, out_of_reach
from dfconf.causal.experiment.results import ExperimentResults
from dfconf.causal.experiment.scores import Reassigner
from dfconf.causal.experiment.treatment import treatment_columns
from dfconf.exceptions import InputWarning, warn
from dfconf.ranks import Draws, Level, RankSettings
from dfconf.ranks.level import MAX_M

_MANY_UNITS = 10_000
_CONFOUNDED = 0.05


class Experiment(Model[ExperimentOptions]):
    """Randomisation inference on arrays. No intercept is added; see `from_formula` for the options.

    Parameters
    ----------
    endog : array of shape (n,)
        The response.
    exog : array of shape (n, d)
        The treatment and the covariates. ``treatment=`` names the column that was assigned.

    References
    ----------
    Fisher (1935): the randomisation test.

    Examples
    --------
    >>> import numpy as np
    >>> import dfconf as dc
    >>> exog = np.column_stack([np.ones(7), [0, 0, 0, 0, 1, 1, 1]])
    >>> dc.Experiment([3, 1, 4, 2, 9, 7, 8], exog).fit().m
    35
    """

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike,
        *,
        missing: Missing = "raise",
        treatment: str | None = None,
        strata: PerRow | None = None,
        groups: PerRow | None = None,
        time: PerRow | None = None,
        studentize: bool = True,
    ) -> None:
        extras = {"strata": strata, "groups": groups, "time": time}
        self.design = Design.from_arrays(endog, exog, missing=missing, extras=extras)
        columns, variable = treatment_columns(self.design, treatment)
        self.options = ExperimentOptions(columns, variable, Absorbed(), bool(studentize))

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Data,
        *,
        treatment: str | None = None,
        strata: PerRow | None = None,
        groups: PerRow | None = None,
        time: PerRow | None = None,
        studentize: bool = True,
        subset: Subset = None,
        missing: Missing = "drop",
        eval_env: EvalEnv = None,
    ) -> Experiment:
        """The effect of a treatment, judged against the other assignments that were possible.

        The p-value of no effect needs only that treatment was assigned at random as declared here.
        The interval is exact if the effect is the same for every unit, and approximate for the
        average effect otherwise.

        Parameters
        ----------
        formula : str
            Such as ``"y ~ arm + baseline | block"``. The effects after ``|`` are absorbed. The
            treatment may interact with covariates, as in ``"y ~ treated * female"``. Covariates
            must not be affected by the treatment.
        data : DataFrame
            One row for each observation.
        treatment : str, optional
            The column that was assigned: any number of arms, or a numeric dose. It may be left out
            if the formula has no other term.
        strata : str or array, optional
            The blocks or pairs within which treatment was assigned. To adjust for them too, put
            them after ``|``. Strata that differ in their chances of treatment are always adjusted
            for, and weighted by their size, so that the estimate is the average effect.
        groups : str or array, optional
            The units that were assigned, if they are not single rows.
        time : str or array, optional
            The periods of a panel. Each unit's whole path of treatment is then reassigned.
        studentize : bool
            Divide each estimate by its robust standard error, wherever each arm has two units or
            more. Without that, the interval can be far too short for an effect that varies.
        subset : boolean mask or row labels, optional
            The rows to use.
        missing : {"drop", "raise"}
            What to do with rows that have a missing value.
        eval_env : mapping or int, optional
            Where the formula finds your variables and functions; by default, at the call.

        Returns
        -------
        Experiment
            Its `fit` gives `ExperimentResults`.

        References
        ----------
        Fisher (1935) tests against the assignments that were possible.

        Rosenbaum (2002) adjusts such tests for covariates, and inverts them for an interval.

        Chung and Romano (2013) and Wu and Ding (2021) studentise them, for average effects.

        Lin (2013) interacts the treatment with the covariates.

        Conley and Taber (2011) judge a few treated units by the untreated ones.

        Examples
        --------
        >>> import dfconf as dc
        >>> data = {"y": [3, 1, 4, 2, 9, 7, 8], "treated": [0, 0, 0, 0, 1, 1, 1]}
        >>> dc.experiment("y ~ treated", data, treatment="treated").fit().conf_int().round(3)
                   0    1
        treated  2.0  9.0
        """
        extras = {"strata": strata, "groups": groups, "time": time}
        design, absorbed = design_with_effects(
            formula, data, extras, subset=subset, missing=missing, eval_env=eval_env
        )
        columns, variable = treatment_columns(design, treatment)
        model = cls.of(design, ExperimentOptions(columns, variable, absorbed, bool(studentize)))
        # A design that cannot be used is refused here, not at the fit.
        model.layout = Layout(design, model.options)
        return model

    @cached_property
    def layout(self) -> Layout:
        """The regression, and the assignments that were possible."""
        return Layout(self.design, self.options)

    def fit(
        self,
        *,
        alpha: float = 0.05,
        m: int | None = None,
        rng: RngLike = 0,
        workers: int | None = None,
    ) -> ExperimentResults:
        """Estimate the effects, and score the other assignments.

        Parameters
        ----------
        alpha : float
            The error probability. ``results.level`` is the nearest attainable level that is at
            least ``1 - alpha``. If there is none, the interval is infinite, and a warning names
            the highest level that the design allows.
        m : int, optional
            All assignments are used if they are at most m. Otherwise the observed one is ranked
            among m - 1 random ones. The default is 10,000; 4,000 with several coefficients; and
            2,000 beyond 10,000 assigned units.
        rng : int or Generator
            The seed of the random assignments.
        workers : int, optional
            Threads; by default all processors. The results do not depend on it.

        Returns
        -------
        ExperimentResults
        """
        thread_count(workers)
        if m is None:
            m = 10_000 if len(self.options.columns) == 1 else 4_000
            m = m if len(self.layout.assignments.observed) <= _MANY_UNITS else 2_000
        results = self._fit(alpha, check_integer("m", m, 2, MAX_M), Draws.from_rng(rng), workers)
        if self.layout.confounding > _CONFOUNDED:
            warn(CONFOUNDING, InputWarning)
        if not results.q:
            warn(out_of_reach(results.m, results.highest_level), InputWarning)
        return warn_of_doubts(results)

    def _fit(self, alpha: float, m: int, draws: Draws, workers: int | None) -> ExperimentResults:
        check_alpha(alpha)
        width = len(self.options.columns)
        scores = Reassigner(self.layout, m, draws, workers).scores(np.eye(width)[0])
        level = attained(scores, alpha) if width == 1 else Level.choose(alpha, m)
        return ExperimentResults(self, RankSettings(level, draws, workers), scores, m, self.layout)

    def simulate(self, truth: FloatArray, noise: FloatArray, rng: np.random.Generator) -> Self:
        """The experiment run again: a new assignment, this noise, and the effect ``truth``.

        Returns
        -------
        Experiment
        """
        layout, options, fit = self.layout, self.options, self.layout.regression
        untreated = self.endog - fit.resid - self.exog[:, options.columns] @ fit.estimate + noise
        while True:
            levels = layout.row_levels(
                layout.assignments.drawn(Draws.from_rng(rng), slice(1, 2))[0]
            )
            treated = layout.treatment.at(levels)
            left = fit.demean(treated) / np.linalg.norm(fit.treated, axis=0)
            if np.linalg.svd(left, compute_uv=False)[-1] > 1e-4:
                break
        design = layout.treatment.reassigned(self.design, options.columns, options.variable, levels)
        return self.of(replace(design, endog=untreated + treated @ truth), options)

    def trial(self, trial: Trial) -> Outcomes:
        """One replication of `dfconf.coverage_study`: reassign, fit, and see what covers.

        Returns
        -------
        dict
        """
        model, settings = self.simulate(trial.truth, trial.noise, trial.rng), trial.settings
        results = model._fit(settings.level.alpha, settings.m, settings.draws, 1)  # noqa: SLF001
        return results.covers(trial.truth, trial.kinds)


experiment = Experiment.from_formula
