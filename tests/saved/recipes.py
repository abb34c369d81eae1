"""How to make each object that can be kept, by the name of its file.

A name starts with the class, or with "neural." if it needs PyTorch. Besides the cases of
tests/families there are the states that a reader of old files could easily get wrong.
"""

import tempfile
import warnings
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import fastbandit as fb
from tests.families import all_cases
from tests.saved.subclass import Tallied

ARMS = ["red", "green", "blue"]
ROWS = np.array([[1, 0], [0, 1], [0.7, 0.4], [0.2, 0.8]])
SPACE = {"rate": stats.loguniform(1e-4, 1), "depth": stats.randint(1, 9), "kind": ["a", None]}
ONLY_PICKLED = ("Search", "Tallied", "TopTwoSampler", "Tuner-loaded")


def played(case):
    agent = case.agent(0)
    case.play(agent, case.env(0), 300)
    agent.believed = case.beliefs(agent)
    return agent


RECIPES = {case.name: partial(played, case) for case in all_cases()}


def add(name, steps, build, *args, **options):
    """Name the object that `build` returns, once each of the steps has been applied to it."""

    def make():
        item, rng = build(*args, **options, seed=0), np.random.default_rng(1)
        with warnings.catch_warnings(action="ignore"):  # Some rewards break a model on purpose.
            for step in steps:
                step(item, rng)
        return item

    RECIPES[name] = make


def call(method, *args):
    return lambda item, rng: getattr(item, method)(*args)


def note(item, rng):
    item.owner, item.history = "Ada", {"days": (1, 2.5, None), "rates": np.arange(3.0)}


# Agents over arms.


def coin(mean, rng):
    return int(rng.random() < mean)


def share(mean, rng):
    return rng.beta(4 * mean, 4 - 4 * mean)


def normal(mean, rng):
    return rng.normal(2 * mean)


def count(mean, rng):
    return rng.poisson(3 * mean)


def play(rounds, reward=coin, means=(0.3, 0.6, 0.45, 0.2)):
    def step(agent, rng):
        for _ in range(rounds):
            arm = agent.select()
            position = agent.arms.index(arm) if hasattr(agent, "arms") else arm
            agent.update(arm, reward(means[position % len(means)], rng))

    return step


PENDING = call("select_many", 5)
CHANGE = [call("remove_arm", "red"), call("add_arm", "pink")]
CLEAR = (0.05, 0.95, 0.3)
PRIORS = {
    "bernoulli": (fb.Bernoulli([1, 2, 8], [9, 3, 2]), coin),
    "gaussian": (fb.Gaussian(1.0, prior_mean=[0, 2, -1], prior_variance=[1, 0.1, 4]), normal),
    "poisson": (fb.Poisson(shape=[1, 5, 2], rate=[1, 2, 0.5]), count),
}

for cls in [fb.BayesUCB, fb.EpsilonGreedy, fb.EXP3, fb.Greedy, fb.KLUCB, fb.MOSS, fb.Softmax]:
    add(f"{cls.__name__}-changed", [play(30), *CHANGE, play(12)], cls, ARMS)
add("Uniform-labels", [play(20), note], fb.Uniform, ["é", 7, 2.5, None, (1, "a")])
add("EpsilonGreedy-decay", [play(40)], fb.EpsilonGreedy, 3, 0.5, decay=0.5)
add("Softmax-discount", [play(60, normal)], fb.Softmax, 3, 1, fb.Gaussian(1), discount=0.95)
add("UCB-discount", [play(150)], fb.UCB, ARMS, discount=0.95)
add("UCB-discount-wide", [play(150, normal)], fb.UCB, 40, fb.Gaussian(1), discount=0.99)
add("KLUCB-discount", [play(900), *CHANGE, play(5)], fb.KLUCB, ARMS, discount=0.7)
add("UCB-window-filling", [play(13, normal)], fb.UCB, ARMS, fb.Gaussian(), window=40)
add("UCB-window-changed", [play(55), *CHANGE, play(6)], fb.UCB, ARMS, window=40)


def expect_an_outlier(agent, rng):
    agent.outlier = -40


