"""Linear fits on a Dask DataFrame. Only `rows` imports Dask."""
