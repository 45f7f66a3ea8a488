"""Confidence sets for kernel methods, by perturbed gradients (Csáji and Kis, 2019)."""
