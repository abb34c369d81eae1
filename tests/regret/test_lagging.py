"""Under a discount Thompson sampling ages only the arms that it reads, and keeps its law."""

import copy
import pickle

import numpy as np
import pytest
from scipy import stats

import fastbandit as fb
from tests.regret.reference import bootstrap_shapes, chances_best
from tests.regret.test_thompson import MODELS, N_ARMS, RANKS, bell, coin, tally, with_threshold
from tests.stats import assert_frequencies
from tests.support import edited, without_caches

DISCOUNT, LAG = 0.999, 99  # all arms are aged after each so many rewards
CASES = {name: case for name, case in MODELS.items() if not name.startswith("student")} | {
    # As the rewards fade, these priors pull the worst arms up.
    "hopeful coins": (fb.Bernoulli(1 + 60 * (1 - RANKS), 20), coin),
    "hopeful bells": (fb.Gaussian(1.5, prior_mean=4 - 4 * RANKS, prior_variance=0.2), bell),
    "hopeful counts": (fb.Poisson(1 + 50 * (1 - RANKS), 15), tally),
    "hopeful revenue": (
        fb.Bounded(0, 10, alpha=0.1 + 3 * (1 - RANKS)),
        lambda rng, rank, n: rng.uniform(0, 1 + 4 * rank, n),
    ),
}


def laws(model, arms, rewards):
    """Each arm's posterior, on the scale of its draws."""
    weights = DISCOUNT ** np.arange(len(arms))[::-1]
    n, total = np.bincount(arms, weights), np.bincount(arms, weights * rewards)
    if isinstance(model, fb.Poisson):
        law = stats.gamma
        parameters = model.shape + total, 0 * n, 1 / (model.rate + n)
    elif isinstance(model, fb.Gaussian):
        law, prior = stats.norm, model.sigma**2 / np.array(model.prior_variance or np.inf)
        centres = (prior * np.array(model.prior_mean) + total) / (prior + n)
        parameters = centres, model.sigma / np.sqrt(prior + n)
    elif isinstance(model, fb.Bounded):
        shares = (rewards - model.low) / (model.high - model.low)
        alphas = np.broadcast_to(model.alpha, N_ARMS)
        return [
            stats.beta(*bootstrap_shapes(shares[arms == i], weights[arms == i], alpha, model.beta))
            for i, alpha in enumerate(alphas)
        ]
    else:
        law, parameters = stats.beta, (model.alpha + total, model.beta + n - total)
    return [law(*each) for each in zip(*parameters, strict=True)]


def at_its_stalest(name, quantile):
    """An agent that placed its threshold a whole lag ago, and the arms' posteriors by SciPy."""
    (model, draw), rng = CASES[name], np.random.default_rng(0)
    arms = np.r_[rng.integers(N_ARMS, size=20 * LAG), np.zeros(LAG - 1, int)]
    rewards = np.array([draw(rng, RANKS[arm], 1)[0] for arm in arms], float)
    posteriors = laws(model, arms, rewards)
    level = np.quantile(np.max([law.rvs(5000, rng) for law in posteriors], axis=0), quantile)
    agent = fb.ThompsonSampling(N_ARMS, model, discount=DISCOUNT, seed=0)
    agent.update_many(arms[: 20 * LAG], rewards[: 20 * LAG])
    agent = with_threshold(agent, level)
    for reward in rewards[20 * LAG :]:
        agent.update(0, reward)
    assert np.ptp(agent._arrays["drift.aged_at"]) == LAG - 1
    return agent, posteriors


def assert_winners(winners, posteriors):
    assert_frequencies(np.bincount(winners, minlength=N_ARMS), chances_best(posteriors))


@pytest.mark.parametrize("quantile", [0.02, 0.5])
@pytest.mark.parametrize("name", CASES)
def test_winners_match_scipy(name, quantile):
    agent, posteriors = at_its_stalest(name, quantile)
    assert_winners(agent.select_many(400_000), posteriors)


@pytest.mark.parametrize("quantile", [0.02, 0.5, 0.99])
@pytest.mark.parametrize("name", CASES)
def test_no_cold_arm_has_outgrown_its_rate(name, quantile):
    agent, posteriors = at_its_stalest(name, quantile)
    held = agent._arrays
    cold = held["rule.sampler.hot.order"][held["rule.sampler.hot.size"] :]
    tails = np.array([posteriors[arm].sf(held["rule.sampler.threshold"]) for arm in cold])
    assert len(cold) and (-np.expm1(-held["rule.sampler.rates.sums"][N_ARMS + cold]) >= tails).all()


@pytest.mark.parametrize("name", ["bernoulli", "gaussian", "poisson"])
def test_every_other_call_sees_the_arms_as_they_are_now(name):
    agent, posteriors = at_its_stalest(name, 0.5)
    expected = chances_best(posteriors)
    np.testing.assert_allclose(copy.copy(agent).probabilities(), expected, atol=1e-7)
    for call in (lambda x: x.select_top(2), lambda x: x.select(range(1, N_ARMS))):
        twin = copy.copy(agent)
        call(twin)
        assert np.ptp(twin._arrays["drift.aged_at"]) == 0
    agent.add_arm("another")
    agent.remove_arm("another")
    np.testing.assert_allclose(agent.probabilities(), expected, atol=1e-7)


def test_a_round_in_which_no_draw_passes_the_threshold_ages_every_arm():
    agent, _ = at_its_stalest("bernoulli", 0.99)
    agent.select_many(3)
    assert np.ptp(agent._arrays["drift.aged_at"]) == 0


@pytest.mark.parametrize("name", CASES)
def test_a_saved_agent_goes_on_alike(name):
    agent, _ = at_its_stalest(name, 0.5)
    twin = pickle.loads(pickle.dumps(agent))
    assert np.array_equal(twin.select_many(500), agent.select_many(500))


def test_saved_rates_that_are_too_low_are_not_believed():
    agent, posteriors = at_its_stalest("bernoulli", 0.5)
    with pytest.raises(ValueError, match="damaged"):
        edited(agent, "rule.sampler.rates.sums", ..., agent._arrays["rule.sampler.rates.sums"] / 2)
    assert_winners(without_caches(agent).select_many(200_000), posteriors)
