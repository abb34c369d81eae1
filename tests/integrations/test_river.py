"""The adapters inside River's own evaluation functions."""

import numpy as np
import pytest

import fastbandit as fb

bandit = pytest.importorskip("river.bandit")
gymnasium = pytest.importorskip("gymnasium")

from river import dummy, linear_model, metrics, model_selection, optim, stats  # noqa: E402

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


@pytest.mark.parametrize(
    ("seed", "inner", "differ"), [(None, None, True), (1, None, False), (None, 0, False)]
)
def test_clones_share_their_decisions_only_if_seeded(seed, inner, differ):
    env = ToGymnasium(fb.BernoulliBandit([0, 1]), horizon=100)
    assert (np.ptp(totals([Policy(fb.Uniform(2, seed=inner), seed)], env, 20)) > 0) == differ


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


def test_only_an_offered_arm_is_pulled_after_the_arms_change():
    plain = Policy(fb.ThompsonSampling(["a", "b"]), seed=0)
    contextual = ContextualPolicy(fb.PerArm(fb.LinearTS(1), ["a", "b"]), ["x"], seed=0)
    for policy, context in [(plain, ()), (contextual, ({"x": 1},))]:
        policy.learner.add_arm("c")
        assert {policy.pull(["a", "b"], *context) for _ in range(100)} <= {"a", "b"}
        assert "c" in {policy.pull(["a", "b", "c"], *context) for _ in range(100)}
        policy.learner.remove_arm("b")
        with pytest.raises(ValueError, match="'b'"):
            policy.pull(["a", "b"], *context)


@pytest.mark.parametrize(
    ("metric", "model"),
    [
        (metrics.Accuracy(), fb.Bernoulli()),
        (metrics.F1(), fb.Bernoulli()),
        (metrics.MCC(), fb.Bounded(-1, 1)),
        (metrics.LogLoss(), fb.Gaussian()),
    ],
    ids=lambda item: type(item).__name__,
)
def test_it_selects_a_classifier(metric, model):
    models = [linear_model.LogisticRegression(optim.SGD(rate)) for rate in (0, 0.5, 0)]
    policy = Policy(fb.ThompsonSampling(3, model), seed=0)
    selector = model_selection.BanditClassifier(models, metric, policy)
    for x in np.random.default_rng(0).normal(size=600).tolist():
        selector.learn_one({"x": x}, x > 0)
    assert selector.best_model is selector.models[1]
    assert selector.policy.learner.counts.argmax() == 1


def test_it_selects_a_regressor():
    models = [dummy.StatisticRegressor(stats.Mean()), linear_model.LinearRegression(optim.SGD(0.1))]
    with pytest.raises(ValueError, match=r"MAE is a loss.*Gaussian"):
        model_selection.BanditRegressor(models, metrics.MAE(), Policy(fb.ThompsonSampling(2)))
    policy = Policy(fb.ThompsonSampling(2, fb.Gaussian()), seed=0)
    selector = model_selection.BanditRegressor(models, metrics.MAE(), policy)
    for x in np.random.default_rng(0).normal(size=600).tolist():
        selector.learn_one({"x": x}, 3 * x)
    assert selector.best_model is selector.models[1]
    assert selector.policy.learner.counts.argmax() == 1


def test_the_mean_reward_follows_a_metric_that_is_not_a_mean():
    rng = np.random.default_rng(0)
    targets = rng.random(2000) < 0.2
    predictions = targets ^ (rng.random(2000) < 0.1)
    policy = Policy(fb.ThompsonSampling(2), reward_obj=metrics.F1())
    for pair in zip(targets.tolist(), predictions.tolist(), strict=True):
        policy.update(0, *pair)
    f1 = 2 * (targets & predictions).sum() / (targets.sum() + predictions.sum())
    assert policy.learner.means[0] == pytest.approx(f1, abs=0.01)
    with pytest.raises(ValueError, match="not one of the agent's arms"):
        policy.update(2, True, True)
    assert policy.ranking == [0]
