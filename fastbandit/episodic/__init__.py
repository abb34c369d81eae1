"""Reinforcement learning in episodes: a tabular agent, a hard task, and the loop that plays."""

from fastbandit.episodic.deep_sea import DeepSea
from fastbandit.episodic.loop import Episodes, play_episodes
from fastbandit.episodic.tabular import TabularHyperAgent

__all__ = ["DeepSea", "Episodes", "TabularHyperAgent", "play_episodes"]
