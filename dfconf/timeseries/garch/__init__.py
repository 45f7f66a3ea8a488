"""GARCH models of volatility."""
