"""The adapters inside River's own evaluation functions."""

import numpy as np
import pytest

import fastbandit as fb

bandit = pytest.importorskip("river.bandit")
gymnasium = pytest.importorskip("gymnasium")

from fastbandit.integrations.gymnasium import ToGymnasium  # noqa: E402
from fastbandit.integrations.river import ContextualPolicy, Policy  # noqa: E402


def totals(policies, env, episodes):
    """Each episode's total reward, by policy."""
    found = np.zeros((len(policies), episodes))
    for step in bandit.evaluate(policies, env, n_episodes=episodes, seed=0):
        found[step["policy_idx"], step["episode"]] = step["reward_stat"]
    return found


def test_it_plays_rivers_testbed():
    env = gymnasium.make("river_bandits/KArmedTestbed-v0", max_episode_steps=300)
    policies = [Policy(fb.ThompsonSampling(10, fb.Gaussian(1)), 0), bandit.RandomPolicy(seed=0)]
    ours, blind = totals(policies, env, 5)
    assert np.all(ours > blind + 50)
    assert not policies[0].learner.counts.any()  # River trains clones


@pytest.mark.parametrize(("seed", "differ"), [(None, True), (1, False)])
def test_clones_share_their_decisions_only_if_seeded(seed, differ):
    env = ToGymnasium(fb.BernoulliBandit([0, 1]), horizon=100)
    assert (np.ptp(totals([Policy(fb.Uniform(2, seed=0), seed)], env, 20)) > 0) == differ


def test_offline_evaluation_with_changing_arms():
    rng = np.random.default_rng(0)
    offers = [["a", "b"], ["b", "c"]] * 1500
    history = [(offer, None, arm, arm == "b") for offer in offers for arm in [rng.choice(offer)]]
    policy = Policy(fb.ThompsonSampling(["a", "b", "c"]), seed=0)
    reward, used = bandit.evaluate_offline(policy, history)
    assert used == policy.learner.counts.sum()
    assert reward.get() / used > 0.98
    assert policy.ranking[0] == "b"
    assert "Share" in repr(policy)


def test_offline_evaluation_with_contexts():
    rng = np.random.default_rng(0)
    rows = zip(rng.choice(["day", "night"], 3000), rng.integers(2, size=3000), strict=True)
    history = [([0, 1], {time: 1}, arm, arm == (time == "day")) for time, arm in rows]
    policy = ContextualPolicy(fb.PerArm(fb.LinearTS(2), 2), ["day", "night"], seed=0).clone()
    reward, used = bandit.evaluate_offline(policy, history)
    assert reward.get() / used > 0.95
    with pytest.raises(ValueError, match="dusk"):
        policy.pull([0, 1], {"dusk": 1})
