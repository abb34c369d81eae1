"""One select and one update from Python, the loop's own overhead included."""

from functools import partial

import pytest

import fastbandit as fb
from bench import peers

ROUNDS = 100_000
SLOW_PEER_DRAWS = 50_000  # these peers' cost a round does not change as they learn

# Ours, pymab's, and the ratio to reach.
RULES = {
    "Thompson": (fb.ThompsonSampling, "BernoulliThompsonSamplingPolicy", 20),
    "UCB": (fb.UCB, "UCBPolicy", 20),
    "KL-UCB": (fb.KLUCB, "KLUCBPolicy", 20),
}


@pytest.mark.parametrize("contestant", ["fastbandit", "pymab"])
@pytest.mark.parametrize("n_arms", [10, 100, 1000])
@pytest.mark.parametrize("rule", RULES)
def test_step(race, rule, n_arms, contestant):
    ours, theirs, target = RULES[rule]
    task, means = f"step: {rule}, K = {n_arms:,}", peers.ladder(n_arms).tolist()
    flips = peers.coin_flips(ROUNDS)
    if contestant == "fastbandit":
        run, make = peers.step_fastbandit, partial(ours, n_arms, seed=0)
    else:
        policies = pytest.importorskip("pymab.policies")
        run, make = peers.step_pymab, partial(getattr(policies, theirs), n_arms=n_arms)
    repeats = 5 if contestant == "fastbandit" or n_arms == 10 else 1
    race(task, contestant, run, ROUNDS, lambda: (make(), means, flips), target, repeats)


@pytest.mark.parametrize(
    ("contestant", "run"),
    [("NumPy", peers.step_numpy), ("River", peers.step_river), ("MABWiser", peers.step_mabwiser)],
)
@pytest.mark.parametrize("n_arms", [10, 100, 1000])
def test_other_thompson_steps(race, n_arms, contestant, run):
    rounds = SLOW_PEER_DRAWS // n_arms
    arguments = peers.ladder(n_arms).tolist(), peers.coin_flips(rounds)
    race(f"step: Thompson, K = {n_arms:,}", contestant, run, rounds, lambda: arguments, repeats=2)
