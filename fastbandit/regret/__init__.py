"""Agents that earn while they learn."""

from fastbandit.regret.exponential import EXP3, GradientBandit, Softmax
from fastbandit.regret.greedy import EpsilonGreedy, Greedy, Uniform
from fastbandit.regret.thompson import ThompsonSampling
from fastbandit.regret.ucb import KLUCB, MOSS, UCB, BayesUCB

__all__ = [
    "EXP3",
    "KLUCB",
    "MOSS",
    "UCB",
    "BayesUCB",
    "EpsilonGreedy",
    "GradientBandit",
    "Greedy",
    "Softmax",
    "ThompsonSampling",
    "Uniform",
]