thompson = partial(add, build=fb.ThompsonSampling, arms=ARMS)
thompson("ThompsonSampling-untrained", [])
thompson("ThompsonSampling-changed", [play(30), *CHANGE, play(9), note], min_share=0.05)
thompson("ThompsonSampling-counted", [play(30), call("remove_arm", 1), play(5)], arms=4)
thompson("ThompsonSampling-fractions", [play(30, share)], model=fb.Bounded(0, 1))
thompson("ThompsonSampling-wide", [play(200)], arms=40)
thompson("ThompsonSampling-window-wrapped", [play(57, normal)], model=fb.Gaussian(), window=25)
thompson("ThompsonSampling-discount-student", [play(60, normal)], model=fb.Gaussian(), discount=0.9)
thompson(
    "ThompsonSampling-lagging-changed",
    [play(200), call("remove_arm", 3), call("add_arm", "new"), play(23)],
    arms=14,
    discount=0.995,
)
for name, (model, reward) in PRIORS.items():
    thompson(f"ThompsonSampling-priors-{name}", [play(20, reward)], model=model)
thompson(
    "ThompsonSampling-no-spread",
    [
        call("update_many", ARMS * 30, [-1.5, 2, 1.75] * 30),
        call("update", "red", 9),
        expect_an_outlier,
    ],
    model=fb.Gaussian(),
)
add("Tallied", [play(30)], Tallied, ARMS, "Ada")

# Searches over arms.

for cls in [fb.BestChallenger, fb.RoundRobin, fb.TrackAndStop, fb.TTTS, fb.UGapE]:
    add(f"{cls.__name__}-pending", [play(61), PENDING], cls, ARMS)
add("TTEI-running", [play(40, normal)], fb.TTEI, ARMS, beta=0.5)
add("SequentialHalving-pending", [play(110, normal), PENDING], fb.SequentialHalving, 8, 240)
add("SequentialHalving-finished", [play(60, normal)], fb.SequentialHalving, ARMS, 60)


def repeat_a_value(agent, rng):
    agent.repeated = 2.5
    for arm in agent.arms:
        for turn in range(80):
            agent.update(arm, rng.normal(2.5) if turn % 4 else agent.repeated)


t3c = partial(add, build=fb.T3C, arms=ARMS)
t3c("T3C-some-repeats", [repeat_a_value], model=fb.Gaussian())
t3c("T3C-untrained", [])
t3c("T3C-running", [play(150), note], epsilon=0.02, min_share=0.05)
t3c("T3C-finished", [play(150, means=CLEAR)])
t3c(
    "T3C-overturned",
    [play(80, means=CLEAR), call("update_many", ["green", "blue"] * 150, [0, 1] * 150)],
)
t3c("T3C-changed", [play(60), *CHANGE, play(20)], stopping=None)
t3c("T3C-priors", [play(40)], model=PRIORS["bernoulli"][0])
t3c("T3C-bounded-running", [play(60, share)], model=fb.Bounded(0, 1))
t3c("T3C-student-running", [play(60, normal)], model=fb.Gaussian())
for rule in ["theorem", "heuristic", "bayes"]:
    t3c(f"T3C-{rule}", [play(80, normal)], model=fb.Gaussian(1), stopping=rule)
t3c("T3C-flagged-repeats", [play(150)], model=fb.Gaussian())
t3c("T3C-flagged-fraction", [play(30), call("update", "blue", 0.5)], stopping="theorem")
t3c("T3C-flagged-counts", [play(90, lambda *a: 30 * coin(*a))], model=fb.Poisson())
t3c("T3C-flagged-noise", [play(60, normal)], model=fb.Gaussian(0.2))

# Searches over linear arms.

LINEAR = partial(play, reward=normal, means=ROWS @ [0.2, 0.6])
for cls in [fb.GOptimal, fb.LinGame, fb.LinGameC, fb.LinGapE, fb.LinearTTTS, fb.XYStatic]:
    add(f"{cls.__name__}-pending", [LINEAR(40), PENDING], cls, ROWS)
add(
    "FixedDesign-pending", [LINEAR(40), PENDING], fb.FixedDesign, ROWS, weights=[0.4, 0.3, 0.2, 0.1]
)
for cls in [fb.LinGame, fb.LinGameC]:
    add(f"{cls.__name__}-long", [LINEAR(600)], cls, ROWS, stopping=None)
