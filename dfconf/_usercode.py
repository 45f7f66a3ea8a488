"""A user's own functions. They are code, so a saved fit holds only their names."""

from collections.abc import Mapping
from typing import Any

from dfconf.exceptions import InputError


def name_of(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def look_up(role: str, name: str, namespace: Mapping[str, Any]) -> Any:
    """The function that a fit used as its ``role``, found under that word or its own name."""
    for key in (role, name):
        found = namespace.get(key)
        if callable(found) and name_of(found) == name:
            return found
    raise InputError(
        f"The fit used your own {name} as its {role}, which is not saved with it. Pass it again: "
        f"dfconf.load(path, eval_env={{{role!r}: ...}})."
    )


def changed_code(roles: str) -> InputError:
    return InputError(
        f"The {roles} found at load does not repeat the saved fit. Pass the one that made it: "
        "dfconf.load(path, eval_env={...})."
    )
