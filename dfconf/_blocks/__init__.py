"""Balanced blocks and absorbed effects, on arrays.

The other coefficients are removed inside independent blocks of rows, so each block gives a score
that is symmetric at the true value of the rest. Changing the signs of whole blocks then tests that
value, and balancing the blocks keeps nearly all the information.
"""

from dfconf._blocks.blocks import Blocks, metric
from dfconf._blocks.effects import Effects, is_nested
from dfconf._blocks.flips import Piece, Sweep, joint_pvalue
from dfconf._blocks.partition import fewest_blocks, scores
from dfconf._blocks.pieces import Pieces, cut_pieces
from dfconf._blocks.refits import Refits
