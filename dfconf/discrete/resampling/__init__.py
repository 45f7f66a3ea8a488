"""The exact region that ranks the observed labels among labels drawn from a candidate."""
