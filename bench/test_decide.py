"""One logged decision and one update from Python, from a cold start."""

import pytest

import fastbandit as fb
from bench import OURS, peers

ROUNDS = 50_000
GITTINS_CANDIDATES = 500_000  # Its round takes time in proportion to the arms, and never changes.


@pytest.mark.parametrize(
    ("contestant", "run", "target"),
    [(OURS, peers.decide_fastbandit, None), ("our select", peers.step_fastbandit, 1 / 3)],
)
@pytest.mark.parametrize("n_arms", [3, 10, 100, 1000])
def test_decide(race, n_arms, contestant, run, target):
    means, flips = peers.ladder(n_arms).tolist(), peers.coin_flips(ROUNDS)

    def setup():
        return fb.ThompsonSampling(n_arms, seed=0), means, flips

    race(f"decide: Thompson, K = {n_arms:,}", contestant, run, ROUNDS, setup, target)


@pytest.mark.parametrize("n_arms", [3, 10, 100, 1000])
def test_gittins(race, n_arms):
    pytest.importorskip("gittins")
    rounds = min(ROUNDS, GITTINS_CANDIDATES // n_arms)
    arguments = peers.ladder(n_arms).tolist(), peers.coin_flips(rounds)
    task, target = f"decide: Thompson, K = {n_arms:,}", 5 if n_arms == 10 else None
    race(task, "gittins", peers.decide_gittins, rounds, lambda: arguments, target, repeats=3)
