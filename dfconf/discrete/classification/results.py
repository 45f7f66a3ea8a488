"""Results of the classification model."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from dfconf import kernels
from dfconf._base.model import Model
from dfconf._base.schemas import SETTINGS
from dfconf._caching import cached_property
from dfconf._inference.bounds import Bounds
from dfconf._report import Summary
from dfconf._runtime import serial_blas
from dfconf._storage import PLAIN
from dfconf._typing import FloatArray, State
from dfconf._usercode import changed_code, check_probes
from dfconf.discrete.classification.estimation import LinkFit, OwnFit
from dfconf.discrete.classification.options import SAVED_OPTIONS, ClassificationOptions, inputs_of
from dfconf.discrete.families import Family, OwnFamily
from dfconf.discrete.probability import ProbabilityResults
from dfconf.discrete.resampling.region import LabelRegion
from dfconf.discrete.resampling.samples import Samples
from dfconf.discrete.resampling.statistics import LabelStatistic
from dfconf.ranks import Level, RankSettings


class ClassificationResults(ProbabilityResults):
    """A binary model with an exact region, searched bounds, and the usual ones for comparison.

    `Classification.fit` and `load` make these results. `contains`, `pvalue` and their versions for
    functions are exact; `conf_int` and `band` are approximate.

    References
    ----------
    Csáji and Tamás (2019) give the exact region, by resampling the labels.

    Examples
    --------
    >>> import dfconf as dc
    >>> data = {"dose": range(10), "cured": [0, 0, 0, 1, 0, 1, 0, 1, 1, 1]}
    >>> results = dc.classification("cured ~ dose", data).fit(rng=0)
    >>> results.predict({"dose": [2, 7]}).round(2).tolist()
    [0.16, 0.84]
    >>> results.contains_function(0.99)
    False
    """

    saved_kind = "classification/binary"
    _saved_options = SAVED_OPTIONS
    _saved: ClassVar = {"settings": SETTINGS, "lowest": PLAIN, "estimate": PLAIN}
    _saved_checks = ("fitted", "probes")
    _options: ClassificationOptions

    def __init__(
        self,
        model: Model[ClassificationOptions],
        settings: RankSettings,
        lowest: int,
        estimate: FloatArray | None = None,
    ) -> None:
        self._lowest, family = lowest, model.options.family
        self._fit = (
            OwnFit(model.exog, model.endog, family)
            if isinstance(family, OwnFamily)
            else LinkFit(model.exog, model.endog, family)
        )
        estimate = self._fit.estimate() if estimate is None else estimate
        super().__init__(model, settings, estimate, model.options.names)

    @property
    def separated(self) -> bool:
        """Whether a logit or probit has no maximum likelihood. `params` is then Firth's."""
        return self._fit.separated

    @property
    def ranks(self) -> tuple[int, int]:
        """The lowest and the highest rank inside the region."""
        return self._kept(self._settings.level)

    def summary(self, alpha: float | None = None) -> Summary:
        """The searched bounds beside the usual ones, and what is exact under which assumption.

        Returns
        -------
        Summary
        """
        return self._searched_summary(self._region, alpha)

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
            "Inputs": "standardized" if options.standardize else None,
            "Ranks kept": "{} to {}".format(*self.ranks) if self._lowest > 1 else None,
        }
        return {label: fact for label, fact in facts.items() if fact is not None}

    def _notes(self) -> list[str]:
        notes = []
        if self._options.kernel:
            kernel = kernels.describe(self._options.kernel)
            notes.append(f"The kernel is {kernel}. Tuning it on the labels voids the guarantee.")
        if self.separated:
            notes.append(
                "The data are separated: along some direction the likelihood has no maximum. The "
                "region stays exact, and is unbounded in that direction. Wald's intervals do not "
                "exist, and coef is Firth's penalised estimate."
            )
        return notes

    @property
    def _family(self) -> Family:
        return self._options.family

    @cached_property
    def _on_labels(self) -> LabelStatistic:
        draws, workers = self._settings.draws, self._settings.workers
        samples = Samples(self._design.endog, draws, self.m, workers)
        with serial_blas:
            return self._options.build(self._design, samples, self._fitted, draws)

    def _kept(self, level: Level) -> tuple[int, int]:
        # A level that was asked for anew keeps the lowest ranks, even if it equals the fit's.
        low = self._lowest if level is self._settings.level else 1
        return low, low - 1 + level.highest_rank

    @cached_property
    def _region(self) -> LabelRegion:
        estimate, covariance = self._estimate, self._fit.covariance
        return LabelRegion(
            self._statistic, self._settings, estimate, self._names, covariance, estimate, self._kept
        )

    @property
    def _bounds(self) -> dict[str, Bounds]:
        return self._region.bounds | {"lr": self._fit.ratio_bounds}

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
            probes["kernel"] = options.kernel(inputs_of(design, options.standardize)[:30])
        return probes

    def _verify(self, saved: State) -> None:
        if not np.allclose(self._fitted[:100], saved["fitted"][:100]):
            raise changed_code("family")
        check_probes(saved["probes"], lambda: self._probes)
