"""The options of a kernel regression, and their saved form."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from dfconf._base.schemas import KERNEL
from dfconf._storage import Part, own_code, record
from dfconf.curves.kernel.objectives import Custom, Insensitive, KernelObjective, Lasso, Ridge
from dfconf.kernels import Kernel
from dfconf.ranks.groups import Noise


@dataclass(frozen=True)
class KernelOptions:
    """What is minimised, the kernel with its bandwidth filled in, and the assumed noise.

    Nothing here depends on the response. A fit replaces the values that ``tuned`` names.
    """

    objective: KernelObjective
    kernel: Kernel
    noise: Noise
    standardize: bool = False
    tuned: tuple[str, ...] = ()

    def with_values(self, chosen: Mapping[str, float]) -> KernelOptions:
        """The options that give the estimate."""
        penalties = {name: value for name, value in chosen.items() if name != "sigma"}
        kernel, objective = self.kernel, self.objective
        if "sigma" in chosen:
            kernel = type(kernel)(**{"sigma": chosen["sigma"]})
        return replace(
            self, kernel=kernel, objective=type(objective)(**vars(objective) | penalties)
        )


_OBJECTIVES = {
    "ridge": record(Ridge, "lam max_rank intercept"),
    "lasso": record(Lasso, "lam intercept"),
    "svr": record(Insensitive, "c epsilon statistic=form"),
    "custom": record(Custom, gradient=own_code("gradient"), solve=own_code("solve")),
}
_OBJECTIVE = Part(
    lambda objective: {"key": objective.key, **_OBJECTIVES[objective.key].write(objective)},
    lambda saved, context: _OBJECTIVES[saved["key"]].read(saved, context),
)
SAVED_OPTIONS = record(
    KernelOptions, "standardize tuned", objective=_OBJECTIVE, kernel=KERNEL, noise=own_code("noise")
)
