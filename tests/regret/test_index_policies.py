"""The indices match their formulas, and the tournament always finds the highest."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special

import fastbandit as fb
from tests.regret.reference import bernoulli_divergence, kl_bound, posterior, taught
from tests.stats import assert_frequencies
from tests.support import restored, saved_arrays

POLICIES = [fb.UCB, fb.KLUCB, fb.BayesUCB, fb.MOSS, fb.Greedy]
MODELS = [fb.Bernoulli(), fb.Bounded(-1, 3), fb.Gaussian(0.5), fb.Gaussian(), fb.Poisson()]
SIZES = np.array([4, 9, 40, 700])
DATA = [np.random.default_rng(n).beta(1, 3, n) for n in SIZES]
MEANS, LEVEL = np.array([x.mean() for x in DATA]), np.log(SIZES.sum())


def scores(cls, model, **options):
    return taught(cls, model, DATA, **options).scores()


def test_ucb1_by_hand():
    agent = taught(fb.UCB, fb.Bernoulli(), [[0, 1], [1] * 60 + [0] * 40])
    assert_allclose(agent.scores(), [2.651, 0.904], atol=5e-4)


@pytest.mark.parametrize(("model", "scale"), list(zip(MODELS, [1, 4, 0.5], strict=False)))
def test_ucb_and_moss(model, scale):
    assert_allclose(scores(fb.UCB, model), MEANS + scale * np.sqrt(2 * LEVEL / SIZES))
    assert_allclose(scores(fb.UCB, model, exploration=1), MEANS + scale * np.sqrt(LEVEL / SIZES))
    scale *= 2 if isinstance(model, fb.Gaussian) else 1
    for horizon in (None, 5000):
        levels = np.log((horizon or SIZES.sum()) / (4 * SIZES)).clip(0)
        expected = MEANS + scale * np.sqrt(levels / SIZES)
        assert_allclose(scores(fb.MOSS, model, horizon=horizon), expected)


def test_kl_ucb():
    limits = LEVEL / SIZES
    spreads = np.array([x.std() for x in DATA])
    expected = [
        kl_bound(bernoulli_divergence, MEANS, limits, 1),
        4 * kl_bound(bernoulli_divergence, (MEANS + 1) / 4, limits, 1) - 1,
        MEANS + 0.5 * np.sqrt(2 * limits),
        MEANS + spreads * np.sqrt(np.expm1(2 * LEVEL / (SIZES - 2))),
        kl_bound(special.kl_div, MEANS, limits, 100),
    ]
    for model, bounds in zip(MODELS, expected, strict=True):
        assert_allclose(scores(fb.KLUCB, model), bounds, rtol=1e-10)
    for model, bounds in zip(MODELS[3:], expected[3:], strict=True):
        assert_allclose(scores(fb.UCB, model), bounds, rtol=1e-10)


@given(st.floats(0, 1), st.floats(-6, 3))
def test_kl_ucb_inverts_the_divergence_everywhere(mean, power):
    limit = np.log(2) * 10**power
    for model, divergence, top in [
        (fb.Bernoulli(), bernoulli_divergence, 1),
        (fb.Poisson(), special.kl_div, 1000),
    ]:
        found = taught(fb.KLUCB, model, [[mean]] * 2, exploration=10**power).scores()[:1]
        assert_allclose(found, kl_bound(divergence, np.array([mean]), limit, top), 1e-8, 1e-12)


@pytest.mark.parametrize("model", [*MODELS, fb.Bernoulli([1, 2, 3, 4], 5)], ids=repr)
def test_bayes_ucb(model):
    expected = [posterior(model, x, arm).isf(1 / (SIZES.sum() + 1)) for arm, x in enumerate(DATA)]
    assert_allclose(scores(fb.BayesUCB, model), expected, rtol=1e-8)


@pytest.mark.parametrize("options", [{}, {"window": 150}, {"discount": 0.98}], ids=str)
@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("cls", POLICIES)
def test_the_choice_always_has_the_highest_index(cls, model, options):
    rng = np.random.default_rng(0)
    for n_arms in (1, 2, 13, 32, 37):
        agent, means = cls(n_arms, model=model, seed=0, **options), rng.random(n_arms)
        for step in range(700):
            arm, indices = agent.select(), agent.scores()
            assert indices[arm] >= indices.max() - 1e-9
            # A user may ignore the advice. An ignored warm-up choice would count as pending.
            arm = arm if step % 5 or indices[arm] == np.inf else rng.integers(n_arms)
            agent.update(arm, rng.random() < means[arm])


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("cls", POLICIES)
@pytest.mark.parametrize("n_arms", [11, 35])
def test_ties_break_uniformly_as_the_level_rises(cls, model, n_arms):
    good, poor = [1, 1, 0, 1], [0, 0, 0, 1] * 30
    data = [poor if arm % 3 == 1 else good for arm in range(n_arms)]
    agent = taught(cls, model, data)
    for _ in range(3):
        expected = (np.arange(n_arms) % 3 != 1) / np.float64(data.count(good))
        assert_allclose(agent.probabilities(), expected)
        assert_frequencies(np.bincount(agent.select_many(5000), minlength=n_arms), expected)
        agent.update_many([4] * 50, [0] * 50)


@pytest.mark.parametrize("model", [fb.Gaussian(1e100), fb.Gaussian()], ids=repr)
def test_indices_may_pass_the_largest_reward(model):
    agent, rng = fb.KLUCB(10, model, seed=0), np.random.default_rng(0)
    for _ in range(300):
        arm, indices = agent.select(), agent.scores()
        assert indices[arm] == pytest.approx(indices.max())
        agent.update(arm, 1e100 * rng.random())


def test_arms_with_different_counts_can_tie():
    agent = taught(fb.KLUCB, fb.Bernoulli(), [[1], [1] * 5, [0], [1] * 2, [1] * 9])
    assert_frequencies(np.bincount(agent.select_many(5000)), [1, 1, 0, 1, 1])


@pytest.mark.parametrize("cls", POLICIES)
def test_a_million_arms(cls):
    env = fb.BernoulliBandit(np.random.default_rng(0).random(10**6))
    result = fb.simulate(cls(10**6), env, 1_050_000, seed=0)
    late = (result.curve[0, -1] - result.curve[0, -9]) / (result.times[-1] - result.times[-9])
    assert late < 0.35  # arms that paid once have a mean of 2/3; blind choice loses 1/2


@pytest.mark.parametrize("cls", [fb.UCB, fb.MOSS])
def test_saved_indices_that_were_rounded_otherwise_still_tie(cls):
    agent = taught(cls, fb.Bernoulli(), [[0, 1, 1]] * 40)
    agent.select()
    agent.update(0, 0)
    agent.decide()  # now a few indices are known at this level, and the rest are not
    saved = agent.__getstate__()
    values = saved_arrays(agent, saved)["rule.values"]
    values[:], saved["resume"]["build"] = np.nextafter(values, 9), "another release"
    agent = restored(cls, saved)
    assert_allclose([agent.decide()[1] for _ in range(100)], 1 / 39)


def test_a_scan_reports_the_chance_that_it_gave_where_rounding_makes_ties():
    rng, agent = np.random.default_rng(0), fb.UCB(5, fb.Gaussian(1), seed=0)
    for _ in range(300):
        scores, (arm, chance) = agent.scores(), agent.decide()
        assert scores[arm] == scores.max()
        assert chance == pytest.approx(1 / np.count_nonzero(scores == scores.max()))
        agent.update(arm, 1e15 + rng.integers(2))
