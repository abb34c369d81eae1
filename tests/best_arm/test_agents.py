"""What a user of any best-arm agent can rely on."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastbandit as fb
from tests.best_arm.support import MODELS, RULES, UNIT, coins, draws, fed, spaced
from tests.stats import assert_frequencies

SETUPS = [
    pytest.param(rule, name, id=f"{rule.__name__}-{name}")
    for rule in [*RULES, fb.SequentialHalving]
    for name in MODELS
    if rule is not fb.TTEI or name in ("gaussian", "student")
]
every_setup = pytest.mark.parametrize(("rule", "name"), SETUPS)


def make(rule, name, n_arms=4, **options):
    budget = [200 * n_arms] if rule is fb.SequentialHalving else []
    return rule(n_arms, *budget, model=MODELS[name], **options)


def trained(rule, name, **options):
    rng = np.random.default_rng(0)
    sizes = {0.6: 40, 0.5: 25, 0.55: 30, 0.3: 20}
    return fed(make(rule, name, seed=0, **options), [draws(name, rng, *x) for x in sizes.items()])


@every_setup
@pytest.mark.parametrize("available", [None, [3, 1, 2]])
@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_choices_follow_the_stated_probabilities(rule, name, available, direction):
    agent = trained(rule, name, direction=direction)
    chances = agent.probabilities(available)
    assert chances.sum() == pytest.approx(1) and (available is None or chances[0] == 0)
    if rule in (fb.T3C, fb.TTTS, fb.TTEI):
        arms = [agent.select(available) for _ in range(2000)]
    else:  # a choice becomes a pending pull, so each needs its own copy
        arms = []
        for seed in range(60):
            twin = copy.copy(agent)
            twin.reseed(seed)
            arms.append(twin.select(available))
    assert_frequencies(np.bincount(arms, minlength=4), chances)
    arm, chance = agent.decide(available)
    assert chance == pytest.approx(chances[arm])


@every_setup
def test_fresh_or_identical_arms_are_treated_alike(rule, name):
    stream = draws(name, np.random.default_rng(0), 0.5, 40)
    for agent in (make(rule, name, seed=0), fed(make(rule, name, seed=0), [stream] * 4)):
        assert_allclose(agent.probability_best(), 0.25, atol=1e-6)
        assert stats.chisquare(np.bincount(agent.select_many(1000), minlength=4)).pvalue > 1e-4
    named = [fed(make(rule, name, seed=seed), [stream] * 4).recommend() for seed in range(100)]
    assert_frequencies(np.bincount(named, minlength=4), np.ones(4))


@every_setup
def test_reading_moves_nothing(rule, name):
    for agent in (make(rule, name), trained(rule, name)):
        before = pickle.dumps(agent)
        agent.recommend(), agent.probability_best(), agent.probabilities([0, 2])
        assert len(pd.DataFrame(agent.summary(control=1))) == 4
        assert pickle.dumps(agent) == before


@every_setup
def test_one_arm_is_the_answer_at_once(rule, name):
    agent = make(rule, name, 1)
    assert (agent.done, agent.recommend(), agent.decide()) == (True, 0, (0, 1))
    agent.update(0, 1)
    assert agent.probability_best() == [1] and "Done" in repr(agent.summary())


@every_setup
@pytest.mark.parametrize(("direction", "best"), [("maximize", 1), ("minimize", 2)])
@pytest.mark.parametrize("batch", [1, 30])
def test_it_finds_the_best_in_either_direction(rule, name, direction, best, batch):
    means = [0.5, 0.9, 0.1, 0.55]
    env = fb.GaussianBandit(means) if name in ("gaussian", "student") else fb.BernoulliBandit(means)
    agent = make(rule, name, direction=direction)
    result = fb.identify(agent, env, 20, seed=0, max_steps=8000, batch=batch, delay=batch - 1)
    assert result.stopped.all() and np.sum(result.recommended == best) >= 18
    assert_array_equal(result.correct, result.recommended == best)


@every_setup
def test_many_arms(rule, name):
    rng = np.random.default_rng(0)
    agent = fed(make(rule, name, 1200), [draws(name, rng, mean, 5) for mean in rng.random(1200)])
    for arm in agent.select_many(20):
        agent.update(arm, draws(name, rng, 0.5, 1)[0])
    assert agent.counts.sum() == 6020 and agent.means[agent.recommend()] == agent.means.max()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"delta": 0}, "delta"),
        ({"delta": 1}, "delta"),
        ({"epsilon": -0.1}, "epsilon"),
        ({"epsilon": 1}, "epsilon"),
        ({"beta": 1}, "beta"),
        ({"beta": "auto"}, "adaptive"),
        ({"direction": "min"}, "minimize"),
        ({"stopping": "chernoff"}, "mixture"),
        ({"stopping": "bayes"}, "proved only"),
        ({"stopping": "bayes", "model": fb.Gaussian(1, prior_variance=1)}, "flat prior"),
        ({"stopping": "theorem", "model": fb.Gaussian()}, "proved only"),
        ({"stopping": "theorem", "model": fb.Bounded(0, 1)}, "proved only"),
        ({"stopping": "theorem", "model": fb.Poisson()}, "proved only"),
    ],
)
def test_settings_without_a_meaning_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fb.T3C(3, **options)


def test_other_refusals():
    with pytest.raises(ValueError, match="Gaussian"):
        fb.TTEI(3, fb.Bernoulli())
    with pytest.raises(ValueError, match="at least 24"):
        fb.SequentialHalving(8, 23)
    with pytest.raises(ValueError, match="red"):
        fb.T3C(["red", "blue"]).summary(control="Red")
    with pytest.raises(ValueError, match="max_steps"):
        fb.identify(fb.T3C(2, stopping=None), fb.BernoulliBandit([0, 1]))


def test_probability_best_of_two_betas():
    assert_allclose(fed(fb.T3C(2), [[1], [0]]).probability_best(), [5 / 6, 1 / 6])
    assert_allclose(
        fed(fb.T3C(2, direction="minimize"), [[1], [0]]).probability_best(), [1 / 6, 5 / 6]
    )


@pytest.mark.parametrize("epsilon", [0, 0.02])
def test_t3c_breaks_ties_evenly_among_many_arms(epsilon):
    agent = fb.T3C(70, epsilon=epsilon, seed=0)
    fed(agent, [coins(hits, 30) for hits in [26, *[20] * 9, *[22] * 3, *[10] * 57]])
    assert_frequencies(np.bincount(agent.select_many(50_000), minlength=70), agent.probabilities())


def test_ttei_picks_by_expected_improvement():
    means, pulls = np.array([1, 0.8, 0.3, 0.9]), np.array([200, 8, 2, 60])
    agent = fed(fb.TTEI(4, UNIT, beta=0.7), list(map(spaced, means, pulls)))

    def improvement(gain, deviation):
        return gain * stats.norm.cdf(gain / deviation) + deviation * stats.norm.pdf(
            gain / deviation
        )

    leader = np.argmax(improvement(means - 1, pulls**-0.5))
    gains = improvement(means - means[leader], np.sqrt(1 / pulls + 1 / pulls[leader]))
    gains[leader] = -1
    assert_allclose(agent.probabilities()[[leader, np.argmax(gains)]], [0.7, 0.3])


def test_a_batch_of_track_and_stop_has_the_optimal_shares():
    means = [0.6, 0.5, 0.3]
    agent = fed(fb.TrackAndStop(3), [coins(int(100 * mean), 100) for mean in means])
    planned = agent.counts + np.bincount(agent.select_many(9700))
    assert_allclose(planned / 10_000, fb.optimal_allocation(means).weights, atol=1e-3)


def test_round_robin_counts_pending_and_unasked_pulls():
    agent = fb.RoundRobin(3, seed=0)
    agent.update_many([0, 0], [1, 0])
    assert_array_equal(np.bincount(agent.select_many(7)), [1, 3, 3])
    agent.update_many([1, 1, 1], [1, 0, 0])
    assert_allclose(agent.probabilities(), 1 / 3)


@pytest.mark.parametrize("rule", [fb.TrackAndStop, fb.UGapE, fb.RoundRobin])
def test_totals_answer_pending_pulls(rule):
    agents = [rule(2, stopping=None, seed=0) for _ in range(2)]
    for agent in agents:
        for _ in range(500):
            agent.select([0])
    fed(agents[0], [coins(250, 500), coins(240, 500)])
    agents[1].update_totals([0, 1], [500, 500], [250, 240])
    assert_array_equal(*(np.bincount(agent.select_many(400), minlength=2) for agent in agents))


def test_round_robin_counts_totals():
    agent = fb.RoundRobin(3, seed=0)
    agent.update_totals([0], [10], [1])
    assert_array_equal(np.bincount(agent.select_many(20)), [0, 10, 10])


@pytest.mark.parametrize(
    ("n_arms", "budget"), [(2, 2), (5, 15), (8, 96), (13, 1000), (1000, 10**4)]
)
def test_halving_matches_a_plain_loop(n_arms, budget):
    rng, agent = np.random.default_rng(0), fb.SequentialHalving(n_arms, budget)
    table = rng.normal(size=(n_arms, budget))
    seen = np.zeros(n_arms, int)
    while not agent.done:
        arm = agent.select()
        agent.update(arm, table[arm, seen[arm]])
        seen[arm] += 1
    alive, counts = np.arange(n_arms), np.zeros(n_arms, int)
    for rounds in range(int(np.ceil(np.log2(n_arms))), 0, -1):
        counts[alive] += (budget - counts.sum()) // (rounds * len(alive))
        alive = alive[np.argsort(table[alive, : counts[alive[0]]].mean(axis=1))[len(alive) // 2 :]]
    assert_array_equal(agent.counts, counts)
    assert [agent.recommend()] == alive.tolist() and counts.sum() <= budget


@pytest.mark.parametrize("batch", [50, 100, 200, 400])
def test_halving_keeps_its_budget_in_batches(batch):
    env = fb.GaussianBandit([*np.zeros(15), 3])
    result = fb.identify(fb.SequentialHalving(16, 400), env, 5, seed=0, batch=batch)
    assert result.stopped.all() and result.correct.all() and result.samples.max() <= 400


def test_halving_treats_tied_arms_alike():
    result = fb.identify(fb.SequentialHalving(11, 44), fb.BernoulliBandit([1] * 11), 3000, seed=0)
    assert_frequencies(np.bincount(result.recommended), [1] * 11)


@pytest.mark.parametrize("name", MODELS)
def test_the_chances_of_halving_follow_its_rewards(name):
    rng, agent = np.random.default_rng(0), fb.SequentialHalving(3, 10**4, MODELS[name])
    twin = fb.T3C(3, MODELS[name], stopping=None)
    for _ in range(2):
        streams = [draws(name, rng, mean, 30) for mean in (0.4, 0.5, 0.6)]
        assert_allclose(
            fed(agent, streams).probability_best(), fed(twin, streams).probability_best()
        )


def assert_pulls_by_gap_index(agent, merits, reach):
    others, counts = np.where(np.eye(len(merits)), -np.inf, merits + reach), agent.counts
    pick = np.argmin(others.max(axis=1) - merits + reach)
    pair = [pick, others[pick].argmax()]
    assert agent.select() in [arm for arm in pair if counts[arm] == counts[pair].min()]


@pytest.mark.parametrize(("direction", "sign"), [("maximize", 1), ("minimize", -1)])
@pytest.mark.parametrize("n_arms", [2, 3, 200])
def test_ugape_follows_its_gap_index(direction, sign, n_arms):
    rng = np.random.default_rng(n_arms)
    for _ in range(20):
        counts, means = rng.integers(1, 500, n_arms), rng.normal(size=n_arms)
        agent = fb.UGapE(n_arms, fb.Gaussian(3.0), stopping=None, direction=direction)
        agent.update_totals(range(n_arms), counts, counts * means)
        reach = 3 * np.sqrt(2 * np.log((1 + np.log(counts.sum())) / 0.05) / counts)
        assert_pulls_by_gap_index(agent, sign * means, reach)


@pytest.mark.parametrize(("direction", "sign"), [("maximize", 1), ("minimize", -1)])
@pytest.mark.parametrize("low", [-200, 0])
def test_ugape_follows_its_gap_index_in_any_range(direction, sign, low):
    rng, n_arms = np.random.default_rng(0), 6
    for _ in range(100):
        counts, means = rng.integers(20, 500, n_arms), rng.uniform(0.4, 0.6, n_arms)
        agent = fb.UGapE(n_arms, fb.Bounded(low, low + 100), stopping=None, direction=direction)
        variances = 0.2 * 100**2 * counts / (counts - 1)
        agent.update_totals(range(n_arms), counts, counts * (low + 100 * means), variances)
        reach = np.sqrt(2 * 0.2 * np.log((1 + np.log(counts.sum())) / 0.05) / counts)
        assert_pulls_by_gap_index(agent, sign * means, reach)


def test_the_answer_of_halving_stands():
    agent = fed(fb.SequentialHalving(4, 8), [[0] * 8, [], [], []])
    assert agent.done and agent.recommend() == 0
    assert fed(agent, [[0], [1], [2], [3]]).recommend() == 0
