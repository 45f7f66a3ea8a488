"""Random fuzzy sets, and regression with them (Denœux, 2022, 2023)."""

from dfconf.evidential.fuzzy_number import GaussianFuzzyNumber
from dfconf.evidential.grfn import GRFN
from dfconf.evidential.model import ENNreg, ennreg
from dfconf.evidential.random_set import Estimate, RandomFuzzySet
from dfconf.evidential.results import ENNregResults

__all__ = [
    "GRFN",
    "ENNreg",
    "ENNregResults",
    "Estimate",
    "GaussianFuzzyNumber",
    "RandomFuzzySet",
    "ennreg",
]
