"""Analysis of variance, by permutations."""

from dfconf.linear.anova.model import Anova as Anova
from dfconf.linear.anova.model import anova as anova
from dfconf.linear.anova.results import AnovaResults as AnovaResults
