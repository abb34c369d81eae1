"""Format 5 keeps data apart from caches, so that no change for speed needs a new format."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import fastbandit as fb
from fastbandit_core.base.component import Component
from tests.families import all_cases
from tests.support import restored, without_caches

CASES = [case for case in all_cases() if isinstance(case.agent(0), Component)]
FEATURES = np.arange(10.0).reshape(5, 2) ** 2

# The other families' schemas are pinned beside their own tests.
MOMENTS = ["weights", "totals", "compensation", "means", "m2"]
FINITE = {"rng": (4, 8), "seeded": (), "counts": (5,)}
FINITE |= {f"posterior.{name}": (5,) for name in MOMENTS}
FINITE |= {"history.length": (), "history.fingerprint": (), "history.segments": (0,)}
STUDENT = {f"posterior.{name}": () for name in ("least", "greatest", "fallback_scale")}
GRADIENT = {"rule.preferences": (5,), "rule.chosen": (), "rule.offered": (5,)}
GRADIENT |= {f"rule.rewards.{name}": () for name in ("weight", "mean", "m2")}
SEARCH = FINITE | {"test.salt": (), "test.verdict": ()}
SEARCH |= {"test.pending": (), "test.last_choice": ()}
ASIDE = {f"aside.{name}": () for name in ("n_rewards", "n_partial", "n_coming")}
AUDIT = {"test.n_alarms": (), "test.audit.counts": (0, 5), "test.audit.means": (0, 5)}
AUDIT |= {"test.first_arm": ()}
STOPPING = SEARCH | ASIDE | AUDIT | {"test.stopping.blocker": ()}
RACE = {
    **dict.fromkeys(["winner", "centre", "n_closed", "n_open", "total", "due", "source"], ()),
    **dict.fromkeys(["has_predictions", "last_arm"], ()),
    **dict.fromkeys(["live.members", "beaten_by", "bets.totals", "bets.weights"], (5,)),
    **{"bets.above": (5, 16), "bets.below": (5, 16), "margins": (5, 3), "residuals": (5, 5)},
}
SKEWNESS = {"test.check.origins": (5,), "test.check.power_sums": (5, 4)}
WARMUP = {"warmup_pending": (5,)}
PENDING = {"rule.pending": (5,)}
FLAGGED = {"test.check.flagged.members": (0,)}
REPEATS = {"test.check.values": (5, 7), "test.check.tallies": (5, 7), "test.check.dropped": (5,)}
HALVING = {"test.budget_left": (), "test.quota": (), "test.live.members": (5,)}
LINEAR = STOPPING | PENDING | {"test.stopping.direct": ()}
GAME = {"rule.hedge.totals": (5, 5), "rule.hedge.weights": (5, 5), "rule.excess": (1, 5)}
SCHEMAS = [
    *[(cls(5), FINITE) for cls in (fb.ThompsonSampling, fb.BayesUCB, fb.Uniform)],
    *[(cls(5), FINITE | WARMUP) for cls in (fb.UCB, fb.KLUCB, fb.MOSS)],
    *[(cls(5), FINITE | WARMUP) for cls in (fb.Greedy, fb.EpsilonGreedy, fb.Softmax)],
    (fb.GradientBandit(5), FINITE | STUDENT | GRADIENT),
    (fb.EXP3(5), FINITE | {"rule.scores": (5,)}),
    (fb.ThompsonSampling(5, fb.Gaussian()), FINITE | WARMUP | STUDENT),
    (fb.UCB(5, window=50), FINITE | WARMUP | {"drift.arms": (0,), "drift.rewards": (0,)}),
    (
        fb.UCB(5, discount=0.9),
        FINITE | WARMUP | {"drift.weight": (), "drift.clock": (), "drift.aged_at": (5,)},
    ),
    (fb.T3C(5, stopping=None), SEARCH),
    *[(cls(5), STOPPING) for cls in (fb.T3C, fb.TTTS)],
    (fb.T3C(5, fb.Poisson()), STOPPING | WARMUP | FLAGGED),
    (fb.TTEI(5), STOPPING | WARMUP | STUDENT | FLAGGED | REPEATS | SKEWNESS),
    (fb.Race(5), SEARCH | ASIDE | {f"test.race.{name}": x for name, x in RACE.items()}),
    *[(cls(5), STOPPING | PENDING) for cls in (fb.RoundRobin, fb.TrackAndStop, fb.UGapE)],
    (fb.SequentialHalving(5, 50, fb.Bernoulli()), SEARCH | PENDING | HALVING),
    *[(cls(FEATURES), LINEAR) for cls in (fb.LinearT3C, fb.LinGapE, fb.XYStatic)],
    (fb.LinGame(FEATURES), LINEAR | GAME | {"rule.hedge.mixability_gap": (5,)}),
]


@pytest.mark.parametrize(("agent", "schema"), SCHEMAS, ids=lambda x: type(x).__name__)
def test_the_names_and_shapes_of_finite_agents_data(agent, schema):
    assert {name: x.shape for name, x in agent.__getstate__()["data"].items()} == schema


def trained(case, rounds):
    agent = case.agent(1)
    case.play(agent, case.env(1), rounds)
    return agent


@pytest.mark.parametrize("rounds", [0, 2, 150])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_data_alone_give_the_same_agent(case, rounds):
    agent = trained(case, rounds)
    loaded = without_caches(agent)
    assert_equal(loaded.__getstate__()["data"], agent.__getstate__()["data"])
    assert_allclose(case.beliefs(loaded), case.beliefs(agent), rtol=1e-9, atol=1e-12)
    if isinstance(agent, fb.finite.FiniteAgent) and not hasattr(agent, "features"):
        assert_allclose(loaded.probabilities(), agent.probabilities(), atol=1e-7)
    assert len(case.play(loaded, case.env(2), 20)) == 20


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
@pytest.mark.parametrize("change", ["size", "release"])
def test_caches_of_another_size_or_release_are_rebuilt(case, change):
    """.ci/sanitize also opens files in a build whose caches really have other sizes."""
    agent = trained(case, 60)
    saved, expected = agent.__getstate__(), without_caches(agent)
    resume = saved["resume"]
    if change == "size":
        resume["sizes"][0] += 64
    else:
        resume["build"] = "9.9.9"
    resume["bytes"] = np.full(resume["sizes"].sum(), 255, np.uint8)  # These would be refused.
    loaded = restored(type(agent), saved)
    assert case.play(loaded, case.env(2), 30) == case.play(expected, case.env(2), 30)


@pytest.mark.parametrize(
    ("wrote", "reads"), [(fb.UCB, fb.ThompsonSampling), (fb.ThompsonSampling, fb.UCB)]
)
def test_a_discount_is_read_however_its_arms_were_aged(wrote, reads):
    """One rule inflates new rewards and the other lets arms lag, as two releases might."""
    agent, rng = wrote(12, discount=0.995), np.random.default_rng(0)
    arms, rewards = rng.integers(12, size=333), rng.integers(2, size=333)
    for arm, reward in zip(arms, rewards, strict=True):
        agent.update(arm, reward)
    settings = reads(12, discount=0.995).__getstate__()["settings"]
    saved = agent.__getstate__() | {"settings": settings, "resume": None}
    saved["data"].setdefault("warmup_pending", np.zeros(12, int))
    loaded = restored(reads, saved)
    expected = reads(12, discount=0.995)
    expected.update_many(arms, rewards)
    for same in (loaded, expected):
        same.update_many([3, 4, 3], [1, 0, 1])
    assert_allclose(loaded.means, expected.means)
    view = "scores" if reads is fb.UCB else "probabilities"
    assert_allclose(getattr(loaded, view)(), getattr(expected, view)(), atol=1e-8)
