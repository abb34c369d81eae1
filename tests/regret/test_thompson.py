"""Thompson sampling keeps its law, whatever it skips."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import fastbandit as fb
from tests.regret.reference import chances_best, posterior, taught
from tests.stats import assert_frequencies, assert_mean
from tests.support import edited

pytestmark = pytest.mark.kernels

N_ARMS = 24  # enough for every model to screen
RANKS = np.linspace(0, 1, N_ARMS)


def coin(rng, rank, n):
    return rng.random(n) < 0.3 + 0.3 * rank


def bell(rng, rank, n):
    return rng.normal(rank, 2 - rank, n)


def tally(rng, rank, n):
    return rng.poisson(0.3 + rank, n)


MODELS = {
    "bernoulli": (fb.Bernoulli(), coin),
    "clicks": (fb.Bernoulli(0.5, 20), lambda rng, rank, n: rng.random(n) < 0.01 + 0.03 * rank),
    "near one": (fb.Bernoulli(), lambda rng, rank, n: rng.random(n) < 0.9 + 0.09 * rank),
    "priors": (fb.Bernoulli(0.5 + 2 * RANKS[::-1], 0.5 + RANKS), coin),
    "bounded": (fb.Bounded(-5, 20), lambda rng, rank, n: rng.uniform(-5, 5 + 10 * rank, n)),
    "gaussian": (fb.Gaussian(1.5), bell),
    "gaussian priors": (fb.Gaussian(1.5, prior_mean=-RANKS, prior_variance=1 + RANKS), bell),
    "student": (fb.Gaussian(), bell),
    "student priors": (fb.Gaussian(prior_mean=-RANKS, prior_variance=1 + RANKS), bell),
    "poisson": (fb.Poisson(), tally),
    "poisson priors": (fb.Poisson(0.3 + RANKS, 2), tally),
}


@pytest.fixture(scope="module", params=[(m, s) for m in MODELS for s in ("early", "late")], ids=str)
def frozen(request):
    """A model, its data, and each arm's chance of winning by SciPy."""
    name, stage = request.param
    model, rewards = MODELS[name]
    rng = np.random.default_rng(0)
    sizes = 4 + (6 * RANKS if stage == "early" else 20 + 1500 * RANKS**4).astype(int)
    data = [rewards(rng, rank, n).astype(float) for rank, n in zip(RANKS, sizes, strict=True)]
    return model, data, chances_best([posterior(model, x, arm) for arm, x in enumerate(data)])


def test_probabilities_match_scipy(frozen):
    model, data, expected = frozen
    found = taught(fb.ThompsonSampling, model, data).probabilities()
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-7)


def test_winners_match_scipy(frozen):
    model, data, expected = frozen
    winners = taught(fb.ThompsonSampling, model, data).select_many(400_000)
    assert_frequencies(np.bincount(winners, minlength=N_ARMS), expected)


def with_stretch(agent, rounds, usual, budget):
    return edited(agent, "rule.sampler.stretch", ..., (rounds, usual, 0, 0, 0, budget, 1))


def with_threshold(agent, level):
    """A copy that believes every winner so far was `level`, and then never looks again."""
    agent = with_stretch(agent, 1e30, level, budget=0)
    agent.select()
    assert agent._arrays["rule.sampler.threshold"] == pytest.approx(level)
    return with_stretch(agent, 0, 0, budget=1e300)


@pytest.mark.parametrize("quantile", [0.001, 0.5, 0.99])
def test_the_threshold_does_not_affect_the_law(frozen, quantile):
    model, data, expected = frozen
    rng = np.random.default_rng(1)
    draws = [posterior(model, x, arm).rvs(5000, rng) for arm, x in enumerate(data)]
    level = np.quantile(np.max(draws, axis=0), quantile)
    if isinstance(model, fb.Bounded):
        level = (level - model.low) / (model.high - model.low)
    winners = with_threshold(taught(fb.ThompsonSampling, model, data), level).select_many(300_000)
    assert_frequencies(np.bincount(winners, minlength=N_ARMS), expected)


