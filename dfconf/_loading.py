"""Reading saved results of any family."""

import os
from importlib import import_module
from typing import Any

from dfconf._base.results import SAVED_KINDS
from dfconf._formula import EvalEnv, caller_namespace
from dfconf._storage.archive import DAMAGE, damaged, read
from dfconf.exceptions import InputError


def load(path: str | os.PathLike[str], *, eval_env: EvalEnv = None) -> Any:
    """Read results that ``save`` wrote.

    A saved formula is Python code, which runs on new data. Load only files that you trust.

    Parameters
    ----------
    path : str or path
    eval_env : mapping, optional
        Your own functions that the fit used, by name. They are code, so they are not in the file.
        By default they are looked up where ``load`` is called.

    Returns
    -------
    results
        Of the class that was saved.

    Examples
    --------
    >>> import dfconf as dc
    >>> data = {"x": range(12), "y": [0, 3, 4, 5, 9, 10, 11, 15, 16, 17, 21, 22]}
    >>> dc.ols("y ~ x", data).fit().save("line.dfconf")
    >>> dc.load("line.dfconf").nobs
    12
    """
    kind, state = read(path)
    try:
        # Naming the model imports its family, whose results then list their kinds.
        getattr(import_module("dfconf"), state.get("model", ""), None)
        if kind in SAVED_KINDS:
            return SAVED_KINDS[kind].from_state(state, caller_namespace(eval_env))
    except InputError:
        raise
    except DAMAGE as error:
        raise damaged(path, error) from error
    raise InputError(
        f"{os.fspath(path)!r} holds results of the kind {kind!r}, from a newer dfconf. "
        "Upgrade dfconf."
    )
