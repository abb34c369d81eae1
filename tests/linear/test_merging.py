"""What several workers learned, added up."""

import copy
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastbandit as fb
from tests.linear.oracle import dense_prior, posterior, regression
from tests.support import refused

GIVEN = {"sigma": 0.5, "prior_variance": 2}
SCALES = [{}, GIVEN, {"sigma": 0.5}, {"prior_variance": 2}]


def gathered(make, X, y, common, own):
    """The rows through three agents: two that share the first ones, and one that starts fresh."""
    start, fresh = make(), make()
    start.update_many(X[:common], y[:common])
    agent, worker = copy.copy(start), copy.copy(start)
    worker.update_many(X[common:own], y[common:own])
    fresh.update_many(X[own:], y[own:])
    agent.merge(worker, since=start)
    agent.merge(fresh)
    assert agent.count == len(y)
    return agent


@pytest.mark.parametrize("cls", [fb.LinearTS, fb.LinUCB, fb.LinearGreedy, fb.EnsemblePlusPlus])
@pytest.mark.parametrize(("common", "own"), [(0, 3), (2, 5), (100, 102), (100, 100), (9, 300)])
def test_merging_gives_the_closed_form(cls, common, own):
    (X, y), (mean, covariance) = regression(400, 7), dense_prior(7)
    make = partial(cls, 7, sigma=0.5, prior_variance=covariance, prior_mean=mean)
    agent, expected = gathered(make, X, y, common, own), posterior(X, y, 0.5, covariance, mean)
    assert_allclose(agent.mean, expected[0], atol=1e-10)
    assert_allclose(agent.covariance(), expected[1], atol=1e-12)


@pytest.mark.parametrize("options", SCALES)
@pytest.mark.parametrize("trouble", ["none", "dependent", "no noise", "units", "offset"])
@pytest.mark.parametrize(("common", "own"), [(3, 6), (100, 103), (150, 300)])
def test_merging_teaches_what_the_rows_would(options, trouble, common, own):
    X, y = regression(500, 6, 0 if trouble == "no noise" else 0.5)
    X[:, 0] = 1
    if trouble == "dependent":
        X[:, 3], X[:, 4], X[:200, 5] = X[:, 1] - X[:, 2], 0, 0
    X *= [1, 1e8, 1e-6, 1, 1, 1] if trouble == "units" else 1
    y += 1e9 * (trouble == "offset")
    make = partial(fb.LinearTS, 6, **options)
    agent, whole = gathered(make, X, y, common, own), make()
    whole.update_many(X[:-1], y[:-1])
    last = make()
    last.update(X[-1], y[-1])
    whole.merge(last)  # so that both have just chosen their variances
    # A prior that is far too narrow for the offset magnifies the rounding in a learned noise.
    rtol = 1e-10 if options == {"prior_variance": 2} else 1e-12
    assert_allclose(agent.predict(X), whole.predict(X), rtol=rtol, atol=1e-5)
    assert agent.sigma == pytest.approx(whole.sigma, rel=5e-3)
    if not options and trouble != "no noise":
        scaled = X / np.maximum(np.abs(X).max(axis=0), 1e-9)
        fitted = scaled @ np.linalg.lstsq(scaled, y - y.mean())[0]
        assert_allclose(agent.predict(X), y.mean() + fitted, atol=0.02)


@pytest.mark.parametrize("kind", ["one-hot", "one row again"])
@pytest.mark.parametrize(("early", "late"), [(3, 2), (45, 41), (300, 300)])
@pytest.mark.parametrize("seed", range(3))
def test_rounding_in_a_difference_does_not_explain_the_noise(kind, early, late, seed):
    """The late rows leave some directions out, and the agent has not had the early ones."""
    X, y = regression(early + late, 30, seed=seed)
    if kind == "one-hot":
        X = np.eye(30)[X.argmax(axis=1)]
    else:
        X[early:] = X[-1]
    agent, told, worker, fresh = (fb.LinearTS(30) for _ in range(4))
    worker.update_many(X[:early], y[:early])
    start = copy.copy(worker)
    worker.update_many(X[early:], y[early:])
    fresh.update_many(X[early:], y[early:])
    agent.merge(worker, since=start)
    told.merge(fresh)
    assert agent.sigma == pytest.approx(told.sigma, rel=1e-8)
    assert_allclose(agent.mean, told.mean, atol=1e-8)


