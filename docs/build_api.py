"""Write docs/api.md from the docstrings of the public names."""

import inspect
import re
import textwrap
from functools import cached_property
from pathlib import Path

import dfconf

PAGE = Path(__file__).with_name("api.md")
HEAD = "# API reference\n\nWritten from the docstrings by `make docs`. Names are under `dfconf`.\n"


def signature(function):
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(parameters))


def description(item):
    """The prose as it is, and the numpydoc sections in a block that keeps their layout."""
    text = inspect.getdoc(item) or ""
    start = re.search(r"^\w[\w ]*\n-{3,}$", text, re.MULTILINE)
    prose, sections = (text[: start.start()], text[start.start() :]) if start else (text, "")
    parts = [prose.strip().replace("``", "`"), f"```text\n{sections}\n```" if sections else ""]
    return "\n\n".join(filter(None, parts))


def members(cls, described):
    for name in dir(cls):
        owner = next((base for base in cls.__mro__ if name in vars(base)), object)
        if name.startswith("_") or not owner.__module__.startswith("dfconf"):
            continue
        member = getattr(cls, name)
        attribute = isinstance(member, property | cached_property)
        if not attribute and not inspect.isroutine(member):
            continue
        line = f"- `{name}{'' if attribute else signature(member)}`"
        key = getattr(member, "__func__", member)
        if key in described:
            yield f"{line}: as `{described[key]}`." if inspect.getdoc(member) else line
        else:
            described[key] = f"{cls.__name__}.{name}"
            yield f"{line}\n\n{textwrap.indent(description(member), '  ')}".rstrip()


def public(module, prefix=""):
    items = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
    for kind in (inspect.isroutine, inspect.isclass):
        yield from ((prefix + name, item) for name, item in items.items() if kind(item))
    for name, item in items.items():
        if inspect.ismodule(item):
            yield from public(item, f"{name}.")


def page():
    entries = list(public(dfconf))
    index = " · ".join(f"[{name}](#{name.replace('.', '').lower()})" for name, _ in entries)
    parts, described = [HEAD, index + "\n"], {}
    for name, item in entries:
        parts.append(f"## {name}\n")
        is_class = inspect.isclass(item)
        made_by_users = not name.endswith(
            ("Results", "Error", "Warning", "Statistic", "Study", "Test")
        )
        if made_by_users:
            parts.append(f"`{name}{signature(item)}`\n")
        parts.append(description(item) + "\n")
        if is_class:
            parts += [line + "\n" for line in members(item, described)]
        else:
            described[getattr(item, "__func__", item)] = name
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