@pytest.mark.parametrize("options", [{}, {"window": 300}, {"discount": 0.99}], ids=str)
@pytest.mark.parametrize("name", ["bernoulli", "clicks", "gaussian", "student", "poisson"])
def test_choices_follow_the_probabilities_while_learning(name, options):
    """Summed over a run, so that a cache which an update leaves stale would show."""
    model, rewards = MODELS[name]
    rng = np.random.default_rng(2)
    agent = fb.ThompsonSampling(N_ARMS, model, seed=2, **options)
    counts, expected, variance = np.zeros((3, N_ARMS))
    for step in range(1500):
        arms = agent.select_many(20)
        chances = agent.probabilities()
        # Grouped by rank of chance, the rare arms' errors add up instead of cancelling.
        order = np.argsort(chances)
        counts += np.bincount(arms, minlength=N_ARMS)[order]
        expected += 20 * chances[order]
        variance += 20 * (chances * (1 - chances))[order]
        arm = arms[0] if step % 3 else rng.integers(N_ARMS)
        agent.update(arm, rewards(rng, RANKS[arm], 1)[0])
    assert np.all(np.abs(counts - expected) <= 4.5 * np.sqrt(variance) + 3)


def test_two_opposite_betas():
    agent = taught(fb.ThompsonSampling, fb.Bernoulli(), [[1], [0]])
    np.testing.assert_allclose(agent.probabilities(), [5 / 6, 1 / 6], atol=1e-8)
    assert_frequencies(np.bincount(agent.select_many(100_000)), [5, 1])


@given(*[st.floats(-3, 9).map(lambda power: 10**power)] * 4)
def test_probabilities_have_the_closed_form_for_two_gammas(shape, other_shape, rate, other_rate):
    agent = fb.ThompsonSampling(2, fb.Poisson([shape, other_shape], [rate, other_rate]))
    first, second = rate / (rate + other_rate), other_rate / (rate + other_rate)
    expected = (
        special.betaincc(shape, other_shape, first)
        if first < second
        else special.betainc(other_shape, shape, second)
    )
    assert agent.probabilities()[0] == pytest.approx(expected, abs=1e-6)


@given(st.floats(-5, 5), st.floats(-8, 8), st.floats(-8, 8), st.sampled_from([0, 1e9]))
def test_probabilities_have_the_closed_form_for_two_normals(z, power, other_power, offset):
    variances = np.array([10**power, 10**other_power])
    means = offset + np.array([z * np.sqrt(variances.sum()), 0])
    agent = fb.ThompsonSampling(2, fb.Gaussian(1, prior_mean=means, prior_variance=variances))
    expected = stats.norm.cdf((means[0] - means[1]) / np.sqrt(variances.sum()))
    assert agent.probabilities()[0] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("outlier", [1e9, 1e15, 1e90])
def test_an_outlier_does_not_hide_narrow_posteriors(outlier):
    """Beside the wide arm, the narrow ones are points, and share out what it leaves."""
    data = [[1, 1.001, 0.999, 1, 1], [1, 1.002, 0.999, 1, 1], [1, 2, 1, 3, outlier]]
    laws = [posterior(fb.Gaussian(), x) for x in data]
    expected = np.r_[chances_best(laws[:2]) * laws[2].cdf(1), laws[2].sf(1)]
    found = taught(fb.ThompsonSampling, fb.Gaussian(), data).probabilities()
    np.testing.assert_allclose(found, expected, atol=1e-7)


@pytest.mark.parametrize("total", [1e15, 1e18, 1e21])
def test_huge_counts_have_the_normal_limit(total):
    gaps = np.linspace(-4, 0, N_ARMS)
    agent = taught(fb.ThompsonSampling, fb.Poisson(), (total + gaps * total**0.5)[:, None])
    expected = chances_best([stats.norm(gap) for gap in gaps])
    np.testing.assert_allclose(agent.probabilities(), expected, atol=1e-4)
    assert_frequencies(np.bincount(agent.select_many(200_000), minlength=N_ARMS), expected)