@pytest.mark.parametrize("kind", ["copy", "one-hot", "rare", "late copy", "near copy"])
@pytest.mark.parametrize("sigma", [None, 0.5])
@pytest.mark.parametrize("own", [0, 100])
@pytest.mark.parametrize("seed", range(3))
def test_a_few_rows_after_many_keep_their_rank(kind, sigma, own, seed):
    """One column too many would cost the noise a degree of freedom in 200."""
    rng, early, late = np.random.default_rng(seed), 100_000, 100_200
    X = rng.normal(size=(late + own, 20))
    X[:, 0] = 1
    if kind == "one-hot":
        X[:, 1:5] = np.eye(4)[rng.integers(4, size=len(X))]
    elif kind == "rare":
        X[:, 1:] = np.eye(19)[np.minimum(rng.geometric(0.6, len(X)) - 1, 18)]
    else:
        start = early if kind == "late copy" else 0
        X[start:, 4] = X[start:, 2] + 1e-5 * (kind == "near copy") * X[start:, 4]
    y = X @ rng.normal(size=20) + rng.normal(size=len(X))
    agent, worker = fb.LinearTS(20, prior_variance=2), fb.LinearTS(20, sigma, 2)
    worker.update_many(X[:early], y[:early])
    before = copy.copy(worker)
    worker.update_many(X[early:late], y[early:late])
    agent.update_many(X[late:], y[late:])
    agent.merge(worker, since=before)

    X, y = X[early:], y[early:]
    weights, _, rank, _ = np.linalg.lstsq(X, y)
    noise = (np.square(y - X @ weights).sum() + 2 * y.var()) / (len(y) - rank + 2)
    assert agent.sigma == pytest.approx(noise**0.5, rel=1e-5)
    assert_allclose(agent.mean, posterior(X, y, noise**0.5, 2 * np.eye(20))[0], atol=1e-5)


