"""A cached property that holds no lock."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

__all__ = ["cached_property"]

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        """Before Python 3.12 the standard one locks, and a child forked meanwhile waits for ever.

        Threads that race may each compute the value. All get the one that was stored first.
        """

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return instance.__dict__.setdefault(self.attrname, self.func(instance))
