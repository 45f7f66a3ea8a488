"""Causal effects: experiments, and panels with few treated units."""

from dfconf.causal.experiment import Experiment, experiment
from dfconf.causal.experiment_results import ExperimentResults

__all__ = ["Experiment", "ExperimentResults", "experiment"]
