"""Tests of whether one time series drives another. Seasons and trends do not count."""

from bayesmod.causal.cross_mapping import ccm
from bayesmod.causal.diagrams import Diagram, diagram
from bayesmod.causal.entropy import transfer_entropy
from bayesmod.causal.granger_test import granger, lagged_regressions
from bayesmod.causal.result import Result
from bayesmod.causal.simplex_projection import simplex

__all__ = [
    "Diagram",
    "Result",
    "ccm",
    "diagram",
    "granger",
    "lagged_regressions",
    "simplex",
    "transfer_entropy",
]
