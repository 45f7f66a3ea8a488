"""The layout of saved state, declared apart from the classes that hold it in memory.

A key is part of the file format. If an attribute is renamed, its record says ``key=attribute``.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from dfconf._usercode import look_up, name_of


class Context(NamedTuple):
    """What reading may need beside the saved value: the user's functions, and the design."""

    namespace: Mapping[str, Any]
    design: Any = None


class Part(NamedTuple):
    """How one value is written as plain data, and read back."""

    write: Callable[[Any], Any]
    read: Callable[[Any, Context], Any]


PLAIN = Part(lambda value: value, lambda saved, context: saved)
# A design is saved once; whatever else holds it gets it back from there.
THE_DESIGN = Part(lambda design: None, lambda saved, context: context.design)


def optional(write: Callable[[Any], Any], read: Callable[[Any, Context], Any]) -> Part:
    return Part(
        lambda value: None if value is None else write(value),
        lambda saved, context: None if saved is None else read(saved, context),
    )


def record(build: Callable[..., Any], plain: str = "", /, **nested: Part) -> Part:
    """An object, or None, as a dict of the ``plain`` keys and the ``nested`` ones."""
    parts = dict.fromkeys(plain.split(), PLAIN) | nested
    fields = [(spec.split("=")[0], spec.split("=")[-1], part) for spec, part in parts.items()]
    return optional(
        lambda value: {key: part.write(getattr(value, name)) for key, name, part in fields},
        lambda saved, context: build(**{n: p.read(saved[key], context) for key, n, p in fields}),
    )


def own_code(role: str) -> Part:
    """A plain value, or a user's function, of which only the name is saved."""
    return Part(
        lambda value: {"code": name_of(value)} if callable(value) else value,
        lambda saved, context: (
            look_up(role, saved["code"], context.namespace) if isinstance(saved, dict) else saved
        ),
    )
