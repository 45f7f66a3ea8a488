"""The range of P(Y = 1 | x) over the members that a search found."""

import numpy as np

from dfconf._inference.regions.search import Search
from dfconf._runtime import batches, progress
from dfconf._typing import FloatArray
from dfconf.discrete.families import Family, OwnFamily


def searched_band(family: Family, search: Search, exog: FloatArray) -> FloatArray:
    """(lower, upper) for each row; (inf, -inf) if no member was found."""
    limits = np.tile([np.inf, -np.inf], (len(exog), 1))
    if not len(search.members) or not len(exog):
        return limits
    if isinstance(family, OwnFamily):
        parts = batches(len(search.members), 2**20 // len(exog))
        with progress(len(parts), "Band") as advance:
            for part in parts:
                curves = family.probabilities(exog, search.members[part], strict=False)
                limits[:, 0] = np.fmin(limits[:, 0], np.fmin.reduce(curves))
                limits[:, 1] = np.fmax(limits[:, 1], np.fmax.reduce(curves))
                advance(1)
        return limits
    for side, sign in enumerate((-1, 1)):
        points, endless = search.farthest(sign * exog)
        index = (points * exog).sum(axis=1) + family.offset
        limits[:, side] = np.where(endless, side, family.cdf(index))
    return limits
