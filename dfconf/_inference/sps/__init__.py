"""Tests and intervals for some of a linear model's coefficients, by sign flips or permutations.

A contrast is given as a direction: a unit row in the coordinates of `CrossProducts`. Its values are
offsets from the least-squares estimate in those coordinates.
"""

from dfconf._inference.sps.acceptance import ConfidenceSet, Forms, Piece, Ranges, Test, fewest_units
from dfconf._inference.sps.products import CrossProducts
from dfconf._inference.sps.selection import Tests
