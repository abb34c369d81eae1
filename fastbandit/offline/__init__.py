"""Judging an agent on decisions that were logged under another."""

import fastbandit.experiments  # noqa: F401 (fastbandit/__init__.py says why)
from fastbandit.offline.estimates import evaluate, replay

__all__ = ["evaluate", "replay"]
