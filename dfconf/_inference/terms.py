"""What the test of a formula's term asks. It is chosen from the design alone."""

from collections.abc import Callable, Mapping

import numpy as np

from dfconf._formula import Design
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


def factors_of(design: Design) -> dict[str, set[str]]:
    """Each term of the formula but the intercept, with the factors that it multiplies."""
    return (
        {":".join(t): set(t) for t in design.encoder.formula.terms if t} if design.encoder else {}
    )


def type_two(
    design: Design,
    spans: Mapping[str, tuple[int, int]],
    term: str,
    covariance_root: Callable[[], FloatArray | None],
) -> FloatArray | None:
    """The restrictions that test a term after all that do not contain it; None if none do.

    They are the term's own, made uncorrelated with those of the interactions that contain it.
    """
    factors = factors_of(design)
    higher = [t for t in spans if term in factors and factors[term] < factors.get(t, set())]
    if not higher or (root := covariance_root()) is None:
        return None
    own, above = np.arange(*spans[term]), np.concatenate([np.arange(*spans[t]) for t in higher])
    matrix, sizes = np.eye(len(root))[own], np.linalg.norm(root[above], axis=1)
    matrix[:, above] = -np.linalg.lstsq(root[above].T / sizes, root[own].T, rcond=None)[0].T / sizes
    return matrix
