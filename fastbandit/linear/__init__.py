"""Agents that learn from features or a context, and their environments."""

from fastbandit.linear.agents import LinearGreedy, LinearTS, LinUCB, LogisticTS
from fastbandit.linear.ensemble import EnsemblePlusPlus
from fastbandit.linear.environments import ClassificationBandit, LinearBandit, SphereBandit
from fastbandit.linear.per_arm import PerArm

__all__ = [
    "ClassificationBandit",
    "EnsemblePlusPlus",
    "LinUCB",
    "LinearBandit",
    "LinearGreedy",
    "LinearTS",
    "LogisticTS",
    "PerArm",
    "SphereBandit",
]
