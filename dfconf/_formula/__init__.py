"""From a formula and a DataFrame, or from arrays, to clean numbers, for every family."""

from dfconf._formula.columns import as_frame, clean, codes_of
from dfconf._formula.design import Design, NewRows
from dfconf._formula.environment import caller_namespace
from dfconf._formula.types import (
    Data,
    EvalEnv,
    Held,
    Hypothesis,
    Missing,
    NewData,
    PerRow,
    Subset,
    Theta,
)
