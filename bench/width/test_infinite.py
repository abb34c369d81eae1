"""Reservoir agents and the tabular episodic agent, beside plain NumPy. No library has them."""

import copy
import functools
import pickle

import numpy as np
import pytest
from scipy import special

import fastbandit as fb
from bench.width import Fewer

BUDGETS = {"400 pulls": 400, "10,000": 10_000, "100,000": 100_000}
SEAS = {"DeepSea(10)": 10, "DeepSea(50)": 50, "DeepSea(160)": 160}
MAKERS = {
    "DTTTS": lambda n: fb.DTTTS(seed=0),
    "DTTTS, best_mean": lambda n: fb.DTTTS(best_mean=0.9, seed=0),
    "HTTTS": lambda n: fb.HTTTS(n, seed=0),
    "Hyperband": lambda n: fb.Hyperband({400: 27, 10_000: 243, 100_000: 2187}[n], seed=0),
    "ISHA": lambda n: fb.ISHA(n, seed=0),
    "SiRI": lambda n: fb.SiRI(n, seed=0),
}
STEPS = 40


def step(agent, env, n):
    for _ in range(n):
        arm = agent.select()
        agent.update(arm, env.pull(arm))


def top_two(agent, cap, rng, n):
    """On the agent's arms, with at most 20 redraws for the challenger."""
    wins = np.nan_to_num(agent.means) * agent.counts
    a, b = 1 + wins, 1 + agent.counts - wins
    masses = special.betainc(a, b, cap)

    def best():
        drawn = rng.beta(a, b)
        if cap < 1:  # by inversion, for the few that are over it
            over = drawn > cap
            drawn[over] = special.betaincinv(a[over], b[over], rng.uniform(0, masses[over]))
        return drawn.argmax()

    for _ in range(n):
        arm = leader = best()
        for _ in range(20 * (rng.random() < 0.5)):
            if (arm := best()) != leader:
                break
        (a if rng.random() < 0.5 else b)[arm] += 1


def halving(n_arms, rng, n):
    """Only the bookkeeping of a pull, which is nearly all the work of these rules."""
    pulls, totals, alive = np.zeros(n_arms), np.zeros(n_arms), rng.permutation(n_arms)
    for t in range(n):
        arm = alive[t % len(alive)]
        pulls[arm] += 1
        totals[arm] += rng.random() < 0.5


@pytest.mark.parametrize("size", BUDGETS)
@pytest.mark.parametrize("name", MAKERS)
def test_reservoir_agent(audit, name, size, tmp_path):
    budget, rng, path = BUDGETS[size], np.random.default_rng(0), tmp_path / "agent"
    cap = 0.9 if "best_mean" in name else 1
    if cap < 1 and budget > 10_000:
        return  # each pull draws every arm, so a run takes minutes
    agent, env = MAKERS[name](budget), fb.ReservoirBandit(1, 1, cap, seed=0)
    step(agent, env, budget // 2)
    arms = rng.integers(len(agent.counts), size=budget)
    rewards, cell = rng.random(budget).round(), functools.partial(audit, "Reservoirs")

    if "TTTS" in name:
        peer = Fewer(lambda: top_two(agent, cap, rng, 40), 40)
    else:
        peer = Fewer(lambda: halving(len(agent.counts), rng, 5000), 5000)
    twin = lambda: (copy.copy(agent), env, STEPS)  # noqa: E731
    cell(f"{name}: step", size, (step, twin), {"NumPy": peer}, STEPS)
    run = functools.partial(
        fb.identify, MAKERS[name](budget), env, -(-10_000 // budget), 0, max_steps=budget
    )
    cell(f"{name}: a pull in identify", size, run, {"NumPy": peer}, run().samples.sum())
    learn = lambda fresh: fresh.update_many(arms, rewards), lambda: (MAKERS[name](budget),)
    cell(f"{name}: a row of update_many", size, learn, steps=budget)
    cell(f"{name}: construct", size, lambda: MAKERS[name](budget))
    cell(f"{name}: recommend", size, agent.recommend)
    cell(f"{name}: save and load", size, lambda: (fb.save(agent, path), fb.load(path)))


def plain_episode(agent, size, rng):
    """The plan by backward induction, which knows that the sea has rows; then the steps."""
    spread, counts = agent.spread.copy(), agent.counts
    successors = rng.integers(size * size, size=counts.shape)

    def play():
        gains = np.einsum("sam,sm->sa", spread, rng.standard_normal((len(spread), 4)))
        weights, values = 0.99 * counts / (counts + 1e-4), np.zeros(len(spread))
        for row in reversed(range(size)):
            cells = slice(row * size, (row + 1) * size)
            gains[cells] += weights[cells] * values[successors[cells]]
            values[cells] = gains[cells].max(axis=1)
        for state in range(size):
            pair, noise = (state, gains[state].argmax()), rng.standard_normal(4)
            n = counts[pair] = counts[pair] + 1
            spread[pair] += (0.01 * noise / np.sqrt(noise @ noise) - spread[pair]) / n

    return play


@pytest.mark.parametrize("size", SEAS)
def test_tabular(audit, size):
    env, cell = fb.DeepSea(SEAS[size], seed=0), functools.partial(audit, "Tabular episodes")
    agent = fb.TabularHyperAgent(env.n_states, 2, seed=0)
    fb.play_episodes(agent, env, 100)
    peers = {"NumPy": Fewer(plain_episode(agent, SEAS[size], np.random.default_rng(0)), 1)}
    cell("an episode", size, lambda: fb.play_episodes(agent, env, 5), peers, 5)
    cell("construct", size, lambda: fb.TabularHyperAgent(env.n_states, 2, seed=0))
    cell("values", size, agent.values)
    cell("counts", size, lambda: agent.counts)
    cell("pickle and unpickle", size, lambda: pickle.loads(pickle.dumps(agent)))
