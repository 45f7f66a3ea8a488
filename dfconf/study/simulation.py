"""Simulating responses on a fixed design, and fitting each."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dfconf._checks import check_integer, check_number, check_size
from dfconf._formula import Design, as_frame
from dfconf._quadratic import Rows, fit_least_squares
from dfconf._results import RankSettings
from dfconf._runtime import batches, progress, serial_blas
from dfconf._typing import BoolArray, FloatArray, RngLike
from dfconf.exceptions import InputError
from dfconf.linear import SPS
from dfconf.linear.options import Options
from dfconf.ranks import Draws, Level
from dfconf.regions.labels import candidate_rows
from dfconf.study.noise import Sampler, sampler
from dfconf.study.results import CoverageStudy

MAX_RECORDS = 20_000_000
_BATCH = 20


@dataclass(frozen=True, eq=False)
class _Experiment:
    rows: Rows
    names: tuple[str, ...]
    options: Options
    penalty: FloatArray
    truth: FloatArray
    noise: Sampler
    level: Level
    seed: int

    def run(self, span: slice) -> list[tuple[dict[str, FloatArray], dict[str, bool]]]:
        with serial_blas:
            return [self._replicate(number) for number in range(span.start, span.stop)]

    def _replicate(self, number: int) -> tuple[dict[str, FloatArray], dict[str, bool]]:
        """The intervals of each kind, and whether each joint region covers."""
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(number,)))
        draws, level = Draws.from_rng(rng), self.level
        endog = self.rows.exog @ self.truth + self.noise(rng, self.rows.n)
        group = self.options.group(draws, level.m)
        rows = replace(self.rows, endog=endog)
        fit = fit_least_squares(rows, self.names, group, penalty=self.penalty, workers=1)
        identity = np.eye(len(self.names))
        intervals = {kind: fit.intervals(identity, level, kind) for kind in fit.interval_kinds}
        regions: dict[str, bool | BoolArray] = {
            "exact": fit.rank_test(draws).rank(self.truth[None], 1)[0] <= level.highest_rank,
            "ellipsoid": fit.outer_ellipsoid(level).contains(self.truth),
        }
        for kind in ("chi2", "f", *fit.interval_kinds[4:]) if fit.classical else ():
            regions[kind] = fit.asymptotic_ellipsoid(level, kind).contains(self.truth)
        return intervals, {kind: bool(covers) for kind, covers in regions.items()}


def coverage_study(
    formula: str,
    data: Any,
    *,
    noise: Any = "normal",
    params: Any = None,
    replications: int = 1000,
    rng: RngLike = None,
    workers: int | None = None,
    scale: float | None = None,
    alpha: float = 0.05,
    m: int = 1000,
    assume: str = "symmetric",
    weights: Any = None,
    groups: Any = None,
    block_size: int | None = None,
    ridge: float = 0.0,
    subset: Any = None,
    missing: str = "drop",
    eval_env: Any = None,
) -> CoverageStudy:
    """Measure the coverage and width of each kind of interval, by simulation on your design.

    Parameters
    ----------
    formula, data
        As in `sps`. With ``params``, the response may be left out: ``"~ x1 + x2"``.
    noise : str, distribution or callable
        ``"normal"``, ``"laplace"``, ``"t3"``, ``"cauchy"``, ``"discrete"`` (±1), ``"lognormal"``
        (centred), ``"leverage"`` (normal, with a spread proportional to the row's leverage) or
        ``"residuals"`` (the fit's own, with random signs); a frozen ``scipy.stats`` distribution;
        or a function ``(rng, n)`` that gives the noise of the n rows used.
    params : sequence, dict or Series, optional
        The true coefficients; by default the estimate from the data.
    replications : int
    rng : int or Generator, optional
    workers : int, optional
        joblib's ``n_jobs``: by default one, or what ``joblib.parallel_config`` says. The results
        do not depend on it.
    scale : float, optional
        The size of the noise. By default a named law is as large as the residuals.
    alpha, m
        As in ``fit``.
    assume : {"symmetric", "exchangeable"}
        The ``noise`` option of `sps`.
    weights, groups, block_size, ridge, subset, missing, eval_env
        As in `sps`.

    Examples
    --------
    >>> study = coverage_study("~ x", {"x": range(30)}, params=[0, 1], replications=20, rng=0)
    >>> list(study.frame.columns)
    ['coverage', 'mc_error', 'width', 'infinite', 'guarantee']
    """
    from joblib import Parallel, delayed, effective_n_jobs, wrap_non_picklable_objects

    settings = RankSettings.of(alpha, m, None, rng, workers)
    replications = check_integer("replications", replications)
    if scale is not None:
        scale = check_number("scale", scale, 0, strict=True)
    if isinstance(formula, str) and formula.lstrip().startswith("~"):
        if params is None:
            raise InputError("Without a response in the formula, give the true params.")
        formula, data = f"simulated {formula}", as_frame(data).assign(simulated=0.0)
    design = Design.from_formula(
        formula,
        data,
        subset=subset,
        missing=missing,
        eval_env=eval_env,
        response="any",
        extras={"weights": weights, "groups": groups},
    )
    records = replications * len(design.names)
    check_size("Replications × coefficients", records, MAX_RECORDS, "Use fewer replications.")
    model = SPS._from_design(design, block_size, ridge, assume)
    assert isinstance(model._rows, Rows)
    pilot = model.fit(m=2, q=1, rng=0)
    truth, single = candidate_rows(pilot.params if params is None else params, design.names)
    if not single:
        raise InputError("params must be a single parameter vector.")
    experiment = _Experiment(
        model._rows,
        design.names,
        model._options,
        design.penalty(model._options.ridge),
        truth[0],
        # The multiprocessing backend cannot send a closure or a user's lambda by itself.
        wrap_non_picklable_objects(sampler(noise, scale, model._rows, pilot.resid.to_numpy())),
        settings.level,
        settings.draws.seed,
    )

    outcomes = []
    spans = batches(replications, _BATCH)
    # Not every backend can yield results as they come, so the bar moves between rounds.
    with Parallel(n_jobs=workers) as parallel, progress(replications, "Simulating") as advance:
        jobs = max(effective_n_jobs(workers), 1)
        for turn in batches(len(spans), 1 if jobs == 1 else 4 * jobs):
            for batch in parallel(delayed(experiment.run)(span) for span in spans[turn]):
                outcomes += batch
                advance(len(batch))
    intervals, regions = zip(*outcomes, strict=True)
    return CoverageStudy(
        names=design.names,
        truth=truth[0],
        intervals={kind: np.array([each[kind] for each in intervals]) for kind in intervals[0]},
        regions={kind: np.array([each[kind] for each in regions]) for kind in regions[0]},
        nobs=design.nobs,
        noise=noise if isinstance(noise, str) else "supplied",
        assumption=model._options.assumption,
        settings=settings,
    )