@pytest.mark.parametrize("late", [1, 20, 3000])
@pytest.mark.parametrize("reward", [0, 1, 0.1])
@pytest.mark.parametrize("seed", range(4))
def test_equal_rewards_after_others_leave_the_noise_in_doubt(late, reward, seed):
    """As when nobody has clicked since the last merge."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(late, 4))
    agent, worker = fb.LinearTS(4, prior_variance=2), fb.LinearTS(4, prior_variance=2)
    worker.update_many(rng.normal(size=(1000, 4)), rng.random(1000) < 0.1)
    before = copy.copy(worker)
    for x in X:
        worker.update(x, reward)
    agent.merge(worker, since=before)

    y = np.full(late, float(reward))
    weights, _, rank, _ = np.linalg.lstsq(X, y)
    guess = reward**2 / late or 1
    noise = (np.square(y - X @ weights).sum() + 2 * guess) / (late - rank + 2)
    assert agent.sigma == pytest.approx(noise**0.5, rel=1e-8)


@pytest.mark.parametrize("offset", [0, 1e3, 1e6])
def test_a_small_spread_after_many_rewards_is_kept(offset):
    rng = np.random.default_rng(0)
    y = offset + np.r_[rng.normal(size=100_000), 0.1 * rng.normal(size=5)]
    agent, worker = fb.LinearTS(1, prior_variance=1e14), fb.LinearTS(1, prior_variance=1e14)
    worker.update_many(np.ones((100_000, 1)), y[:-5])
    before = copy.copy(worker)
    worker.update_many(np.ones((5, 1)), y[-5:])
    agent.merge(worker, since=before)
    assert agent.sigma == pytest.approx((7 / 6 * y[-5:].var()) ** 0.5, rel=0.01)


@pytest.mark.parametrize("options", [{}, GIVEN])
def test_particles_track_the_merged_posterior(options):
    agent = gathered(
        partial(fb.EnsemblePlusPlus, 4, 2000, **options, seed=0), *regression(400, 4), 50, 300
    )
    assert_allclose(agent.tracking(), 1, atol=0.15)


def test_arms_match_by_label_and_columns_by_name():
    (X, y), arms = regression(300, 3), np.array(list("abc") * 100)
    frame, inner = pd.DataFrame(X, columns=list("uvw")), fb.LinearTS(3, **GIVEN)
    inner.update_many(X[:5], y[:5])  # every arm's start, which must count once
    agent, fresh = fb.PerArm(inner, list("ab")), fb.PerArm(fb.LinearTS(3, 9), list("cba"))
    early = np.flatnonzero(arms[:90] != "c")
    agent.update_many(arms[early], frame.iloc[early], y[early])
    start, worker = copy.copy(agent), copy.copy(agent)
    worker.add_arm("c")
    worker.update_many(arms[90:200], frame[90:200], y[90:200])
    fresh.update_many(arms[200:], frame[200:][list("wuv")], y[200:])
    refused(agent, partial(agent.merge, worker, start), ValueError, "'c'")
    agent.add_arm("c")
    agent.merge(worker, since=start)
    agent.merge(fresh)
    for i, arm in enumerate("abc"):
        rows = np.r_[:5, [row for row in [*early, *range(90, 300)] if arms[row] == arm]]
        assert_allclose(agent.mean[i], posterior(X[rows], y[rows], 0.5, 2 * np.eye(3))[0])
        assert (agent.counts[i], agent.means[i]) == (len(rows), pytest.approx(y[rows].mean()))


def test_an_arm_without_rows_takes_its_scale_from_a_merge():
    (X, y), chances = regression(200, 3), []
    for scale in (1, 1e6):
        agent, worker = fb.PerArm(fb.LinearTS(3), 3), fb.PerArm(fb.LinearTS(3), 2)
        worker.update_many(np.arange(200) % 2, X, scale * y)
        agent.merge(worker)
        assert_array_equal(agent.counts, [100, 100, 0])
        chances.append(agent.probabilities(X[0]))
    assert_allclose(*chances, atol=1e-6)
    assert 0.05 < chances[0][2] < 0.95


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (partial(fb.LogisticTS, 2), "LogisticTS weighs"),
        (partial(fb.EnsemblePlusPlus, 2, gain="particles"), "no record"),
        (partial(fb.LinearTS, 2, discount=0.9), "forgets"),
    ],
)
@pytest.mark.parametrize("wrap", [lambda agent: agent, lambda agent: fb.PerArm(agent, 2)])
def test_what_does_not_add_up_is_refused(make, reason, wrap):
    odd, plain = wrap(make()), wrap(fb.LinearTS(2, **GIVEN))
    refused(odd, partial(odd.merge, plain), ValueError, reason)
    refused(plain, partial(plain.merge, odd), ValueError, reason)


def test_bad_merges_change_nothing():
    (X, y), (agent, other, stranger) = regression(60, 2), (fb.LinearTS(2) for _ in range(3))
    agent.update_many(pd.DataFrame(X, columns=["a", "b"]), y)
    other.update_many(X[:21], y[:21])
    stranger.update_many(pd.DataFrame(X[40:], columns=["a", "c"]), y[40:])
    for arguments, match in [
        ([agent], "itself"),
        ([fb.LinearTS(3)], "dim"),
        ([fb.LinearTS(2, **GIVEN)], "units"),
        ([fb.UCB(2)], "linear agent"),
        ([stranger], "names"),
        ([other, stranger], "earlier"),
        ([other, agent], "earlier"),
        ([other, fb.LinearTS(2, 1)], "settings"),
    ]:
        refused(agent, partial(agent.merge, *arguments), (ValueError, TypeError), match)
