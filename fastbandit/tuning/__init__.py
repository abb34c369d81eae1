"""Hyper-parameter tuning."""

from fastbandit.tuning.history import Trial
from fastbandit.tuning.search import Search, tune
from fastbandit.tuning.tuner import Tuner

__all__ = ["Search", "Trial", "Tuner", "tune"]
