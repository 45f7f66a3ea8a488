"""Linear hypotheses such as ``"x1 = x2, x3 = 0"``."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from patsy import DesignInfo, PatsyError

from dfconf._checks import float_array, listing
from dfconf._formula.labels import position_of
from dfconf._typing import FloatArray
from dfconf.exceptions import InputError


def restrictions(hypothesis: Any, names: Sequence[str]) -> tuple[FloatArray, FloatArray]:
    """R and b in ``R @ θ = b``, from text, a list of texts, a dict, R alone or (R, b)."""
    if isinstance(hypothesis, Mapping):
        rows = [position_of(label, names) for label in hypothesis]
        hypothesis = (np.eye(len(names))[rows], list(hypothesis.values()))
    elif isinstance(hypothesis, list | tuple) and all(isinstance(h, str) for h in hypothesis):
        hypothesis = ", ".join(hypothesis)
    if isinstance(hypothesis, str):
        matrix, values = _parse(hypothesis, names)
    else:
        paired = isinstance(hypothesis, tuple) and len(hypothesis) == 2 and np.ndim(hypothesis[0])
        matrix = np.atleast_2d(float_array("R", hypothesis[0] if paired else hypothesis))
        values = float_array("b", hypothesis[1] if paired else 0.0).ravel()
        if matrix.shape[1:] != (len(names),) or len(values) not in (1, len(matrix)):
            raise InputError(
                f"R needs {len(names)} columns and b one value for each of its rows; got the "
                f"shapes {matrix.shape} and {values.shape}."
            )
        values = np.broadcast_to(values, len(matrix))
    peaks = np.abs(matrix).max(axis=1, keepdims=True)
    if not len(matrix) or not peaks.all() or np.linalg.matrix_rank(matrix / peaks) < len(matrix):
        raise InputError("The restrictions are empty, or repeat or contradict one another.")
    return matrix, values


def describe(row: FloatArray, names: Sequence[str]) -> str:
    """A linear combination in words, such as ``x1 - 2*x2``."""
    parts = [
        ("- " if weight < 0 else "+ ") + ("" if abs(weight) == 1 else f"{abs(weight):g}*") + name
        for weight, name in zip(row, names, strict=True)
        if weight
    ]
    return " ".join(parts).removeprefix("+ ")


def _parse(text: str, names: Sequence[str]) -> tuple[FloatArray, FloatArray]:
    # patsy matches labels to the letter, so each is first replaced by a plain stand-in.
    def loosely(name: str) -> str:
        letters = ("['\"]" if c in "'\"" else re.escape(c) for c in name if not c.isspace())
        return r"(?<![\w.])" + r"\s*".join(letters) + r"(?![\w.])"

    pattern = "|".join(map(loosely, sorted(names, key=len, reverse=True)))
    plain = re.sub(pattern, lambda match: f" _{position_of(match[0], names)}_ ", text)
    try:
        stand_ins = DesignInfo([f"_{j}_" for j in range(len(names))])
        constraint = stand_ins.linear_constraint(plain.replace("==", "="))
    except (PatsyError, ValueError) as error:
        raise InputError(
            f"Cannot read the hypothesis {text!r}: {getattr(error, 'message', error)}. The "
            f"coefficients are {listing(names, 12)}."
        ) from None
    return constraint.coefs, constraint.constants[:, 0]
