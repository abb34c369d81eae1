"""Agents called from compiled loops, beside the same rules written into a Numba loop."""

from functools import partial

import numba
import numpy as np
import pytest

import fastbandit as fb
from bench.test_embedding import caller  # noqa: F401
from bench.width import Fewer
from bench.width.test_finite import chances

TITLE = "Embedded: a round"
SIZES = {"K = 7, d = 5": (7, 5), "K = 300, d = 30": (300, 30), "K = 3,000, d = 90": (3000, 90)}
FLIPS = np.random.default_rng(0).random(60_000)


@numba.njit
def coins(means):
    """As after 30 rewards an arm: NumPy is three times as slow to draw from Beta(1, 1)."""
    return 1 + 30 * means, 31 - 30 * means


@numba.njit
def best_draw(rng, wins, losses):
    chosen, best = 0, -1.0
    for arm in range(len(wins)):
        draw = rng.beta(wins[arm], losses[arm])
        if draw > best:
            chosen, best = arm, draw
    return chosen


@numba.njit
def thompson(rng, means, flips):
    wins, losses = coins(means)
    for flip in flips:
        arm = best_draw(rng, wins, losses)
        (wins if flip < means[arm] else losses)[arm] += 1


@numba.njit
def ucb(rng, means, flips):
    """It starts as if each arm had had one reward, which spares it the warm-up."""
    pulls, rates, widths = np.ones(len(means)), np.zeros(len(means)), np.ones(len(means))
    for step, flip in enumerate(flips):
        scale, chosen, best = np.sqrt(2 * np.log(step + len(means))), 0, -1.0
        for arm in range(len(means)):
            if rates[arm] + scale * widths[arm] > best:
                chosen, best = arm, rates[arm] + scale * widths[arm]
        pulls[chosen] += 1
        rates[chosen] += ((flip < means[chosen]) - rates[chosen]) / pulls[chosen]
        widths[chosen] = 1 / np.sqrt(pulls[chosen])


@numba.njit
def divergence(p, q):
    return p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))


@numba.njit
def t3c(rng, means, flips):
    wins, losses = coins(means)
    for flip in flips:
        chosen = leader = best_draw(rng, wins, losses)
        size, least = wins[leader] + losses[leader], np.inf
        for arm in range(len(means) if rng.random() < 0.5 else 0):
            n, cost = wins[arm] + losses[arm], 0.0
            if wins[arm] / n < wins[leader] / size:
                pooled = (wins[arm] + wins[leader]) / (n + size)
                cost = n * divergence(wins[arm] / n, pooled)
                cost += size * divergence(wins[leader] / size, pooled)
            if arm != leader and cost < least:
                chosen, least = arm, cost
        (wins if flip < means[chosen] else losses)[chosen] += 1


@numba.njit(fastmath=True, inline="always")
def dot(a, b):
    """Loops, as Numba's `@` makes an array and calls BLAS, which costs more than short rows do."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@numba.njit(fastmath=True, inline="always")
def project(root, x, image):
    """Set `image` to root x, and return its squared length."""
    for i in range(len(root)):
        image[i] = dot(root[i], x)
    return dot(image, image)


@numba.njit(fastmath=True, inline="always")
def add_rows(root, shares, out):
    for i in range(len(root)):
        for j in range(len(out)):
            out[j] += shares[i] * root[i, j]


@numba.njit(fastmath=True)
def learn(mean, root, x, reward, image, gain):
    """Potter's update, at unit noise, of a root whose Gram matrix is the covariance."""
    variance, gain[:] = project(root, x, image) + 1, 0
    add_rows(root, image, gain)
    step, shrink = (reward - dot(mean, x)) / variance, 1 / (variance + np.sqrt(variance))
    for i in range(len(x)):
        mean[i] += step * gain[i]
        for j in range(len(x)):
            root[i, j] -= shrink * image[i] * gain[j]


@numba.njit(fastmath=True)
def linear(rng, rows, means, flips):
    dim, scores = rows.shape[1], np.empty(len(rows))
    mean, root, normals, weights = np.zeros(dim), np.eye(dim), np.empty(dim), np.empty(dim)
    for flip in flips:
        for i in range(dim):
            normals[i], weights[i] = rng.standard_normal(), mean[i]
        add_rows(root, normals, weights)
        arm = np.dot(rows, weights, scores).argmax()
        learn(mean, root, rows[arm], flip < means[arm], normals, weights)


@numba.njit(fastmath=True)
def per_arm(rng, rows, means, flips, centres, roots):
    x, image, gain = rows[0], np.empty(rows.shape[1]), np.empty(rows.shape[1])
    for flip in flips:
        chosen, best = 0, -1e300
        for arm in range(len(means)):
            width = np.sqrt(project(roots[arm], x, image))
            draw = dot(centres[arm], x) + width * rng.standard_normal()
            if draw > best:
                chosen, best = arm, draw
        learn(centres[chosen], roots[chosen], x, flip < means[chosen], image, gain)


PLAIN = {
    "Thompson": (fb.ThompsonSampling, thompson),
    "UCB": (fb.UCB, ucb),
    "T3C": (partial(fb.T3C, stopping=None), t3c),
}


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("rule", PLAIN)
def test_plain_arms(audit, caller, rule, size):  # noqa: F811
    (language, loops), (make, peer), means = caller, PLAIN[rule], chances(SIZES[size][0])
    arms, few = np.empty(len(FLIPS), np.int64), min(len(FLIPS), 300_000 // len(means))
    ours = loops.plain, lambda: (make(len(means), seed=0), means, FLIPS, arms)
    theirs = Fewer(partial(peer, np.random.default_rng(0), means, FLIPS[:few]), few)
    audit(TITLE, f"{rule}, in {language}", size, ours, {"Numba": theirs}, len(FLIPS))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("rule", ["LinearTS", "PerArm(LinearTS)"])
def test_features(audit, caller, rule, size):  # noqa: F811
    (language, loops), (n_arms, dim), rng = caller, SIZES[size], np.random.default_rng(0)
    rows, means = rng.normal(size=(n_arms, dim)) / np.sqrt(dim), chances(n_arms)
    if rule == "LinearTS":
        flips, agent = FLIPS[: 300_000 // n_arms], fb.LinearTS(dim, seed=0)
        theirs = partial(linear, rng, rows, means, flips)
    else:
        rows, flips = rows[:1], FLIPS[: 15_000 // n_arms]
        agent = fb.PerArm(fb.LinearTS(dim), n_arms, seed=0)
        past = np.arange(3 * n_arms) % n_arms
        agent.update_many(past, rng.normal(size=(len(past), dim)), rng.random(len(past)) < 0.15)
        state = np.zeros((n_arms, dim)), np.tile(np.eye(dim), (n_arms, 1, 1))
        theirs = partial(per_arm, rng, rows, means, flips, *state)
    ours = partial(loops.linear, agent, rows, means, flips, np.empty(len(flips), np.int64))
    audit(TITLE, f"{rule}, in {language}", size, ours, {"Numba": theirs}, len(flips))