def test_equal_counts_at_the_limit_tie():
    agent = taught(fb.ThompsonSampling, fb.Poisson(), [[1e100]] * 4)
    np.testing.assert_allclose(agent.probabilities(), 0.25, atol=1e-7)


@pytest.mark.parametrize(
    "model",
    [fb.Bernoulli([1e-3, 2e-3, 5e-4] * 4, [1e-3, 4e-4, 3e-3] * 4), fb.Poisson([1e-3, 3e-3] * 6, 1)],
)
def test_tiny_shapes_make_no_false_ties(model):
    agent = fb.ThompsonSampling(12, model, seed=0)
    assert_frequencies(np.bincount(agent.select_many(200_000)), agent.probabilities())


@pytest.mark.parametrize("power", [-320, -200, -162, -161, -155, -141])
def test_rewards_whose_squares_underflow_still_give_probabilities(power):
    agent = fb.ThompsonSampling(2, fb.Gaussian(), seed=0)
    agent.update_many([0, 1] * 1000, np.tile([1, 1, 3, 5], 500) * 10.0**power)
    assert_frequencies(np.bincount(agent.select_many(2000), minlength=2), agent.probabilities())


def test_a_minimum_share():
    data = [np.arange(1000) < wins for wins in (900, 100, 100)]
    agent = taught(fb.ThompsonSampling, fb.Bernoulli(), data, min_share=0.1)
    np.testing.assert_allclose(agent.probabilities(), [0.8, 0.1, 0.1], atol=1e-9)
    assert_frequencies(np.bincount(agent.select_many(50_000)), [8, 1, 1])


@pytest.mark.parametrize("horizon", [500, 3000])
def test_regret_on_the_ladder_matches_a_numpy_loop(horizon):
    means, runs = 0.9 * np.arange(1, 11) / 10, 300
    rng, rows = np.random.default_rng(0), np.arange(runs)
    counts = np.ones((2, runs, 10))
    for _ in range(horizon):
        arms = rng.beta(counts[1], counts[0]).argmax(axis=1)
        counts[(rng.random(runs) < means[arms]).astype(int), rows, arms] += 1
    plain = (counts.sum(axis=0) - 2) @ (0.9 - means)
    ours = fb.simulate(fb.ThompsonSampling(10), fb.BernoulliBandit(means), horizon, 2000, seed=0)
    assert_mean(ours.regret, plain.mean(), stats.sem(plain))


@pytest.mark.parametrize(("horizon", "expected"), [(500, 28), (10_000, 47)])
def test_regret_on_the_ladder_has_its_known_size(horizon, expected):
    env = fb.BernoulliBandit(0.9 * np.arange(1, 11) / 10)
    result = fb.simulate(fb.ThompsonSampling(10), env, horizon, 1000, seed=0)
    assert_mean(result.regret, expected, 0.3)  # the figures are rounded to whole numbers


def test_an_arm_whose_first_rewards_are_equal_is_not_written_off():
    env = fb.BernoulliBandit([0.05, 0.2])
    result = fb.simulate(fb.ThompsonSampling(2, fb.Gaussian()), env, 3000, 500, seed=0)
    assert result.counts[:, 1].min() > 1500


def test_a_million_arms():
    """Among Beta(a, 1) posteriors, an arm's chance of winning is in proportion to its a."""
    agent = fb.ThompsonSampling(10**6, seed=0)
    agent.update_many(np.repeat([0, 1, 2], [10**5, 2 * 10**5, 10**4]), np.ones(310_000))
    winners = agent.select_many(20_000).clip(max=3)
    assert_frequencies(np.bincount(winners), [10**5 + 1, 2 * 10**5 + 1, 10**4 + 1, 10**6 - 3])
