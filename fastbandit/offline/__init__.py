"""Judging an agent on decisions that were logged under another."""

from fastbandit.offline.estimates import evaluate, replay

__all__ = ["evaluate", "replay"]
