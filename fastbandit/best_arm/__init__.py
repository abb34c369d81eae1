"""Agents that find the best arm, and say when they have."""

from fastbandit.best_arm.planning import Allocation, optimal_allocation
from fastbandit.best_arm.race import Race
from fastbandit.best_arm.schedules import RoundRobin, SequentialHalving, TrackAndStop, UGapE
from fastbandit.best_arm.top_two import T3C, TTEI, TTTS, BestChallenger

__all__ = [
    "T3C",
    "TTEI",
    "TTTS",
    "Allocation",
    "BestChallenger",
    "Race",
    "RoundRobin",
    "SequentialHalving",
    "TrackAndStop",
    "UGapE",
    "optimal_allocation",
]
