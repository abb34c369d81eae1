"""Finds every public agent, and the family that knows how to drive it.

A family is a module here that defines `cases(cls)`: the `Case`s for a class of its kind, else
nothing. An agent that no family claims fails the suite.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

import fastbandit as fb
from fastbandit_core.agent import Agent


@dataclass
class Case:
    """One way to set an agent up. As written here it drives an agent over plain arms."""

    name: str
    agent: Callable  # seed -> agent
    env: Callable  # seed -> an easy environment for it
    learns: bool = True  # it earns well there; otherwise it only names the best arm

    @property
    def forgets(self):
        return any(word in self.name for word in ("discount", "window", "lagging"))

    def loop(self, agent, rows):
        """Do with `update` what `update_many` is meant to do with a short batch."""
        for row in rows:
            agent.update(*row)

    def choose(self, agent, env):
        """Return the position chosen, and the arguments of `update` that precede the reward."""
        arm = agent.select()
        return agent.arms.index(arm), (arm,)

    def beliefs(self, agent):
        """What the agent has learned, read through its public calls."""
        return np.r_[agent.counts, agent.means]

    def play(self, agent, env, rounds):
        """Step by hand, and return the positions chosen."""
        arms = []
        for _ in range(rounds):
            arm, lead = self.choose(agent, env)
            agent.update(*lead, env.pull(arm))
            arms.append(arm)
        return arms


AGENTS = [
    item
    for item in [getattr(fb, name) for name in fb.__all__]
    if isinstance(item, type) and issubclass(item, Agent)
]
if find_spec("torch"):
    from fastbandit import neural
    from fastbandit.neural.bandit import NeuralBandit

    exported = (getattr(neural, name) for name in neural.__all__)
    AGENTS += [cls for cls in exported if issubclass(cls, NeuralBandit)]


def cases_of(cls):
    names = [f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)]
    return [case for name in names for case in importlib.import_module(name).cases(cls)]


def all_cases():
    return [case for cls in AGENTS for case in cases_of(cls)]
