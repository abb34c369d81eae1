"""Other frameworks' loops around our agents and environments."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from river import bandit

import fastbandit as fb
from bench.width import Fewer
from bench.width.by_hand import finite as by_hand
from bench.width.test_finite import chances
from fastbandit.integrations.gymnasium import FromGymnasium, ToGymnasium
from fastbandit.integrations.river import ContextualPolicy

TITLE, ROUNDS = "Adapters: a round", 2000


@pytest.fixture(params=[3, 30, 300], ids=str)
def n_arms(request):
    return request.param


class Coins(gymnasium.Env):
    def __init__(self, means):
        self.means, self.action_space = means, gymnasium.spaces.Discrete(len(means))
        self.observation_space, self.best = gymnasium.spaces.Discrete(1), means.max()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        reward = float(self.np_random.random() < self.means[action])
        return 0, reward, False, False, {"regret": self.best - self.means[action]}


def play(agent, env):
    env.reset(seed=0)
    for _ in range(ROUNDS):
        action = agent.select()
        agent.update(action, env.step(action)[1])


def test_gymnasium(audit, n_arms):
    means, size = chances(n_arms), f"K = {n_arms}"
    ours = partial(fb.simulate, fb.ThompsonSampling(n_arms), FromGymnasium(Coins(means)), ROUNDS)
    theirs = partial(play, by_hand.Thompson(n_arms), Coins(means))
    audit(TITLE, "simulate on FromGymnasium", size, ours, {"NumPy": theirs}, ROUNDS)
    ours = partial(play, fb.Uniform(n_arms), ToGymnasium(fb.BernoulliBandit(means), ROUNDS))
    theirs = partial(play, fb.Uniform(n_arms), Coins(means))
    audit(TITLE, "a step of ToGymnasium", size, ours, {"NumPy": theirs}, ROUNDS)


def test_river_with_contexts(audit, n_arms):
    def play(policy, rounds):
        for context in contexts[:rounds]:
            policy.update(policy.pull(arms, context), context, context["a"] > 0)

    arms, rows = list(range(n_arms)), np.random.default_rng(0).normal(size=(200, 8)).tolist()
    contexts = [dict(zip("abcdefgh", row, strict=True)) for row in rows]
    ours = ContextualPolicy(fb.PerArm(fb.LinUCB(8), n_arms), "abcdefgh", seed=0)
    theirs = Fewer(partial(play, bandit.LinUCBDisjoint(seed=0), 20), 20)
    row = "LinUCB as a River policy, 8 features"
    audit(TITLE, row, f"K = {n_arms}", partial(play, ours, 200), {"River": theirs}, 200)
