"""Sample counts, against a separate prototype's and the theory's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import fastbandit as fb
from tests.best_arm.support import MU1, MU2, RULES, UNIT
from tests.stats import assert_mean

INSTANCES = {
    "gaussian-1": (UNIT, fb.GaussianBandit(MU1)),
    "gaussian-2": (UNIT, fb.GaussianBandit(MU2)),
    "bernoulli-1": (fb.Bernoulli(), fb.BernoulliBandit(MU1)),
    "bernoulli-2": (fb.Bernoulli(), fb.BernoulliBandit(MU2)),
}
COLUMNS = [(fb.T3C, {"beta": 0.5}), (fb.TTTS, {"beta": 0.5}), (fb.T3C, {}), (fb.RoundRobin, {})]
# At delta = 0.01, with standard errors of 1 to 2%. Its mixture drew the two bets independently.
PROTOTYPE = {
    "heuristic": [
        (635, 667, 593, 943),
        (1830, 1960, 1755, 2685),
        (113, 121, 108, 178),
        (115, 122, 116, 192),
    ],
    "theorem": [
        (1893, 1941, 1742, 2545),
        (5384, 5416, 5188, 7518),
        (217, 224, 205, 330),
        (210, 213, 207, 346),
    ],
    "mixture": [
        (976, 997, 894, 1374),
        (2808, 2847, 2674, 4060),
        (171, 178, 165, 256),
        (157, 165, 156, 254),
    ],
}


def samples(agent, env, runs=400):
    result = fb.identify(agent, env, runs, seed=0)
    assert result.stopped.all()
    return result.samples


@pytest.mark.parametrize("stopping", PROTOTYPE)
@pytest.mark.parametrize(("row", "name"), list(enumerate(INSTANCES)))
def test_the_prototypes_counts_hold(stopping, row, name):
    model, env = INSTANCES[name]
    for (rule, options), expected in zip(COLUMNS, PROTOTYPE[stopping][row], strict=True):
        found = samples(rule(len(env.means), model, 0.01, 0, stopping, **options), env)
        if stopping == "mixture" and model is UNIT:  # joint bets save about a tenth
            assert 0.8 * expected < found.mean() < expected
        else:
            assert_mean(found, expected, 0.015 * expected)


@pytest.mark.parametrize(
    ("means", "delta"),
    [
        (MU1, 0.01),
        (MU2, 0.01),
        ((0.3, 0), 0.001),
        ((2, 1.4, 1.4, 0, -3), 0.05),
        ((1, *[0] * 29), 0.1),
    ],
)
def test_the_default_takes_about_half_the_samples_of_the_published_proof(means, delta):
    env = fb.GaussianBandit(means)
    published = samples(fb.T3C(len(means), UNIT, delta, stopping="theorem", beta=0.5), env)
    assert samples(fb.T3C(len(means), UNIT, delta), env).mean() < 0.55 * published.mean()


@pytest.mark.parametrize("rule", RULES[:-1])
@pytest.mark.parametrize("stopping", ["mixture", "theorem", "bayes"])
def test_every_adaptive_rule_beats_round_robin(rule, stopping):
    env = fb.GaussianBandit([1, 0.6, 0, -0.5, -1])
    ours, even = (samples(r(5, UNIT, stopping=stopping), env, 60) for r in (rule, fb.RoundRobin))
    assert ours.mean() < 0.7 * even.mean()


@pytest.mark.parametrize(
    ("means", "model", "half", "best", "weights"),
    [
        (MU1, UNIT, 101.2737, 91.7154, [0.2277, 0.3396, 0.1174, 0.1577, 0.1577]),
        (MU2, UNIT, 288.0229, 274.5540, [0.3920, 0.3402, 0.1659, 0.1020]),
        (MU1, fb.Bernoulli(), 18.4379, 17.4823, None),
        (MU2, fb.Bernoulli(), 17.0599, 17.0263, None),
    ],
)
def test_known_allocations(means, model, half, best, weights):
    fixed, free = fb.optimal_allocation(means, model, 0.5), fb.optimal_allocation(means, model)
    assert_allclose([fixed.time, free.time, 1 / free.rate], [half, best, best], atol=6e-5)
    assert fixed.weights[np.argmax(means)] == pytest.approx(0.5)
    if weights:
        assert_allclose(free.weights, weights, atol=6e-5)


@pytest.mark.parametrize("epsilon", [0, 0.05])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("model", [fb.Bernoulli(), fb.Poisson(), fb.Gaussian()], ids=repr)
def test_allocations_match_a_general_optimiser(model, sign, epsilon):
    means, sigma = np.array([0.2, 0.7, 0.45]), np.array([1, 2, 0.5])
    best = np.argmax(sign * means)

    def divergence(arm, x):
        if model == fb.Gaussian():
            return (x - means[arm]) ** 2 / (2 * sigma[arm] ** 2)
        failures = special.kl_div(1 - means[arm], 1 - x) if model == fb.Bernoulli() else 0
        return special.kl_div(means[arm], x) + failures

    def rate(w):
        return min(
            optimize.minimize_scalar(
                lambda x, j=j: (
                    w[best] * divergence(best, x) + w[j] * divergence(j, x + sign * epsilon)
                ),
                bounds=(0.06, 0.94),
                options={"xatol": 1e-9},
            ).fun
            for j in range(3)
            if j != best
        )

    plan = fb.optimal_allocation(
        means,
        model,
        epsilon=epsilon,
        direction="maximize" if sign > 0 else "minimize",
        sigma=sigma if model == fb.Gaussian() else None,
    )
    assert plan.rate == pytest.approx(rate(plan.weights), rel=1e-7)
    search = optimize.minimize(
        lambda z: -rate(special.softmax([0, *z])), [0, 0], method="Nelder-Mead"
    )
    assert plan.rate >= -search.fun * (1 - 1e-7)


@pytest.mark.parametrize(
    ("means", "model", "delta"),
    [
        ((0.3, 0), UNIT, 0.05),
        ((1, 0.5, 0.2, 0), UNIT, 1e-6),
        ((0.03, 0.04, 0.02), fb.Bernoulli(), 0.05),
        ((1, 0.7, 0.5), fb.Gaussian(), 0.05),
    ],
)
def test_a_plan_foretells_the_samples(means, model, delta):
    env = (fb.BernoulliBandit if model == fb.Bernoulli() else fb.GaussianBandit)(means)
    plan = fb.optimal_allocation(means, model, sigma=1 if model == fb.Gaussian() else None)
    found = samples(fb.T3C(len(means), model, delta), env, 200).mean()
    assert plan.lower_bound(delta) < found
    assert plan.expected_samples(delta) == pytest.approx(found, rel=0.2)


def test_the_lower_bound_allows_for_a_range_that_dwarfs_the_noise():
    model, env = fb.Bounded(-100, 100), fb.BernoulliBandit([0.2, 0.3])
    plan = fb.optimal_allocation(env.means, model, sigma=[0.4, 0.46])
    assert plan.lower_bound() < 0.8 * samples(fb.T3C(2, model), env, 20).mean()


@pytest.mark.parametrize("rival", [0.999, 1 - 1e-9])
def test_a_sure_arm_alone_shows_that_it_is_within_epsilon(rival):
    plan = fb.optimal_allocation([1, rival], epsilon=0.6)
    assert plan.rate == pytest.approx(-np.log(0.4), rel=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0.5, 0.5],), "equal"),
        (([0.5, 1.5],), "row 1"),
        (([],), "at least 1"),
        (([0.2, 0.5], fb.Gaussian()), "sigma"),
        (([0.2, 0.5], UNIT, 1), "beta"),
    ],
)
def test_a_plan_refuses_what_has_no_answer(arguments, message):
    with pytest.raises(ValueError, match=message):
        fb.optimal_allocation(*arguments)


@pytest.mark.parametrize(
    ("rule", "options"),
    [(fb.TTTS, {"beta": 0.5}), (fb.T3C, {}), (fb.TTEI, {}), (fb.TrackAndStop, {})],
)
def test_shares_tend_to_the_optimal_weights(rule, options):
    agent = rule(4, UNIT, stopping=None, **options)
    counts = fb.identify(agent, fb.GaussianBandit(MU2), 8, seed=0, max_steps=60_000).counts
    weights = fb.optimal_allocation(MU2, UNIT, options.get("beta")).weights
    assert_allclose(counts.mean(axis=0) / 60_000, weights, atol=0.03)


@pytest.mark.parametrize("rule", [fb.T3C, fb.TTTS])
def test_bounded_arms_that_vary_little_are_soon_left_alone(rule):
    env = fb.GaussianBandit([200, 210, 260, 280, 300], 50)
    agent = rule(5, fb.Bounded(0, 2000, clip=True), direction="minimize")
    counts = fb.identify(agent, env, 30, seed=0).counts.sum(axis=0)
    assert counts[2:].sum() < 0.1 * counts.sum()
