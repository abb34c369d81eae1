"""Linear and contextual agents beside NumPy loops and other libraries."""

import itertools

import numpy as np
import pytest

import fastbandit as fb
from bench import OURS

OPTIONS, STEPS = 100, 3000
ARMS, CONTEXT, BATCH = 10, 20, 10_000
GIVEN = {"sigma": 1, "prior_variance": 1}


class SquareRoot:
    """Exact Thompson sampling in NumPy, with Potter's update of a square root of the covariance."""

    def __init__(self, dim):
        self.mean, self.root, self.rng = np.zeros(dim), np.eye(dim), np.random.default_rng(0)

    def select(self, features):
        return (
            features @ (self.mean + self.root @ self.rng.standard_normal(len(self.mean)))
        ).argmax()

    def update(self, x, reward):
        f = x @ self.root
        variance, v = 1 + f @ f, self.root @ f
        self.mean += v * ((reward - x @ self.mean) / variance)
        self.root -= (v / (variance + variance**0.5))[:, None] * f


class Contextualbandits:
    """Its linear Thompson sampler, as one model that scores every option."""

    def __init__(self, dim):
        from contextualbandits.linreg import LinearRegression

        self.model = LinearRegression(fit_intercept=False, use_float=False, precompute_ts=False)
        self.model.fit(np.zeros((1, dim)), np.zeros(1))
        self.rng = np.random.default_rng(0)

    def select(self, features):
        return self.model.predict_thompson(features, 1.0, False, self.rng).argmax()

    def update(self, x, reward):
        self.model.partial_fit(x[None], np.array([reward]))


def race_steps(race, task, name, make, dim, steps=STEPS, target=None):
    """Each repeat starts a new agent, so the costly early refits count."""
    env = fb.LinearBandit.random(dim, OPTIONS, seed=0)
    features, means = env.features, env.means.tolist()
    rows, noise = list(features), np.random.default_rng(0).normal(size=steps).tolist()

    def run(agent):
        for error in noise:
            arm = agent.select(features)
            agent.update(rows[arm], means[arm] + error)

    race(task, name, run, steps, lambda: (make(dim),), target)


AGENTS = {
    "LinearTS": (fb.LinearTS, {}, {10: 10, 50: 5, 200: 2}),
    "Ensemble++": (fb.EnsemblePlusPlus, {"particles": 32}, {10: 7, 50: 3.5, 200: 1.4}),
}


