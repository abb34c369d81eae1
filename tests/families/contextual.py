import numpy as np

import fastbandit as fb
from fastbandit_core.contextual.agent import learning_order
from fastbandit_core.contextual.encoding import encode
from tests.families import Case
from tests.families.linear import LABELS, clusters

NOISE = np.random.default_rng(0).normal(size=90).tolist()
ROWS = [
    {"size": i % 3 + x / 4, "words": f"kind{i % 3} of {i % 4} or so", "id": i % 7 or None}
    for i, x in enumerate(NOISE)
]
PROBES = [*ROWS[:3], *np.eye(3)]
ARMS = {"red": {"price": 1.5, "tags": ["warm"]}, "green": {"price": 4}, "blue": None}


class RawCase(Case):
    def choose(self, agent, env):
        context = env.features
        arm = agent.select(context)
        return agent.arms.index(arm), (arm, context)

    def beliefs(self, agent):
        return np.r_[agent.counts, agent.predict(PROBES).ravel()]

    def loop(self, agent, rows):
        arms, contexts, rewards = zip(*rows, strict=True)
        tokens = [encode("context", context) for context in contexts]
        positions = np.array([agent.arms.index(arm) for arm in arms], np.intp)
        super().loop(agent, [rows[i] for i in learning_order(tokens, positions, np.array(rewards))])


def raw_rows(seed):
    return fb.ClassificationBandit(ROWS, np.arange(90) % 3, seed=seed)


def cases(cls):
    if cls is fb.ContextualBandit:
        yield RawCase("ContextualBandit", lambda seed: cls(LABELS, seed=seed), clusters)
        yield RawCase("ContextualBandit-raw", lambda seed: cls(ARMS, seed=seed), raw_rows)
