"""Reading saved results of any family."""

import os
from importlib import import_module
from typing import Any

from dfconf._formula import caller_namespace
from dfconf._storage.archive import DAMAGE, damaged, read
from dfconf.exceptions import InputError

# The first half of a saved kind, and the package whose SAVED_KINDS lists its results classes.
_PACKAGES = {
    "linear": "linear",
    "kernel": "rkhs",
    "classification": "binary",
    "conformal": "prediction",
    "evidential": "evidential",
    "timeseries": "timeseries",
}


def load(path: str | os.PathLike[str], *, eval_env: Any = None) -> Any:
    """Read results that ``save`` wrote.

    A saved formula is Python code, which runs on new data. Load only files that you trust.

    Parameters
    ----------
    path : str or path
    eval_env : mapping, optional
        Your own functions that the fit used, by name. They are code, so they are not in the file.
        By default they are looked up where ``load`` is called.

    Examples
    --------
    >>> results = load("engel.dfconf")  # doctest: +SKIP
    """
    kind, state = read(path)
    package = _PACKAGES.get(str(kind).partition("/")[0])
    classes = import_module(f"dfconf.{package}").SAVED_KINDS if package else ()
    for results in classes:
        if results.saved_kind == kind:
            try:
                return results._restored(state, caller_namespace(eval_env))
            except InputError:
                raise
            except DAMAGE as error:
                raise damaged(path, error) from error
    raise InputError(
        f"{os.fspath(path)!r} holds results of the kind {kind!r}, from a newer dfconf. "
        "Upgrade dfconf."
    )
