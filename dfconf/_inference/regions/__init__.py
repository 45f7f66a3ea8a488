"""Joint confidence regions: in closed form for least squares, and otherwise by search."""
