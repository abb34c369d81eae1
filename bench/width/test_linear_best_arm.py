"""Searches over linear arms, beside NumPy and SciPy."""

import copy
from functools import partial

import numpy as np
import pytest
from scipy import optimize

import fastbandit as fb
from bench.test_linear_best_arm import NumPyT3C, instance, play, warmed

TITLE = "Linear best arm"
SHAPES = {"K = 9, d = 4": (9, 4), "K = 150, d = 12": (150, 12), "K = 1,500, d = 30": (1500, 30)}
shapes = pytest.mark.parametrize("size", SHAPES)
rng = np.random.default_rng(0)


def leaders(plain):
    draws = rng.standard_normal((10_000, plain.arms.shape[1])) @ plain.arms.T
    draws += plain.means
    return np.bincount(draws.argmax(axis=1), minlength=len(plain.means)) / 10_000


def chances(plain):
    """Of LinearT3C's pulls, with one challenger for each leader."""
    arms, out, leads = plain.arms, np.zeros(len(plain.means)), leaders(plain)
    for leader in np.flatnonzero(leads):
        gains = arms @ (arms[leader] - arms[plain.weigh(leader).argmin()])
        out[(gains**2 / (1 + plain.variances)).argmax()] += leads[leader]
    return out


@shapes
def test_steps(audit, size):
    features, means = instance(*SHAPES[size])
    rewards, noise = means.tolist(), rng.normal(size=200).tolist()
    for rule in (fb.LinearT3C, fb.LinearTTTS, fb.LinGapE, fb.LinGame, fb.LinGameC, fb.FixedDesign):
        errors = noise[: 2 if rule is fb.LinGameC and len(means) > 200 else None]
        ours = partial(play, warmed(rule, features, means), rewards, errors)
        plain = partial(play, NumPyT3C(features, means), rewards, errors)
        peers = {"NumPy": plain} if rule is fb.LinearT3C else None
        audit(TITLE, f"{rule.__name__} step", size, ours, peers, len(errors))


@shapes
@pytest.mark.parametrize("pulls", [1, 10_000])
def test_chances(audit, size, pulls):
    features, means = instance(*SHAPES[size])
    means = means * pulls**0.5  # as if each arm had had so many
    agent, plain = warmed(fb.LinearT3C, features, means), NumPyT3C(features, means)
    twin, stage = warmed(fb.LinearTTTS, features, means), "early" if pulls == 1 else "late"
    best = {"NumPy": partial(leaders, plain)}
    audit(TITLE, f"probability_best, {stage}", size, agent.probability_best, best)
    audit(
        TITLE, f"LinearT3C decide, {stage}", size, agent.decide, {"NumPy": partial(chances, plain)}
    )
    audit(TITLE, f"LinearTTTS decide, {stage}", size, twin.decide)
    audit(TITLE, f"summary, {stage}", size, lambda: agent.summary(control=1))


@shapes
def test_calls(audit, size, tmp_path):
    features, means = instance(*SHAPES[size])
    labels, path = [f"arm {i}" for i in range(len(means))], tmp_path / "agent"
    make = partial(fb.LinearT3C, features, 1e-300, arms=labels)
    agent, world, half = make(), fb.GaussianBandit(means), labels[::2]
    places = np.arange(5000) % len(means)
    arms, rewards = np.array(labels, object)[places], means[places]
    agent.update_many(labels, means)
    fb.save(agent, path)
    audit(TITLE, "select, half available", size, lambda: agent.select(half))
    audit(TITLE, "select_many, a row", size, lambda: agent.select_many(200), steps=200)
    audit(TITLE, "update_many, a row", size, lambda: agent.update_many(arms, rewards), steps=5000)
    identify = partial(fb.identify, make(), world, seed=0, max_steps=5000)
    audit(TITLE, "identify, a round", size, identify, steps=5000)
    audit(TITLE, "construct", size, make)
    audit(TITLE, "copy", size, lambda: copy.copy(agent))
    audit(TITLE, "save", size, lambda: fb.save(agent, path))
    audit(TITLE, "load", size, lambda: fb.load(path))


def minimax(features, directions):
    """The shares that make the largest variance least, by SLSQP with exact gradients."""
    n = len(features)

    def solved(point):
        return np.linalg.solve(features.T * (point[:n] + 1e-12) @ features, directions.T)

    def slack(point):
        return point[n] - (directions.T * solved(point)).sum(axis=0)

    def slopes(point):
        return np.c_[(features @ solved(point)).T ** 2, np.ones(len(directions))]

    start, last = np.r_[np.full(n, 1 / n), 0], np.eye(n + 1)[n]
    directions = directions / np.sqrt(-slack(start).min())
    limits = [
        {"type": "ineq", "fun": slack, "jac": slopes},
        {"type": "eq", "fun": lambda point: point[:n].sum() - 1, "jac": lambda _: 1 - last},
    ]
    options = {"jac": lambda _: last, "bounds": [(0, None)] * (n + 1), "constraints": limits}
    return optimize.minimize(lambda x: x[n], start + last, method="SLSQP", tol=1e-7, **options).x


@shapes
def test_planning(audit, size):
    features, means = instance(*SHAPES[size])
    theta, best = np.linalg.lstsq(features, means)[0], means.argmax()
    rivals = np.delete(features[best] - features, best, 0)
    small = len(features) < 200
    peers = (
        {"SciPy": partial(minimax, features, rivals / (rivals @ theta)[:, None])} if small else {}
    )
    ours = partial(fb.optimal_linear_allocation, features, theta)
    audit(TITLE, "optimal_linear_allocation", size, ours, peers)
    peers = {"SciPy": partial(minimax, features, features)} if small else {}
    audit(TITLE, "G-optimal design", size, partial(fb.optimal_design, features, "g"), peers)
    audit(TITLE, "XY design", size, partial(fb.optimal_design, features, "xy"))
