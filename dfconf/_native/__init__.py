"""Compiled routines. They trust their callers for shapes, and have no Python fallback."""

from importlib.util import find_spec

if find_spec("dfconf._native.ranking") is None:
    raise ImportError(
        "dfconf's compiled extensions are not built. In a clone, run `make demo` or "
        "`pip install -e .`. If dfconf is installed, leave the source folder, which hides it."
    )
