"""From a formula and a DataFrame, or from arrays, to clean numbers, for every family."""

from dfconf._formula.data.columns import as_frame, clean, codes_of
from dfconf._formula.data.types import (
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
from dfconf._formula.design import Design, NewRows
from dfconf._formula.language.environment import caller_namespace
