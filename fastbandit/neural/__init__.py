"""Index sampling in networks, with PyTorch: install fastbandit[neural]."""

from fastbandit.extras import require

require("torch", "neural")

from fastbandit.neural.baselines import EnsemblePlus, EpiNet, Greedy
from fastbandit.neural.dqn import DQN
from fastbandit.neural.ensemble import EnsemblePlusPlus
from fastbandit.neural.head import IndexHead
from fastbandit.neural.hyper import HyperAgent, HyperDQN

__all__ = [
    "DQN",
    "EnsemblePlus",
    "EnsemblePlusPlus",
    "EpiNet",
    "Greedy",
    "HyperAgent",
    "HyperDQN",
    "IndexHead",
]
