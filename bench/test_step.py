"""One select and one update from Python, the loop's own overhead included."""

from functools import partial

import pytest
from pymab import policies

import fastbandit as fb
from bench import peers

ROUNDS = 100_000
SLOW_PEER_DRAWS = 50_000  # these peers' cost a round does not change as they learn

# Ours, pymab's, and the ratio to reach.
RULES = {
    "Thompson": (fb.ThompsonSampling, policies.BernoulliThompsonSamplingPolicy, 20),
    "UCB": (fb.UCB, policies.UCBPolicy, 20),
    "KL-UCB": (fb.KLUCB, policies.KLUCBPolicy, 20),
}
OTHER_RULES = {
    "Bayes-UCB": (fb.BayesUCB, policies.BernoulliBayesianUCBPolicy, None),
    "MOSS": (partial(fb.MOSS, horizon=ROUNDS), partial(policies.MOSSPolicy, horizon=ROUNDS), None),
    "epsilon-greedy": (fb.EpsilonGreedy, policies.EpsilonGreedyPolicy, None),
    "softmax": (fb.Softmax, partial(policies.SoftmaxPolicy, temperature=0.1), None),
    "EXP3": (fb.EXP3, partial(policies.EXP3Policy, gamma=0.1), None),
    "discounted Thompson": (
        partial(fb.ThompsonSampling, discount=0.999),
        partial(policies.DiscountedBernoulliThompsonSamplingPolicy, discount_factor=0.999),
        None,
    ),
    "windowed Thompson": (
        partial(fb.ThompsonSampling, window=1000),
        partial(policies.SlidingWindowBernoulliThompsonSamplingPolicy, window_size=1000),
        None,
    ),
    "discounted UCB": (
        partial(fb.UCB, discount=0.999),
        partial(policies.DiscountedUCBPolicy, discount_factor=0.999),
        None,
    ),
}
TASKS = [(rule, n_arms) for rule in RULES for n_arms in (10, 100, 1000)]
TASKS += [(rule, 100) for rule in OTHER_RULES]


@pytest.mark.parametrize("library", ["fastbandit", "pymab"])
@pytest.mark.parametrize(("rule", "n_arms"), TASKS)
def test_step(race, rule, n_arms, library):
    ours, theirs, target = (RULES | OTHER_RULES)[rule]
    task, means = f"step: {rule}, K = {n_arms:,}", peers.ladder(n_arms).tolist()
    rounds = ROUNDS if target else ROUNDS // 10
    flips = peers.coin_flips(rounds)
    if library == "fastbandit":
        run, make, repeats = peers.step_fastbandit, partial(ours, n_arms, seed=0), 5
    else:
        run, make, repeats = (
            peers.step_pymab,
            partial(theirs, n_arms=n_arms),
            5 if n_arms == 10 else 1,
        )
    race(task, library, run, rounds, lambda: (make(), means, flips), target, repeats)


@pytest.mark.parametrize(
    ("name", "run"),
    [("NumPy", peers.step_numpy), ("River", peers.step_river), ("MABWiser", peers.step_mabwiser)],
)
@pytest.mark.parametrize("n_arms", [10, 100, 1000])
def test_other_thompson_steps(race, n_arms, name, run):
    rounds = SLOW_PEER_DRAWS // n_arms
    arguments = peers.ladder(n_arms).tolist(), peers.coin_flips(rounds)
    race(f"step: Thompson, K = {n_arms:,}", name, run, rounds, lambda: arguments, repeats=2)


def test_labelled_arms(race):
    means = {f"arm {i}": mean for i, mean in enumerate(peers.ladder(10).tolist())}
    flips = peers.coin_flips(ROUNDS)

    def setup():
        return fb.ThompsonSampling(list(means), seed=0), means, flips

    race("step: Thompson, 10 labels", "fastbandit", peers.step_fastbandit, ROUNDS, setup)
