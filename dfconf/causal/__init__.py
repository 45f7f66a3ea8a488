"""Causal effects: instruments, experiments, and panels with few treated units."""

from dfconf.causal.experiment import Experiment, experiment
from dfconf.causal.experiment_results import ExperimentResults
from dfconf.causal.instrumented import IV, iv
from dfconf.causal.iv_results import IVResults

__all__ = ["IV", "Experiment", "ExperimentResults", "IVResults", "experiment", "iv"]
