"""The largest design matrix that a formula may ask for."""

MAX_COLUMNS = 10_000
MAX_CELLS = 500_000_000
