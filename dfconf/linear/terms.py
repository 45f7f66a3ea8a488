"""Which part of a factor can be tested by sign flips. It is chosen from the design alone."""

import numpy as np

from dfconf._typing import FloatArray, IntArray


def testable_part(
    columns: FloatArray, clusters: IntArray | None, alpha: float
) -> tuple[FloatArray, str] | None:
    """The restrictions on a factor's common levels and a note, if it has rare ones beside them.

    The k units of a level share one sign in 2 of 2ᵏ patterns. Such a pattern accepts any value
    and counts twice, so the p-value of the whole term cannot fall below 4 / 2ᵏ.
    """
    width = columns.shape[1]
    keys = (columns @ np.sqrt(np.pi * np.arange(2, 2 + width))).round(9)
    _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
    if not 2 < len(first) <= width + 1:
        return None
    units = codes if clusters is None else np.unique(clusters * len(first) + codes) % len(first)
    fewest = int(np.ceil(np.log2(4 / alpha)))
    common = columns[first[np.bincount(units) >= fewest]]
    if not 2 <= len(common) < len(first):
        return None
    rare, what = len(first) - len(common), "rows" if clusters is None else "clusters"
    cause = f"{rare} of {len(first)} levels lie in fewer than {fewest} {what}"
    # Without a baseline the term says that each level is zero, not that they are equal.
    restrictions = common[1:] - common[0] if len(first) > width else common
    return restrictions, f"only the other levels are tested: {cause}"
