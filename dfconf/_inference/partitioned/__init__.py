"""Regression on a Dask DataFrame. Import `rows` only when it is needed, as Dask is optional."""