linear_t3c = partial(add, build=fb.LinearT3C, features=ROWS)
linear_t3c("LinearT3C-untrained", [])
linear_t3c("LinearT3C-one-reward", [call("update", 2, 0.7)])
linear_t3c("LinearT3C-unseen-arm", [call("update_many", [0, 1, 2, 1], [0.1, 1.3, 0.9, 0.8])])
linear_t3c("LinearT3C-pending", [LINEAR(40), PENDING, note], arms=list("abcd"))
linear_t3c("LinearT3C-dependent", [LINEAR(40)], features=np.c_[ROWS, ROWS.sum(axis=1), [0] * 4])
linear_t3c("LinearT3C-flagged", [play(90, normal, (0, 0, 3, -3))])
add("LinGapE-ridge", [LINEAR(40)], fb.LinGapE, ROWS, stopping="theorem", theta_bound=3, epsilon=0.1)

# Agents over features.

COVARIANCE = [[2, 0.5, 0], [0.5, 1, -0.3], [0, -0.3, 3]]


def examples(rounds, scales=(1, 5, 0.2), names=None):
    def step(agent, rng):
        for _ in range(rounds):
            row = rng.normal(size=3)
            reward = coin(1 / (1 + np.exp(row[1] - 2 * row[0])), rng)
            arm = [agent.arms[rng.integers(len(agent.arms))]] if hasattr(agent, "arms") else []
            row *= scales
            agent.update(*arm, pd.Series(row, names) if names else row, reward)
        if names:
            agent.column_names = names

    return step


def per_arm(inner, seed, **options):
    return fb.PerArm(inner(3, **options), ARMS[:2], seed=seed)


NAMED = examples(30, names=["age", "price", "clicks"])
GIVEN = {"sigma": 0.5, "prior_variance": COVARIANCE, "prior_mean": [1, 0, -1]}
for cls in [fb.LinearTS, fb.LinUCB, fb.LinearGreedy, fb.LogisticTS, fb.EnsemblePlusPlus]:
    name = cls.__name__
    add(f"{name}-waiting", [examples(45), note], cls, 3)
    add(f"PerArm-{name}-changed", [examples(50), *CHANGE, examples(9)], per_arm, cls, discount=0.98)
add("LinearTS-untrained", [], fb.LinearTS, 3)
add("LinearTS-two-rows", [examples(2)], fb.LinearTS, 3)
add("LinearTS-unseen-column", [examples(20, (1, 0, 2))], fb.LinearTS, 3)
add("LinearTS-named", [NAMED], fb.LinearTS, 3)
add("LinearTS-covariance", [examples(20)], fb.LinearTS, 3, **GIVEN)
add("LinearTS-covariance-discount", [examples(45)], fb.LinearTS, 3, **GIVEN, discount=0.95)
add("LinearTS-discount-waiting", [examples(77)], fb.LinearTS, 3, discount=0.95)
add("LinUCB-learned-noise", [examples(45)], fb.LinUCB, 3, prior_variance=[1, 2, 3], alpha=1.5)
add("LogisticTS-covariance", [examples(20)], fb.LogisticTS, 3, COVARIANCE, discount=0.99)
add("EnsemblePlusPlus-untrained", [], fb.EnsemblePlusPlus, 3, 5)
add("EnsemblePlusPlus-particles", [examples(45)], fb.EnsemblePlusPlus, 3, 5, "particles")
add("EnsemblePlusPlus-covariance", [examples(20)], fb.EnsemblePlusPlus, 3, 5, **GIVEN)
add("PerArm-untrained", [], per_arm, fb.LinearTS)
add("PerArm-named", [NAMED, note], per_arm, fb.LinUCB, **GIVEN)
add("PerArm-particles", [examples(40)], per_arm, fb.EnsemblePlusPlus, gain="particles")

# Agents over a reservoir.

add("DTTTS-untrained", [], fb.DTTTS)
add("DTTTS-grown", [play(200, means=(0.1, 0.2, 0.05)), call("select"), note], fb.DTTTS)
add("DTTTS-small-pool", [play(60)], fb.DTTTS, pool=8, rule="prob_best")
add("DTTTS-best-observed", [play(40, share)], fb.DTTTS, rule="best_observed")
add("HTTTS-running", [play(70)], fb.HTTTS, 200)
add("HTTTS-finished", [play(60)], fb.HTTTS, 60)
add("Hyperband-pending", [play(13, share), call("select"), call("select")], fb.Hyperband, 9)
add("Hyperband-grown", [play(100, share)], fb.Hyperband, 81)
add("ISHA-running", [play(30, share)], fb.ISHA, 100)
add("SiRI-running", [play(40, share), call("select")], fb.SiRI, 200)

