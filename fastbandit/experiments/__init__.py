"""Studies: many independent runs of an agent in an environment."""

from fastbandit.experiments.protocols import Agent, ContextAgent, Environment, FeatureAgent
from fastbandit.experiments.results import Comparison, Identification, Simulation
from fastbandit.experiments.studies import compare, identify, simulate

__all__ = [
    "Agent",
    "Comparison",
    "ContextAgent",
    "Environment",
    "FeatureAgent",
    "Identification",
    "Simulation",
    "compare",
    "identify",
    "simulate",
]
