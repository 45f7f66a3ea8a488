"""Shapes of confidence regions."""

from dfconf.regions.ellipsoid import Ellipsoid

__all__ = ["Ellipsoid"]