# Environments.


def pulls(env, rng):
    for _ in range(5):
        env.pull([1, 0, 0] if isinstance(env, fb.SphereBandit) else 1)


def dive(env, rng):
    for step in range(12):
        if step % 3 == 0:
            env.reset()
        env.step(coin(0.5, rng))
    env.reset()
    env.step(int(env.mapping[0, 0]))  # This action moves right.


for cls, *args in [
    (fb.BernoulliBandit, [0.2, 0.8, 0.3]),
    (fb.GaussianBandit, [-2, 3, 1], 0.5),
    (fb.LinearBandit, ROWS, [-1, 2], 0.5),
    (fb.SphereBandit, 3),
    (fb.ClassificationBandit, np.arange(24.0).reshape(12, 2), [3, 5, 9] * 4),
    (fb.ReservoirBandit, 2, 3, 0.9),
]:
    add(cls.__name__, [pulls, note], cls, *args)
add("ChangingBandit", [pulls], fb.ChangingBandit, [[0.2, 0.8], [0.9, 0.1]], 4, gradual=True)
add("LinearBandit-random", [pulls], fb.LinearBandit.random, 3, 2)
add("NetworkBandit", [pulls], fb.NetworkBandit, 2, 3, pool=8)
add("QuadraticBandit", [pulls], fb.QuadraticBandit, 2, 3, pool=8)
add("DeepSea", [dive], fb.DeepSea, 3)

# Episodic and neural agents.


def episodes(agent, rng):
    fb.play_episodes(agent, fb.DeepSea(3, seed=0), 12)


def neural(name, *args, **options):
    cls = getattr(import_module("fastbandit.neural"), name)
    # Large batches make training nearly repeatable, so that a wrong replay buffer shows.
    return cls(*args, hidden=(4,), batch_size=2048, capacity=64, learning_rate=0.03, **options)


add("TabularHyperAgent-untrained", [], fb.TabularHyperAgent, 10, 2, max_transitions=40)
add(
    "TabularHyperAgent-mid-episode",
    [episodes, call("select", 0), call("update", 0, 1, 0.5, 4, False), note],
    partial(fb.TabularHyperAgent, 10, 2, max_transitions=40),
)
for name in ["DQN", "HyperAgent", "HyperDQN"]:
    add(f"neural.{name}", [episodes, note], neural, name, 10, 2, warm_up=30, target_period=32)
for name in ["EnsemblePlus", "EnsemblePlusPlus", "EpiNet"]:
    add(f"neural.{name}-named", [NAMED] * 3, neural, name, 3, 4, period=23, weight_decay=0.1)
add("neural.Greedy-filling", [examples(45)], neural, "Greedy", 3, 4, period=23, weight_decay=0.1)
add("neural.Greedy-untrained", [], neural, "Greedy", 3, 4, period=13)

# Tuners.


def score(params):
    return -abs(np.log10(params["rate"]) + 2) - abs(params["depth"] - 3) / 4


def trials(tuner, rng):
    for number in range(14):
        trial, noise = tuner.ask(), rng.normal(0, 0.3)
        tuner.tell(trial, RuntimeError("diverged") if number == 3 else score(trial.params) + noise)
    tuner.add({"rate": 0.02, "depth": 5, "kind": None}, -1.5)
    out = [tuner.ask() for _ in range(3)]
    tuner.tell(out[1], score(out[1].params))


def loaded_tuner():
    with tempfile.TemporaryDirectory() as folder:
        fb.save(RECIPES["Tuner-model-pending"](), path := Path(folder, "tuner.fb"))
        return fb.load(path)


def sampler(seed):
    return import_module("fastbandit.integrations.optuna").TopTwoSampler(seed, method="dttts")


for method in ["model", "dttts", "random", "hyperband", "halving"]:
    limits = {"max_resource": 9} if method.startswith("h") else {}
    add(f"Tuner-{method}-pending", [trials, note], fb.Tuner, SPACE, method=method, **limits)
add("Tuner-untrained", [], fb.Tuner, SPACE)
add("Tuner-noisy", [trials], fb.Tuner, SPACE, "minimize", noisy=True)
add("Search", [], fb.tune, score, SPACE, 10)
add("TopTwoSampler", [note], sampler)
RECIPES["Tuner-loaded"] = loaded_tuner
