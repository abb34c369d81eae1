"""The stopping rules: their statistics against plain formulas, and their error rates."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

import fastbandit as fb
from fastbandit_core.stopping.rule import calibration
from tests.best_arm.support import (
    MODELS,
    RULES,
    UNIT,
    Revenue,
    assert_keeps_delta,
    coins,
    draws,
    fed,
    spaced,
)


def log_wealths(name, rewards, x, side):
    """Of each bet (columns) at each x (rows), straight from docs/stopping.md."""
    n, x = len(rewards), x[:, None]
    if name == "student":
        c = 4.0 ** np.arange(12)
        total, squares = rewards.sum() - n * x, n * (rewards.var() + (rewards.mean() - x) ** 2)
        total = np.maximum(side * total, 0)
        return np.log(c / (n + c)) / 2 - n / 2 * np.log(1 - total**2 / ((n + c) * squares))
    count = 32 if name == "poisson" else 16
    bets = np.r_[2.0 ** -np.arange(count - 1), 0] * (1 if name in ("gaussian", "poisson") else 4)
    if name == "two-point":
        rewards, x = (rewards, x) if side > 0 else (1 - rewards, 1 - x)
        value, bets = np.mean(rewards**2) / rewards.mean(), np.minimum(bets, 0.9 / (x + 1e-12))
        part = rewards.mean() / value
        return n * (part * np.log1p(bets * (value - x)) + (1 - part) * np.log1p(-bets * x))
    if name == "bounded":  # the true wealth, which the two-point bound may only understate
        bets = np.minimum(bets, 0.9 / np.maximum(x if side > 0 else 1 - x, 1e-12))
        return sum(np.log1p(side * bets * (reward - x)) for reward in rewards)
    bets = side * bets
    if name == "gaussian":
        return bets * rewards.sum() - n * (bets * x + bets**2 / 2)
    growth = x * np.expm1(bets)
    return bets * rewards.sum() - n * (growth if name == "poisson" else np.log1p(growth))


def least_log_wealth(name, leader, rival, sign, epsilon, n_arms=2):
    if name in ("bounded", "two-point"):
        leader, rival, epsilon = (leader + 1) / 4, (rival + 1) / 4, epsilon / 4
    ends = {"gaussian": (-3, 4), "student": (-3, 4), "poisson": (0, 3)}.get(name, (0, 1))
    x = np.linspace(
        ends[0] - min(epsilon, 0), ends[1] - max(epsilon, 0), 400 if name == "bounded" else 2000
    )
    own = log_wealths(name, leader, x + (sign < 0) * epsilon, sign)
    other = log_wealths(name, rival, x + (sign > 0) * epsilon, -sign)
    k = np.arange(own.shape[1])
    w = 1 / ((k + 3) * (k + 4) if name == "student" else (k + 6) * (k + 7))
    lag = np.log2(n_arms - 1) / 3
    w, near = w / w.sum(), np.exp(-(((k - k[:, None] - lag) / (0.4 + lag / 2)) ** 2) / 2)
    coupling = {"gaussian": 0.8, "student": 0}.get(name, 0.4)
    joint = w[:, None] * (coupling * near / near.sum(1, keepdims=True) + (1 - coupling) * w)
    tops = own.max(1, keepdims=True), other.max(1, keepdims=True)
    mixed = np.sum(np.exp(other - tops[1]) @ joint * np.exp(own - tops[0]), axis=1)
    return np.min(np.log(mixed) + tops[0][:, 0] + tops[1][:, 0])


@pytest.mark.parametrize("name", MODELS)
@given(
    seed=st.integers(0, 10**6),
    sizes=st.tuples(*[st.sampled_from([6, 40, 150])] * 2),
    sign=st.sampled_from([1, -1]),
    epsilon=st.sampled_from([0, 0.15]),
)
def test_the_mixture_rule_matches_its_formula(name, seed, sizes, sign, epsilon):
    rng = np.random.default_rng(seed)
    streams = [draws(name, rng, mean, n) for mean, n in zip((0.85, 0.1), sizes, strict=True)]
    direction = "maximize" if sign > 0 else "minimize"
    agent = fed(fb.T3C(2, MODELS[name], 0.05, epsilon, direction=direction), streams)
    leader = agent.recommend()
    pair = streams[leader], streams[1 - leader], sign, epsilon
    expected = max(least_log_wealth(name, *pair), 0)
    _, _, statistic, threshold, _ = agent._progress()
    if name == "student":
        assert (1 + threshold) / np.exp(threshold) == pytest.approx(0.05)
    else:
        assert threshold == pytest.approx(np.log(20))
    if name == "bounded":
        wealth, expected = expected, max(least_log_wealth("two-point", *pair), 0)
        assert expected <= wealth + 1e-9
    assert statistic == pytest.approx(expected, abs=0.1)
    is_checked = name != "student" or not (agent._violation() or min(sizes) < 20)
    assert agent.done or expected < threshold + 0.05 or not is_checked
    assert not agent.done or expected >= threshold


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_verdict_comes_only_once_every_rival_is_beaten(name, sign):
    rng, direction = np.random.default_rng(0), "maximize" if sign > 0 else "minimize"
    for seed in range(3):
        agent = fb.T3C(5, MODELS[name], 0.05, 0.05, direction=direction, seed=seed)
        streams = [draws(name, rng, mean, 5000) for mean in (0.9, 0.6, 0.5, 0.4, 0.1)]
        while not agent.done:
            arm = agent.select()
            agent.update(arm, streams[arm][agent.counts[arm]])
        seen = [stream[:n] for stream, n in zip(streams, agent.counts, strict=True)]
        leader = seen.pop(agent.recommend())
        least = min(least_log_wealth(name, leader, rival, sign, 0.05, 5) for rival in seen)
        assert least - (np.log1p(least) if name == "student" else 0) >= np.log(4 / 0.05)


@pytest.mark.parametrize(("n_arms", "expected"), [(5, 9.288), (4, 8.982)])
def test_the_theorems_constant(n_arms, expected):
    assert 2 * calibration(np.log((n_arms - 1) / 0.01) / 2) == pytest.approx(expected, abs=6e-4)


@pytest.mark.parametrize("stopping", ["heuristic", "theorem", "bayes"])
@pytest.mark.parametrize("excess", [-1e-3, 1e-3])
def test_gaussian_thresholds_are_sharp(stopping, excess):
    level = 4 * np.log(4 + np.log(400)) + 2 * calibration(np.log(1 / 0.01) / 2)
    z = {
        "heuristic": np.sqrt(2 * np.log((1 + np.log(400)) / 0.01)),
        "theorem": np.sqrt(2 * level),
        "bayes": stats.norm.isf(np.exp(-((level**0.5 + 0.5**0.5) ** 2)) / np.sqrt(2 * np.pi)),
    }[stopping]
    streams = [spaced((z + excess) * np.sqrt(1 / 100 + 1 / 300), 100), spaced(0, 300)]
    assert fed(fb.T3C(2, UNIT, 0.01, stopping=stopping), streams).done == (excess > 0)


def test_the_chernoff_statistic_of_coins():
    agent = fed(fb.T3C(3, stopping="theorem"), [coins(0, 30), coins(12, 12), coins(5, 9)])
    table = stats.chi2_contingency([[12, 0], [5, 4]], correction=False, lambda_="log-likelihood")
    rival, cost, _, threshold, _ = agent._progress()
    assert (rival, cost) == (2, pytest.approx(table.statistic / 2))
    assert threshold == pytest.approx(np.log(2 * 51 * 2 / 0.05))


HARD = {
    "gaussian tie": (UNIT, fb.GaussianBandit([0, 1e-9]), 3000),
    "coin tie": (fb.Bernoulli(), fb.BernoulliBandit([0.5, 0.5 + 1e-9]), 3000),
    "tiny rates": (fb.Bernoulli(), fb.BernoulliBandit([0.001, 0.0011, 0.001]), 10_000),
    "offset": (UNIT, fb.GaussianBandit([1e9, 1e9 + 1e-3]), 3000),
    "student offset": (fb.Gaussian(), fb.GaussianBandit([1e9, 1e9 + 1e-3]), 2000),
    "unequal": (fb.Gaussian(), fb.GaussianBandit([0, 1e-6], [1e-3, 1]), 2000),
    "unequal reversed": (fb.Gaussian(), fb.GaussianBandit([0, 1e-6], [1, 1e-3]), 2000),
    "bounded tie": (fb.Bounded(0, 1), fb.BernoulliBandit([0.1, 0.1 + 1e-9]), 2000),
    "poisson": (fb.Poisson(), fb.BernoulliBandit([0.05, 0.05 + 1e-9]), 2000),
    "ten": (UNIT, fb.GaussianBandit([1e-9, *[0] * 9]), 3000),
}


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize(("direction", "batch"), [("maximize", 1), ("minimize", 25)])
def test_near_ties_keep_delta(name, direction, batch):
    model, env, steps = HARD[name]
    agent = fb.T3C(len(env.means), model, 0.1, direction=direction)
    result = fb.identify(agent, env, 400, seed=0, max_steps=steps, batch=batch)
    assert_keeps_delta(np.sum(result.stopped & ~result.correct), 400, 0.1)
    assert "did not stop" in repr(result)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("model", [UNIT, fb.Gaussian()], ids=repr)
def test_epsilon_ends_a_tie_and_keeps_delta(rule, model):
    env = fb.GaussianBandit([0, 0, -0.301, -1.5])
    result = fb.identify(rule(4, model, 0.1, 0.3), env, 100, seed=0, max_steps=20_000)
    assert result.stopped.all()
    assert_keeps_delta(np.sum(~result.correct), 100, 0.1)


@pytest.mark.parametrize("rule", [fb.T3C, fb.TTTS])
def test_a_thousand_arms(rule):
    env = fb.GaussianBandit(np.r_[np.linspace(-3, 0, 999), 1])
    result = fb.identify(rule(1000, UNIT), env, 5, seed=0, max_steps=40_000)
    assert result.stopped.all() and result.correct.all()


@pytest.mark.parametrize(
    ("model", "env", "usual"),
    [
        (UNIT, fb.GaussianBandit([1, 0.98, -4]), 5e5),
        (fb.Bernoulli(), fb.BernoulliBandit([0.5, 0.497, 0.05]), 2.4e6),
    ],
)
def test_very_unequal_counts_still_stop(model, env, usual):
    result = fb.identify(fb.T3C(3, model), env, 3, seed=0)
    assert result.stopped.all() and result.correct.all()
    assert result.samples.mean() < 2 * usual


@pytest.mark.parametrize("mean", [0.05, 30, 1e9])
@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_poisson_counts_of_any_size(mean, direction):
    rng, means = np.random.default_rng(0), mean + np.sqrt(mean) * np.array([0, 0.3, 0.6])
    agent = fb.T3C(3, fb.Poisson(), direction=direction, seed=0)
    while not agent.done and agent.counts.sum() < 20_000:
        arms = agent.select_many(20)
        agent.update_many(arms, rng.poisson(means[arms]))
    assert agent.done and agent.recommend() == (2 if direction == "maximize" else 0)


@pytest.mark.parametrize("stopping", ["mixture", "theorem", "heuristic"])
def test_a_sorted_batch_gives_no_false_verdict(stopping):
    streams = [coins(100, 1000), coins(120, 1000)]
    order = np.random.default_rng(0).permutation(2000)
    agent, shuffled = fed(fb.T3C(2, stopping=stopping), streams), fb.T3C(2, stopping=stopping)
    shuffled.update_many(order // 1000, np.concatenate(streams)[order])
    assert not agent.done and agent.recommend() == 1
    assert repr(agent.summary()) == repr(shuffled.summary())


def test_a_user_who_chases_a_false_win_gets_it_at_most_delta_often():
    rng, wrong = np.random.default_rng(0), 0
    for _ in range(300):
        agent = fb.T3C(2, UNIT, 0.2)
        for reward in rng.normal(size=300):  # freeze whichever arm has been lucky for arm 0
            first, second = agent.means
            agent.update(int(first > -second), reward)
        wrong += agent.done and agent.recommend() == 0
    assert_keeps_delta(wrong, 300, 0.2)


def test_the_answer_stands():
    agent = fed(fb.T3C(2), [coins(90, 100), coins(10, 100)])
    fed(agent, [coins(0, 5000), coins(5000, 5000)])
    assert agent.done is True and agent.recommend() == 0


# The better arm owes its mean to rare, large orders, so for a long time it looks the worse.
REVENUE = Revenue(buyers=[0.05, 0.02], spreads=[0.3, 1.2], means=[1, 1.05])


def test_revenue_under_gaussian_gets_no_verdict_and_one_warning():
    rng = np.random.default_rng(0)
    for _ in range(20):
        with pytest.warns(UserWarning, match="Bounded") as caught:
            agent = REVENUE.play(fb.T3C(2, fb.Gaussian(), seed=rng), rng, 20, 100)
        assert len(caught) == 1 and not agent.done
    assert "Bounded" in repr(agent.summary())


def test_revenue_under_bounded_keeps_delta():
    rng, model = np.random.default_rng(0), fb.Bounded(0, 3000, clip=True)
    agents = [REVENUE.play(fb.T3C(2, model, 0.1, seed=rng), rng, 2000, 40) for _ in range(60)]
    assert_keeps_delta(sum(agent.done and agent.recommend() == 0 for agent in agents), 60, 0.1)


def test_revenue_under_bounded_gets_its_answer():
    rng, shop = np.random.default_rng(0), Revenue([0.05, 0.02], [0.3, 0.8], [1, 1.3])
    agents = [
        shop.play(fb.T3C(2, fb.Bounded(0, 500, True), seed=rng), rng, 2000, 200) for _ in range(20)
    ]
    assert all(agent.done for agent in agents)
    assert_keeps_delta(sum(agent.recommend() == 0 for agent in agents), 20, 0.05)


def test_bounded_gains_from_a_small_variance():
    env = fb.GaussianBandit([0.5, 0.48], 0.02)
    ours = fb.identify(fb.T3C(2, fb.Bounded(0, 1)), env, 20, seed=0)
    coin = fb.identify(fb.T3C(2, fb.Bernoulli()), env, 20, seed=0)
    assert ours.correct.all() and ours.samples.mean() < coin.samples.mean() / 10


@pytest.mark.parametrize("name", MODELS)
def test_intervals_hold_however_often_one_looks(name):
    rng, misses, truth = np.random.default_rng(0), 0, np.array([0.3, 0.6])
    for _ in range(40):
        agent, missed = fb.RoundRobin(2, MODELS[name], 0.3, stopping=None), False
        for size in (5, 10, 20, 50, 100, 400):
            table = fed(agent, [draws(name, rng, mean, size) for mean in truth]).summary(control=0)
            missed |= not (table["low"] <= truth).all() or not (truth <= table["high"]).all()
            missed |= not table["lift_low"][1] <= 0.3 <= table["lift_high"][1]
        misses += missed
        errors = np.array([draws(name, rng, mean, 2000).std() for mean in truth]) / np.sqrt(585)
        widths = (table["high"] - table["low"]) / errors / 2
        assert (widths > 2).all() and (widths < 5).all()
        assert 2 < (table["lift_high"] - table["lift_low"])[1] / np.hypot(*errors) / 2 < 5.5
    assert_keeps_delta(misses, 40, 0.3)


def test_an_interval_ends_where_the_wealth_reaches_its_level():
    rewards, k = coins(30, 200), np.arange(16)
    table = fed(fb.T3C(2), [rewards, rewards]).summary()
    weights = 1 / ((k + 6) * (k + 7))
    for column, side in (("low", 1), ("high", -1)):
        logs = log_wealths("bernoulli", rewards, table[column][:1], side)
        assert 0 <= special.logsumexp(logs, b=weights / weights.sum()) - np.log(4 / 0.05) < 0.05


@pytest.mark.parametrize("name", ["bernoulli", "gaussian", "student", "bounded"])
def test_every_lift_ends_where_its_pair_is_just_ruled_out(name):
    """Some of the arms have equal counts or equal rewards, and so share their searches."""
    rng, n_arms = np.random.default_rng(0), 5
    streams = [draws(name, rng, *case) for case in [(0.1, 150), (0.9, 90), (0.8, 90), (0.9, 150)]]
    streams.append(streams[1])
    table = fed(fb.T3C(n_arms, MODELS[name], stopping=None), streams).summary(control=0)
    level = -np.log(0.05 / (2 * (n_arms - 1)))
    if name == "student":
        level = optimize.brentq(lambda u, level=level: u - np.log1p(u) - level, 1, 50)
    name, control = "two-point" if name == "bounded" else name, streams[0]
    for arm, stream in list(enumerate(streams))[1:]:
        # The rule's leader is the side that is to be shown the higher.
        low = least_log_wealth(name, stream, control, 1, -table["lift_low"][arm], n_arms)
        high = least_log_wealth(name, control, stream, 1, table["lift_high"][arm], n_arms)
        assert level - 1e-9 <= min(low, high) and max(low, high) < level + 0.25
