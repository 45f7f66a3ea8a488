"""What `ols`, `rlm` and `sps` share: reading the data, from memory or from Dask."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dfconf._base.model import Fitted, RankModel
from dfconf._caching import cached_property
from dfconf._checks import check_size, float_array
from dfconf._formula import Data, Design, EvalEnv, Missing, PerRow, Subset, caller_namespace
from dfconf._formula.absorbed import Absorbed, design_with_effects
from dfconf._formula.coding import Coding
from dfconf._formula.data.columns import is_dask
from dfconf._formula.language.syntax import Formula
from dfconf._inference.panel import Panel
from dfconf._numerics.rows import RowSource
from dfconf._typing import FloatArray, RngLike, Self
from dfconf.exceptions import InputError
from dfconf.linear.options import LinearOptions
from dfconf.linear.results import with_rows
from dfconf.ranks import RankSettings

MOST_COLUMNS = 1000


def _check_columns(formula: Formula, coding: Coding, rows: int) -> None:
    remedy = "Absorb a factor with many levels, as in y ~ x | firm."
    check_size("The number of columns", len(coding.names), MOST_COLUMNS, remedy)


# The options that have a value for each row, by name.
Extras = dict[str, PerRow | None]


class LinearData(NamedTuple):
    """A design and checked options. On Dask the design has no rows, and ``rows`` reads them."""

    design: Design
    options: LinearOptions
    rows: RowSource | None = None


def read_arrays(
    endog: ArrayLike,
    exog: ArrayLike,
    missing: Missing,
    extras: Extras,
    options: LinearOptions,
) -> tuple[Design, LinearOptions]:
    design = Design.from_arrays(endog, exog, missing=missing, extras=extras)
    return design, options.for_design(design, Absorbed())


def read_formula(
    formula: str,
    data: Data,
    subset: Subset,
    missing: Missing,
    eval_env: EvalEnv,
    extras: Extras,
    options: LinearOptions,
) -> LinearData:
    if not is_dask(data):
        design, absorbed = design_with_effects(
            formula, data, extras,
            subset=subset, missing=missing, eval_env=eval_env, check=_check_columns,
        )  # fmt: skip
        return LinearData(design, options.for_design(design, absorbed))
    if options.noise == "exchangeable":
        raise InputError('noise="exchangeable" moves rows between partitions: use a pandas frame.')
    if options.loss:
        raise InputError("A robust fit takes many passes over the rows: use a pandas frame.")
    if Absorbed.split(formula)[1].terms and (options.ridge or options.block_size):
        raise InputError("Absorbed effects on a Dask frame take neither ridge nor block_size.")
    from dfconf._inference.partitioned.rows import PartitionedRows

    namespace = caller_namespace(eval_env)
    rows = PartitionedRows(formula, data, subset, missing, namespace, extras, options.block_size)
    options = options.for_rows(rows.n, rows.weighted, rows.groups)
    if rows.summary:
        unit = rows.absorbed.names[0] if extras["groups"] is None else None
        options = replace(options, absorbed=rows.absorbed, unit=unit, summary=rows.summary)
    return LinearData(rows.design, options, rows)


class LinearModel(RankModel[LinearOptions, Fitted]):
    """A linear model's design, its effects and its rows."""

    @classmethod
    def on(cls, data: LinearData) -> Self:
        """The model on what `read_formula` found."""
        model = cls.of(data.design, data.options)
        if data.rows is not None:
            model.rows = data.rows
        return model

    def simulate(self, truth: FloatArray, noise: FloatArray, rng: np.random.Generator) -> Self:
        """The same model with a response from the ``truth`` and this noise. Any effects are 0.

        Returns
        -------
        model
            Of the same class, not yet fitted.
        """
        return self._with_response(self.exog[:, self.panel.columns] @ truth + noise)

    @cached_property
    def panel(self) -> Panel:
        """The design with its fixed effects and clusters."""
        return self.options.panel(self.design)

    @cached_property
    def rows(self) -> RowSource:
        """The data as the fit reads it, in memory or in Dask's partitions."""
        return self.panel.rows(self.panel.columns, with_rows(self.design).endog)

    def _settings(
        self,
        alpha: float | None,
        m: int | None,
        q: int | None,
        rng: RngLike,
        workers: int | None,
        signs: ArrayLike | None,
    ) -> tuple[RankSettings, FloatArray | None]:
        """The checked arguments of a ``fit`` that may be given its signs."""
        if signs is None:
            return RankSettings.of(alpha, 1000 if m is None else m, q, rng, workers), None
        if self.options.absorbed.terms or self.options.intervals != "halves":
            raise InputError(
                'signs are for half-samples: pass intervals="halves", without effects.'
            )
        if self.options.noise == "exchangeable":
            raise InputError('signs cannot be used with noise="exchangeable", which permutes.')
        given = float_array("signs", signs)
        units = self.options.clusters or self.rows.n
        if given.ndim != 2 or given.shape[1] != units or m not in (None, len(given) + 1):
            raise InputError(f"signs must have the shape (m - 1, {units}); got {given.shape}.")
        if not (np.abs(given) == 1).all():
            raise InputError("signs must hold only -1 and +1.")
        return RankSettings.of(alpha, len(given) + 1, q, rng, workers), given
