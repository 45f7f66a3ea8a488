"""Exact confidence sets for P(Y = 1 | x), by resampling labels (Csáji and Tamás, 2019)."""
