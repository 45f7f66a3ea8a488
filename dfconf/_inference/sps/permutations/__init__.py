"""Tests under exchangeable errors, which need fewer rows than sign flips do and allow skew."""

from dfconf._inference.sps.permutations.rows import PermutationTest, PermutedRows, block_factors
