"""Agents that find the best of a fixed set of arms whose means are linear in their features."""

import fastbandit.best_arm  # noqa: F401 (fastbandit/__init__.py says why)
from fastbandit.linear_best_arm.adaptive import LinearT3C, LinearTTTS, LinGame, LinGameC, LinGapE
from fastbandit.linear_best_arm.planning import (
    LinearAllocation,
    optimal_design,
    optimal_linear_allocation,
)
from fastbandit.linear_best_arm.static import FixedDesign, GOptimal, XYStatic

__all__ = [
    "FixedDesign",
    "GOptimal",
    "LinGame",
    "LinGameC",
    "LinGapE",
    "LinearAllocation",
    "LinearT3C",
    "LinearTTTS",
    "XYStatic",
    "optimal_design",
    "optimal_linear_allocation",
]
