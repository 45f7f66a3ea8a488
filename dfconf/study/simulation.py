"""Simulating responses on a fixed design, and fitting each."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, cast

import numpy as np

from dfconf._base.model import Model
from dfconf._checks import check_integer, check_number, check_size
from dfconf._formula import Data, EvalEnv, Missing, PerRow, Subset, Theta, as_frame, codes_of
from dfconf._guarantee import Guarantee
from dfconf._inference.outcomes import Outcomes, Trial
from dfconf._runtime import batches, progress, serial_blas
from dfconf._typing import FloatArray, RngLike
from dfconf.exceptions import DfconfWarning, InputError
from dfconf.linear.sps import sps
from dfconf.ranks import Draws, RankSettings
from dfconf.study.noise import Sampler, sampler
from dfconf.study.results import CoverageStudy

MAX_RECORDS = 20_000_000
_BATCH = 20


class _Pilot(Protocol):
    @property
    def guarantee(self) -> Guarantee: ...

    def as_truth(self, params: Theta | None = None) -> FloatArray: ...


class _Fittable(Protocol):
    """Every model's ``fit`` takes a seed, whatever else it takes."""

    def fit(self, *, rng: RngLike) -> _Pilot: ...


@dataclass(frozen=True, eq=False)
class _Experiment:
    model: Model
    truth: FloatArray
    noise: Sampler
    settings: RankSettings
    kinds: Sequence[str] | None

    def run(self, span: slice) -> list[Outcomes]:
        with serial_blas, warnings.catch_warnings():
            warnings.simplefilter("ignore", DfconfWarning)
            return [self._replicate(number) for number in range(span.start, span.stop)]

    def _replicate(self, number: int) -> Outcomes:
        rng = np.random.default_rng(np.random.SeedSequence(self.settings.seed, spawn_key=(number,)))
        settings = RankSettings(self.settings.level, Draws.from_rng(rng), 1)
        noise = self.noise(rng, self.model.design.nobs)
        return self.model.trial(Trial(self.truth, noise, rng, settings, self.kinds))


def coverage_study(
    formula: str | Model,
    data: Data | None = None,
    *,
    noise: str | Sampler | Any = "normal",
    params: Theta | None = None,
    replications: int = 1000,
    rng: RngLike = 0,
    workers: int | None = None,
    scale: float | None = None,
    alpha: float = 0.05,
    m: int = 1000,
    kinds: Sequence[str] | None = None,
    assume: Literal["symmetric", "exchangeable"] = "symmetric",
    weights: PerRow | None = None,
    groups: PerRow | None = None,
    block_size: int | None = None,
    ridge: float = 0.0,
    subset: Subset = None,
    missing: Missing = "drop",
    eval_env: EvalEnv = None,
) -> CoverageStudy:
    """Measure the coverage and width of each kind of interval, by simulation on your design.

    Parameters
    ----------
    formula, data
        Any model, before its ``fit``, and no data. Or the arguments of `sps`, where with
        ``params`` the response may be left out: ``"~ x1 + x2"``.
    noise : str, distribution or callable
        ``"normal"``, ``"laplace"``, ``"t3"``, ``"cauchy"``, ``"discrete"`` (±1), ``"lognormal"``
        (centred), ``"leverage"`` (normal, with a spread proportional to the row's leverage) or
        ``"residuals"`` (the fit's own, with random signs); a frozen ``scipy.stats`` distribution;
        or a function ``(rng, n)`` that gives the noise of the n rows used. For GARCH it is
        the innovations, and a binary model draws its own labels.
    params : sequence, dict or Series, optional
        The true parameters, or for kernel and prediction models the true mean of each row. By
        default, as estimated from the data.
    replications : int
    rng : int or Generator, optional
    workers : int, optional
        joblib's ``n_jobs``: by default one, or what ``joblib.parallel_config`` says. The results
        do not depend on it.
    scale : float, optional
        The size of the noise. By default a named distribution is as large as the residuals.
    alpha, m
        As in ``fit``.
    kinds : sequence of str, optional
        The kinds of `conf_int` to try; by default all that need no search.
    assume : {"symmetric", "exchangeable"}
        The ``noise`` option of `sps`.
    weights, groups, block_size, ridge, subset, missing, eval_env
        As in `sps`.

    Returns
    -------
    CoverageStudy

    Examples
    --------
    >>> import dfconf as dc
    >>> study = dc.coverage_study("~ x", {"x": range(30)}, params=[0, 1], replications=20, rng=0)
    >>> list(study.frame.columns)
    ['coverage', 'mc_error', 'width', 'infinite', 'guarantee']
    """
    from joblib import Parallel, delayed, effective_n_jobs, wrap_non_picklable_objects

    settings = RankSettings.of(alpha, m, None, rng, workers)
    replications = check_integer("replications", replications)
    if scale is not None:
        scale = check_number("scale", scale, 0, strict=True)
    if isinstance(formula, Model):
        model = formula
        if (
            data is not None
            or ridge
            or assume != "symmetric"
            or any(v is not None for v in (weights, groups, block_size, subset))
        ):
            raise InputError("A model has its own data and options: give those to the model.")
    else:
        if isinstance(formula, str) and formula.lstrip().startswith("~"):
            if params is None:
                raise InputError("Without a response in the formula, give the true params.")
            formula, data = f"simulated {formula}", as_frame(data).assign(simulated=0.0)
        model = sps(
            formula,
            as_frame(data),
            missing=missing,
            eval_env=eval_env,
            ridge=ridge,
            noise=assume,
            weights=weights,
            groups=groups,
            block_size=block_size,
            subset=subset,
        )
    design = model.design
    records = replications * len(design.names)
    check_size("Replications × coefficients", records, MAX_RECORDS, "Use fewer replications.")
    if not design.nobs:
        raise InputError("A study needs the rows in memory: call .compute() on the Dask frame.")

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DfconfWarning)
        pilot = cast(_Fittable, model).fit(rng=0)
    residuals = np.resize(np.asarray(getattr(pilot, "resid", 0.0)), design.nobs)
    clusters = codes_of(design.extras["groups"])[0] if "groups" in design.extras else None
    if size := getattr(model.options, "block_size", None):
        clusters = np.arange(design.nobs) // size
    # The multiprocessing backend cannot send a closure or a user's lambda by itself.
    draw = wrap_non_picklable_objects(sampler(noise, scale, design, residuals, clusters))
    experiment = _Experiment(model, pilot.as_truth(params), draw, settings, kinds)

    outcomes = []
    spans = batches(replications, _BATCH)
    # Not every backend can yield results as they come, so the bar moves between rounds.
    with Parallel(n_jobs=workers) as parallel, progress(replications, "Simulating") as advance:
        jobs = max(effective_n_jobs(workers), 1)
        for turn in batches(len(spans), 1 if jobs == 1 else 4 * jobs):
            for batch in parallel(delayed(experiment.run)(span) for span in spans[turn]):
                outcomes += batch
                advance(len(batch))
    facts = {
        "No. Observations": design.nobs,
        "Noise": noise if isinstance(noise, str) else "supplied",
    }
    return CoverageStudy(outcomes, facts, pilot.guarantee.assumption, settings)
