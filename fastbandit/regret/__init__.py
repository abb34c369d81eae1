"""Agents that earn while they learn."""

from fastbandit.regret.thompson import ThompsonSampling

__all__ = ["ThompsonSampling"]