@pytest.mark.parametrize("contestant", [OURS, "NumPy square root", "contextualbandits"])
@pytest.mark.parametrize("dim", [10, 50, 200])
@pytest.mark.parametrize("scales", ["given", "learned"])
@pytest.mark.parametrize("agent", AGENTS)
def test_step(race, agent, scales, dim, contestant):
    cls, options, targets = AGENTS[agent]
    options = options | (GIVEN if scales == "given" else {})
    task = f"{agent} step, d = {dim}, noise and prior {scales}"
    if contestant == OURS:
        race_steps(race, task, contestant, lambda dim: cls(dim, **options, seed=0), dim)
    elif contestant == "contextualbandits":
        pytest.importorskip(contestant)
        race_steps(race, task, contestant, Contextualbandits, dim, 2000 // dim, 50)
    else:
        race_steps(race, task, contestant, SquareRoot, dim, 1000, targets[dim])


@pytest.mark.parametrize(("contestant", "gain"), [(OURS, "particles"), ("our exact gain", "exact")])
@pytest.mark.parametrize("dim", [200, 500])
def test_particle_gain(race, dim, contestant, gain):
    def make(dim):
        return fb.EnsemblePlusPlus(dim, 32, gain, **GIVEN, seed=0)

    race_steps(race, f"Particle gain step, d = {dim}", contestant, make, dim, target=1)


@pytest.mark.parametrize("dim", [1000, 10**6])
def test_sparse_step(race, dim):
    from scipy import sparse

    rng, agent = np.random.default_rng(0), fb.EnsemblePlusPlus(dim, gain="particles", seed=0)
    offers = [sparse.random_array((10, dim), density=30 / dim, rng=rng).tocsr() for _ in range(200)]
    rows = [[offer[[i]] for i in range(10)] for offer in offers]

    def run():
        for offer, options in zip(offers, rows, strict=True):
            agent.update(options[agent.select(offer)], rng.random())

    race(f"Sparse step, 10 options of 30 nonzeros, d = {dim:,}", OURS, run, len(offers))


def logged(n):
    rng = np.random.default_rng(0)
    contexts, arms = rng.normal(size=(n, CONTEXT)), rng.integers(ARMS, size=n)
    payoffs = contexts @ rng.normal(size=(CONTEXT, ARMS)) + rng.normal(size=(n, ARMS)) > 0
    return arms, contexts, payoffs[np.arange(n), arms].astype(float), payoffs.astype(float)


@pytest.mark.parametrize("contestant", [OURS, "pymab"])
def test_per_arm_step(race, contestant):
    _, contexts, _, payoffs = logged(2000)
    payoffs, rng = payoffs.tolist(), np.random.default_rng(0)

    def ours():
        agent = fb.PerArm(fb.LinearTS(CONTEXT, seed=0), ARMS)
        return agent, list(contexts)

    def run_ours(agent, rows):
        for context, payoff in zip(rows, payoffs, strict=True):
            arm = agent.select(context)
            agent.update(arm, context, payoff[arm])

    def theirs():
        cls = pytest.importorskip("pymab.policies").LinearThompsonSamplingPolicy
        return cls(n_arms=ARMS, n_features=CONTEXT), [np.tile(x, (ARMS, 1)) for x in contexts]

    def run_theirs(policy, rows):
        for context, payoff in zip(rows, payoffs, strict=True):
            arm = policy.select_action(context=context, rng=rng)
            policy.update(action=arm, reward=payoff[arm], context=context)

    run, setup = (run_ours, ours) if contestant == OURS else (run_theirs, theirs)
    race(f"PerArm step, {ARMS} arms, d = {CONTEXT}", contestant, run, len(contexts), setup, 20)


def batch_calls(contestant, rule):
    """A fresh contestant's `learn(arms, contexts, rewards)` and `choose(contexts)`."""
    if contestant == OURS:
        agent = fb.PerArm((fb.LinearTS if rule == "TS" else fb.LinUCB)(CONTEXT, seed=0), ARMS)
        return agent.update_many, agent.select_many
    if contestant == "MABWiser":
        mab = pytest.importorskip("mabwiser.mab")
        peer = mab.MAB(list(range(ARMS)), getattr(mab.LearningPolicy, f"Lin{rule}")(alpha=1.0))
        return lambda arms, X, y: peer.partial_fit(arms, y, X), peer.predict
    online = pytest.importorskip("contextualbandits.online")
    peer = getattr(online, f"Lin{rule}")(ARMS, beta_prior=None, njobs=1, random_state=1)
    return lambda arms, X, y: peer.partial_fit(X, arms, y), peer.predict


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("contestant", [OURS, "MABWiser", "contextualbandits"])
@pytest.mark.parametrize(
    ("rule", "call"), list(itertools.product(["TS", "UCB"], ["choose", "learn"]))
)
def test_per_arm_batch(race, rule, call, contestant):
    arms, contexts, rewards, _ = logged(BATCH)

    def setup():
        learn, choose = batch_calls(contestant, rule)
        learn(arms, contexts, rewards)
        return (choose, contexts) if call == "choose" else (learn, arms, contexts, rewards)

    task = f"PerArm {rule} batch of {BATCH:,}: {call}"
    race(task, contestant, lambda method, *args: method(*args), BATCH, setup, 2)


@pytest.mark.parametrize("contestant", [OURS, "our row by row"])
@pytest.mark.parametrize(("dim", "n"), [(50, 10_000), (500, 3000)])
@pytest.mark.parametrize("scales", ["given", "learned"])
@pytest.mark.parametrize("cls", [fb.LinearTS, fb.EnsemblePlusPlus])
def test_batch(race, cls, scales, dim, n, contestant):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n, dim)), rng.normal(size=n)

    def run(agent):
        if contestant == OURS:
            agent.update_many(X, y)
        else:
            for x, reward in zip(X, y, strict=True):
                agent.update(x, reward)

    task = f"{cls.__name__} batch of {n:,}, d = {dim}, noise and prior {scales}"
    race(
        task,
        contestant,
        run,
        n,
        lambda: (cls(dim, **(GIVEN if scales == "given" else {}), seed=0),),
        1,
    )
