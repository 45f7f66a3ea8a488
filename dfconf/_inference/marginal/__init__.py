"""Marginal means, their comparisons and marginal effects, as contrasts of the coefficients."""

from dfconf._inference.marginal.contrasts import Contrasts, LinearMean
from dfconf._inference.marginal.means import By, marginal_means, pairwise_differences
from dfconf._inference.marginal.predictors import Predictors
from dfconf._inference.marginal.slopes import RowGroups, average_slopes, derivatives, row_groups
