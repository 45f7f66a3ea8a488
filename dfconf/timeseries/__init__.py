"""Exact confidence sets for dynamical systems, by re-simulating perturbed trajectories."""
