"""Balanced blocks and absorbed effects, on arrays."""

from dfconf._blocks.effects import Effects
