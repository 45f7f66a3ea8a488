"""What the public functions accept as data."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import pandas as pd
from numpy.typing import ArrayLike

# A frame from Polars or Dask works wherever one from pandas does.
Data: TypeAlias = pd.DataFrame | Mapping[str, Any] | Sequence[Mapping[str, Any]]
# New rows: a frame, one row, or for a model from arrays a matrix or (endog, exog).
NewData: TypeAlias = Data | pd.Series | ArrayLike | tuple[ArrayLike, ArrayLike]
# The name of a column, or one value for each row.
PerRow: TypeAlias = str | pd.Series | ArrayLike
Subset: TypeAlias = pd.Series | ArrayLike | slice | None
Missing: TypeAlias = Literal["drop", "raise"]
EvalEnv: TypeAlias = Mapping[str, Any] | int | None
# One parameter vector or one in each row, by position or by label.
Theta: TypeAlias = ArrayLike | Mapping[str, ArrayLike] | pd.Series | pd.DataFrame
# "x1 = x2, x3 = 0", {"x3": 0}, a matrix R, or (R, b).
Hypothesis: TypeAlias = str | Sequence[str] | Mapping[str, float] | ArrayLike | tuple[Any, Any]
# The values at which a plot holds the other columns.
Held: TypeAlias = Mapping[str, Any] | None
