"""Hyper-parameter tuning."""

import fastbandit.experiments  # noqa: F401 (fastbandit/__init__.py says why)
from fastbandit.tuning.history import Trial
from fastbandit.tuning.search import Search, tune
from fastbandit.tuning.tuner import Tuner

__all__ = ["Search", "Trial", "Tuner", "tune"]
