"""Searches over linear arms, beside NumPy and SciPy."""

import copy
from functools import partial

import numpy as np
import pytest

import fastbandit as fb
from bench.test_linear_best_arm import instance, play, warmed
from bench.width import Fewer
from bench.width.by_hand import linear_best_arm as by_hand

TITLE = "Linear best arm"
SHAPES = {"K = 9, d = 4": (9, 4), "K = 150, d = 12": (150, 12), "K = 1,500, d = 30": (1500, 30)}
shapes = pytest.mark.parametrize("size", SHAPES)
rng = np.random.default_rng(0)


@shapes
def test_steps(audit, size):
    features, means = instance(*SHAPES[size])
    rewards, noise = means.tolist(), rng.normal(size=200).tolist()
    for rule in (fb.LinearT3C, fb.LinearTTTS, fb.LinGapE, fb.LinGame, fb.LinGameC, fb.FixedDesign):
        errors = noise[: 2 if rule is fb.LinGameC and len(means) > 200 else None]
        ours = partial(play, warmed(rule, features, means), rewards, errors)
        plain = partial(play, getattr(by_hand, rule.__name__)(features, means), rewards, errors)
        audit(TITLE, f"{rule.__name__} step", size, ours, {"NumPy": plain}, len(errors))


@shapes
@pytest.mark.parametrize("pulls", [1, 10_000])
def test_chances(audit, size, pulls):
    def time(row, ours, theirs):
        audit(TITLE, f"{row}, {'early' if pulls == 1 else 'late'}", size, ours, {"NumPy": theirs})

    features, means = instance(*SHAPES[size])
    means = means * pulls**0.5  # as if each arm had had so many
    agent, plain = warmed(fb.LinearT3C, features, means), by_hand.LinearT3C(features, means)
    time("probability_best", agent.probability_best, plain.probability_best)
    time("LinearT3C decide", agent.decide, plain.decide)
    twin = warmed(fb.LinearTTTS, features, means)
    time("LinearTTTS decide", twin.decide, by_hand.LinearTTTS(features, means).decide)
    time("summary", partial(agent.summary, 1), partial(plain.summary, 1))


@shapes
def test_calls(audit, size, tmp_path):
    def time(row, ours, theirs, steps=1):
        audit(TITLE, row, size, ours, {"NumPy": theirs}, steps)

    features, means = instance(*SHAPES[size])
    labels = [f"arm {i}" for i in range(len(means))]
    make = partial(fb.LinearT3C, features, 1e-300, arms=labels)
    make_plain = partial(by_hand.Labelled, features, means, labels)
    agent, plain, half = make(), make_plain(), labels[::2]
    places = np.arange(5000) % len(means)
    batch = np.array(labels, object)[places], means[places]
    agent.update_many(labels, means)
    time("select, half available", partial(agent.select, half), partial(plain.select_among, half))
    time("select_many, a row", partial(agent.select_many, 200), Fewer(plain.select_pending, 1), 200)
    time("update_many, a row", *(partial(x.update_many, *batch) for x in (agent, plain)), 5000)
    identify = partial(fb.identify, make(), fb.GaussianBandit(means), seed=0, max_steps=5000)
    steps = Fewer(partial(play, make_plain(), means.tolist(), rng.normal(size=50).tolist()), 50)
    time("identify, a round", identify, steps, 5000)
    time("construct", make, make_plain)
    time("copy", partial(copy.copy, agent), partial(copy.deepcopy, plain))
    path, other = tmp_path / "agent", tmp_path / "peer"
    time("save", partial(fb.save, agent, path), partial(plain.save, other))
    time("load", partial(fb.load, path), partial(plain.load, other))


@shapes
def test_planning(audit, size):
    """SLSQP is too slow for the largest. There the peer's allocation is to 1e-3, ours to 1e-6."""

    def time(row, ours, plain, scipy):
        audit(TITLE, row, size, ours, {"NumPy": plain} | ({"SciPy": scipy} if small else {}))

    features, means = instance(*SHAPES[size])
    theta, best, small = np.linalg.lstsq(features, means)[0], means.argmax(), len(means) < 200
    rivals = np.delete(features[best] - features, best, 0)
    problem = features, rivals / (rivals @ theta)[:, None]
    time(
        "optimal_linear_allocation",
        partial(fb.optimal_linear_allocation, features, theta),
        partial(by_hand.reweighted, *problem, 1e-6 if small else 1e-3),
        partial(by_hand.minimax, *problem),
    )
    time(
        "G-optimal design",
        partial(fb.optimal_design, features, "g"),
        partial(by_hand.g_optimal, features),
        partial(by_hand.minimax, features, features),
    )
    time(
        "XY design",
        partial(fb.optimal_design, features, "xy"),
        partial(by_hand.xy_optimal, features, partial(by_hand.reweighted, tolerance=5e-4)),
        partial(by_hand.xy_optimal, features, by_hand.minimax),
    )
