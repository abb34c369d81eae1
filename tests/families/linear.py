import math
from itertools import count

import numpy as np

import fastbandit as fb
from tests.families import Case

LABELS = ["red", "green", "blue"]
FEATURES = np.array([[1, 0.2, 0], [0.1, 1, 0.3], [0.4, 0, 1], [0.5, -0.5, 0.2], [0.4, 0, 1]])


def mixed(rows):
    """Sort the rows by arm, reward and features, and step through them by the golden ratio."""
    n = len(rows)
    ranked = sorted(rows, key=lambda row: (*map(LABELS.index, row[:-2]), row[-1], *row[-2]))
    stride = next(s for s in count(round(n * 2 / (1 + 5**0.5))) if math.gcd(s, n) == 1)
    return [ranked[(n // 2 + i * stride) % n] for i in range(n)]


class MixingCase(Case):
    def loop(self, agent, rows):
        is_textbook = self.name.endswith("sigma-prior_variance") and "gain" not in self.name
        super().loop(agent, rows if self.forgets or is_textbook else mixed(rows))


class FeatureCase(MixingCase):
    def choose(self, agent, env):
        features = env.features
        arm = agent.select(features)
        return arm, (features[arm],)

    def beliefs(self, agent):
        return np.r_[agent.mean, agent.covariance().ravel(), getattr(agent, "factor", [[]])[0]]


class ContextCase(MixingCase):
    def choose(self, agent, env):
        context = env.features
        arm = agent.select(context)
        return agent.arms.index(arm), (arm, context)

    def beliefs(self, agent):
        return np.r_[agent.counts, agent.mean.ravel(), agent.agent("red").covariance().ravel()]


def noisy(seed):
    return fb.LinearBandit(FEATURES, [-1, 2, 0.5], 0.5, seed=seed)


def shares(seed):
    """Rewards that stay well inside [0, 1]."""
    return fb.LinearBandit(FEATURES, [0.5, 0.15, 0.7], 0.02, seed=seed)


def clusters(seed):
    labels = np.arange(90) % 3
    return fb.ClassificationBandit(
        np.eye(3)[labels] + np.random.default_rng(0).normal(0, 0.35, (90, 3)), labels, seed=seed
    )


GIVEN = {"sigma": 0.5, "prior_variance": 4}
COMMON = [{}, GIVEN, {"sigma": 0.5}, {"prior_variance": 4}, {"discount": 0.99}]
SETUPS = {
    fb.LinearTS: COMMON,
    fb.LinUCB: [{}, GIVEN],
    fb.LinearGreedy: [{"epsilon": 0.1}, {"temperature": 0.5}],
    fb.LogisticTS: [{}, {"prior_variance": 4}, {"discount": 0.9999}],
    fb.EnsemblePlusPlus: [*COMMON, {"gain": "particles"}, {"gain": "particles", **GIVEN}],
}


def cases(cls):
    for options in SETUPS.get(cls, ()):
        yield FeatureCase(
            "-".join([cls.__name__, *options]),
            lambda seed, options=options: cls(3, **options, seed=seed),
            shares if cls is fb.LogisticTS else noisy,
        )
    for inner, setups in SETUPS.items() if cls is fb.PerArm else ():
        for options in (setups[0], setups[-1]):
            yield ContextCase(
                "-".join(["PerArm", inner.__name__, *options]),
                lambda seed, i=inner, o=options: cls(i(3, **o), LABELS, seed=seed),
                clusters,
            )
