"""Steps of best-arm rules, stopping check included, and samples beside pymab's elimination.

A target below 1 is a ceiling: 0.333x means that our step may cost three of the peer's.
"""

import numpy as np
import pytest

import fastbandit as fb

STEPS = 300_000  # in each timing, roughly
# These are the instances of Shang, de Heide, Kaufmann, Menard and Valko (2020).
MU1, MU2, DELTA = (0.5, 0.9, 0.4, 0.45, 0.44999), (1, 0.8, 0.75, 0.7), 0.01
INSTANCES = {
    f"{type(model).__name__} {name}": (model, bandit(means))
    for model, bandit in [
        (fb.Gaussian(1.0), fb.GaussianBandit),
        (fb.Bernoulli(), fb.BernoulliBandit),
    ]
    for name, means in [("mu1", MU1), ("mu2", MU2)]
}
# After so many pulls on MU1, the posterior probability that the leader is not best is about 1e-80.
TAIL_PULLS = [
    (fb.Gaussian(1.0), 17_000),
    (fb.Bernoulli(), 3000),
    (fb.Poisson(), 11_500),
    (fb.Gaussian(), 18_000),
]


def searches(agent, env):
    """The arguments of `identify`, and the steps that they take."""
    first = fb.identify(agent, env, 3, 0, 1, STEPS).samples.mean()
    arguments = agent, env, max(int(STEPS / first), 1), 0, 1, STEPS
    return arguments, fb.identify(*arguments).samples.sum()


def ladder(model, n_arms):
    means = np.r_[np.linspace(0.1, 0.6, n_arms - 1), 0.8]
    return model, (fb.BernoulliBandit if model == fb.Bernoulli() else fb.GaussianBandit)(means)


SIZES = {
    f"{type(model).__name__} K = {n_arms:,}": ladder(model, n_arms)
    for model in (fb.Gaussian(1.0), fb.Bernoulli())
    for n_arms in (2, 20, 100, 1000)
}


@pytest.mark.parametrize("contestant", ["fastbandit", "Thompson on equal arms"])
@pytest.mark.parametrize("instance", INSTANCES | SIZES)
def test_t3c_beside_plain_thompson_sampling(race, instance, contestant):
    model, env = (INSTANCES | SIZES)[instance]
    n_arms = len(env.means)
    if contestant == "fastbandit":
        run, (arguments, steps) = fb.identify, searches(fb.T3C(n_arms, model, DELTA), env)
    else:  # equal arms leave it the fewest draws to skip, so this is at most a plain step's cost
        agent, equal = fb.ThompsonSampling(n_arms, model), type(env)(np.full(n_arms, 0.5))
        run, steps = fb.simulate, STEPS if n_arms < 100 else STEPS // 10
        horizon = max(1000, 10 * n_arms)
        arguments = agent, equal, horizon, steps // horizon, 0
    race(f"T3C: {instance}", contestant, run, steps, lambda: arguments, 1 / 3, 3)


@pytest.mark.parametrize(("contestant", "rule"), [("fastbandit", fb.TTTS), ("T3C", fb.T3C)])
@pytest.mark.parametrize("instance", INSTANCES)
def test_ttts_beside_t3c(race, instance, contestant, rule):
    model, env = INSTANCES[instance]
    arguments, steps = searches(rule(len(env.means), model, DELTA), env)
    race(f"TTTS: {instance}", contestant, fb.identify, steps, lambda: arguments, 1 / 5, 3)


@pytest.mark.parametrize("contestant", ["fastbandit", "its first 200 steps"])
@pytest.mark.parametrize(("model", "pulls"), TAIL_PULLS, ids=repr)
def test_ttts_far_into_the_tail(race, model, pulls, contestant):
    gaussian = isinstance(model, fb.Gaussian)
    env = (fb.GaussianBandit if gaussian else fb.BernoulliBandit)(MU1, seed=0)
    agent = fb.TTTS(5, model, stopping=None, seed=0)
    for _ in range(pulls if contestant == "fastbandit" else 0):
        arm = agent.select()
        agent.update(arm, env.pull(arm))
    name = f"Gaussian({model.sigma or ''})" if gaussian else type(model).__name__
    arguments = agent, env, 200, 200, 0
    race(f"TTTS at 1e-80: {name}", contestant, fb.simulate, 40_000, lambda: arguments, 1 / 15, 3)


def test_samples_beside_successive_elimination(capsys):
    policies = pytest.importorskip("pymab.policies")
    means, rng, theirs = np.array([0.5, 0.45, 0.43, 0.4, 0.3]), np.random.default_rng(0), []
    for _ in range(10):
        policy = policies.SuccessiveEliminationPolicy(n_arms=5, delta=0.05)
        while np.sum(policy.active) > 1:
            for _ in range(20):
                arm = policy.select_action(rng=rng)
                policy.update(action=arm, reward=float(rng.random() < means[arm]))
        theirs.append(policy.step)
    ours = fb.identify(fb.T3C(5), fb.BernoulliBandit(means), 500, seed=0).samples.mean()
    with capsys.disabled():
        print(f"\nMean samples: fastbandit {ours:,.0f}, pymab {np.mean(theirs):,.0f}")
    assert ours < np.mean(theirs) / 5
