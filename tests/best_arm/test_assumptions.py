"""Rewards that a stopping rule's proof does not cover."""

import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fastbandit as fb
from tests.best_arm.support import UNIT, coins, fed, spaced
from tests.stats import LEVEL


@given(st.lists(st.integers(0, 11), min_size=4, max_size=60), st.integers(0, 40), st.randoms())
@pytest.mark.filterwarnings("ignore:No verdict")
def test_a_repeated_value_is_seen_in_any_order(values, repeats, random):
    values += [5] * repeats
    random.shuffle(values)
    agent = fed(fb.T3C(2, fb.Gaussian()), [values, spaced(1000, 100)])
    share = np.bincount(values).max() / len(values)
    if not 3 / 8 < share <= 1 / 2:
        assert (agent._violation() is not None) == (share > 1 / 2)
    assert not (agent.done and share > 1 / 2)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(-5, 9)), min_size=6, max_size=96))
@pytest.mark.filterwarnings("ignore:No verdict")
def test_a_short_batch_keeps_the_summary_of_misra_and_gries(rows):
    agent = fb.T3C(3, fb.Gaussian())
    agent.update_many(*zip(*rows, strict=True))
    for arm in range(3):
        held = Counter()
        for value in sorted(value for owner, value in rows if owner == arm):
            held += Counter([value])
            held -= Counter(list(held) if len(held) > 7 else [])
        values, tallies = (
            agent._arrays[f"test.check.{name}"][arm] for name in ("values", "tallies")
        )
        assert dict(zip(values[tallies > 0], tallies[tallies > 0], strict=True)) == held


@pytest.mark.parametrize("kinds", [3, 9, 40, 10**9])
@pytest.mark.filterwarnings("ignore:No verdict")
def test_tallies_bound_every_count_through_batches_of_any_length_and_pickling(kinds):
    rng, agent = np.random.default_rng(kinds), fb.T3C(3, fb.Gaussian())
    seen = [Counter(), Counter(), Counter()]
    for size in [5, 100, 30, 400, 1, 7, 5000, 97, 200, 150_000]:
        arms = rng.choice(3, size, p=[0.8, 0.17, 0.03])
        rewards = rng.integers(kinds, size=size) * rng.choice([-0.1, 0.1], size)
        rewards[rng.random(size) < np.array([0.3 * (size > 5000), 0, 0.6])[arms]] *= 0  # both zeros
        agent.update_many(arms, rewards)
        agent = pickle.loads(pickle.dumps(agent))
        for arm, counts in enumerate(seen):
            counts.update(rewards[arms == arm].tolist())
            values, tallies, dropped = (
                agent._arrays[f"test.check.{name}"][arm]
                for name in ("values", "tallies", "dropped")
            )
            held = dict(zip(values[tallies > 0], tallies[tallies > 0], strict=True))
            assert len(held) == np.count_nonzero(tallies)
            assert all(0 <= n - held.get(value, 0) <= dropped for value, n in counts.items())
            assert 8 * dropped + tallies.sum() <= counts.total()


def test_an_arm_with_equal_rewards_is_not_written_off():
    agent = fed(fb.T3C(3, fb.Gaussian()), [spaced(5, 50), spaced(4.9, 50), [0.0] * 4])
    assert agent.probabilities().tolist() == [0, 0, 1]


def test_the_theorem_gives_no_verdict_on_fractions():
    with pytest.warns(UserWarning, match="0 or 1"):
        agent = fed(fb.T3C(2, stopping="theorem"), [[0.9] * 500, [0.1] * 500])
    assert not agent.done


@pytest.mark.parametrize("totals", [False, True])
def test_overdispersed_counts_get_no_verdict(totals):
    rng = np.random.default_rng(0)
    for _ in range(20):
        agent, counts = fb.T3C(2, fb.Poisson()), rng.negative_binomial(0.5, 0.1, (2, 200))
        with pytest.warns(UserWarning, match="Bounded"):
            if totals:
                agent.update_totals([0, 1], [200, 200], counts.sum(1), counts.var(1, ddof=1))
            else:
                fed(agent, counts)
        assert not agent.done and "Bounded" in repr(agent.summary())


@pytest.mark.parametrize("mean", [1e-3, 0.1, 5, 1e9])
def test_poisson_counts_raise_no_violation(mean):
    rng, agent = np.random.default_rng(0), fb.RoundRobin(500, fb.Poisson())
    for size in (2, 1, 2, 5, 10, 30, 100, 1000):
        assert fed(agent, rng.poisson(mean, (500, size)))._violation() is None


def test_poisson_totals_need_no_variances():
    agent = fb.T3C(2, fb.Poisson())
    agent.update_totals([0, 1], [100, 100], [200, 400])
    assert agent.done and agent.recommend() == 1


def test_bounded_totals_without_variances_claim_no_more_than_coins():
    model = fb.Bounded(0, 1)
    totals, worst = fb.T3C(2, model), fed(fb.T3C(2, model), [coins(300, 1000), coins(350, 1000)])
    totals.update_totals([0, 1], [1000, 1000], [300, 350])
    assert totals._progress() == pytest.approx(worst._progress())


@pytest.mark.filterwarnings("ignore:No verdict")
@pytest.mark.parametrize("stopping", ["mixture", "theorem"])
@pytest.mark.parametrize("sigma", [0.01, 0.1, 0.3, 0.5, 0.7])
def test_too_small_a_sigma_still_keeps_delta(sigma, stopping):
    agent = fb.T3C(2, fb.Gaussian(sigma), stopping=stopping)
    result = fb.identify(agent, fb.GaussianBandit([0, 0.01]), 400, seed=0, max_steps=400)
    assert np.sum(result.stopped & ~result.correct) <= stats.binom.isf(LEVEL, 400, 0.05)


@pytest.mark.parametrize("noisy", [0, 1, 2])
def test_noise_beyond_sigma_is_named_whichever_arm_has_it(noisy):
    streams = [
        spaced(-3 * arm, 30, 3) if arm == noisy else spaced(-3 * arm, 900) for arm in range(3)
    ]
    with pytest.warns(UserWarning, match="more than sigma allows"):
        agent = fed(fb.T3C(3, UNIT), streams)
    assert not agent.done and "more than sigma allows" in repr(agent.summary())


def test_a_verdict_waits_until_sigma_can_be_checked():
    agent = fed(fb.T3C(2, UNIT), [[50], [0]])
    assert not agent.done and "within sigma" in repr(agent.summary())
    assert fed(agent, [spaced(50, 4), spaced(0, 4)]).done


def test_noise_that_fits_raises_no_violation():
    rng, agent = np.random.default_rng(0), fb.RoundRobin(2000, UNIT)
    for size in (2, 1, 2, 5, 10, 30):
        assert fed(agent, rng.normal(size=(2000, size)))._violation() is None
