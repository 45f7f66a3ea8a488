"""The file format of saved results, described in docs/saving.md."""

from dfconf._storage.archive import read, write

__all__ = ["read", "write"]
