"""What the summary tells an analyst."""

import numpy as np
import pytest
from scipy import stats

import fastbandit as fb
from tests.best_arm.support import MODELS, UNIT, coins, fed, spaced


def notes(agent, **options):
    return " ".join(agent.summary(**options).notes)


def test_the_summary_tells_the_story():
    assert "no rewards" in notes(fb.T3C(2))
    assert "set epsilon" in notes(fed(fb.T3C(2), [coins(500, 1000), coins(501, 1000)]))
    agent = fed(fb.T3C(2), [coins(100, 1000), coins(130, 1000)])
    assert "1 leads" in notes(agent) and "+0.03 (+30.0%)" in notes(agent, control=0)
    tie = fed(fb.T3C(2, epsilon=0.05), [coins(2500, 5000), coins(2510, 5000)])
    assert "within 0.05 of the best" in notes(tie) and "no difference worth having" in notes(tie)
    win = fed(fb.T3C(2, epsilon=0.05), [coins(2500, 5000), coins(2700, 5000)])
    assert "Done" in notes(win) and "no difference" not in notes(win)


@pytest.mark.parametrize(("high", "alpha"), [(3, 1), (10_000, 1), (10_000, (1e-3, 1e-3))])
@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_the_summary_says_when_the_prior_outweighs_the_rewards(high, alpha, direction):
    agent = fb.T3C(2, fb.Bounded(0, high, alpha=alpha), direction=direction)
    fed(agent, [spaced(1, 1000, 0.1), spaced(0.5, 100, 0.1)])
    misled = (high, alpha) == (10_000, 1)
    assert agent.recommend() == (direction == "minimize")
    assert (agent.probability_best().argmax() != agent.recommend()) == misled
    assert ("because of the prior" in notes(agent)) == misled


@pytest.mark.parametrize("stopping", ["mixture", "heuristic"])
@pytest.mark.parametrize(
    ("model", "streams"),
    [
        *((MODELS[name], [coins(20, 200), coins(27, 200)]) for name in ("bernoulli", "poisson")),
        (fb.Bounded(0, 500), [40 * coins(5, 200), 40 * coins(8, 200)]),
        (fb.Bounded(0, 2000), [spaced(200, 50, 50), spaced(190, 50, 50), spaced(150, 20, 50)]),
        (UNIT, [spaced(0, 50), spaced(0.14, 50)]),
        (fb.Gaussian(), [spaced(0, 50), spaced(0.2, 30, 2)]),
    ],
)
def test_the_samples_foretold_are_those_that_the_same_rewards_take(model, streams, stopping):
    agent = fb.RoundRobin(len(streams), model, 0.001, stopping=stopping)
    while "roughly" not in notes(fed(agent, streams)):
        assert not agent.done
    foretold = float(notes(agent).split("roughly ")[1].split()[0].replace(",", ""))
    before = agent.counts.sum()
    while not agent.done:
        fed(agent, streams)
    assert foretold == pytest.approx(agent.counts.sum() - before, rel=0.1)


def test_an_arm_without_rewards_is_named_and_not_called_close():
    text = notes(fed(fb.T3C(3), [coins(10, 1000), coins(200, 1000)]))
    assert "arm 2 has no rewards" in text and "too close" not in text and "epsilon" not in text


def test_a_high_chance_is_told_from_a_verdict():
    text = notes(fed(fb.T3C(2), [coins(100, 1000), coins(135, 1000)]))
    assert "over 99%" in text and "no verdict" in text and "Not done" in text


def test_a_large_lift_is_written_out():
    agent = fed(fb.T3C(2, fb.Gaussian()), [spaced(mean, 300, 9000) for mean in (50_000, 52_000)])
    assert "+2,000 (+4.0%)" in notes(agent, control=0) and "e+0" not in notes(agent, control=0)


@pytest.mark.parametrize(("direction", "other"), [("maximize", 1), ("minimize", 0)])
def test_rewards_that_contradict_the_verdict_are_pointed_out(direction, other):
    agent = fed(fb.T3C(2, UNIT, direction=direction), [spaced(1, 100), spaced(0, 100)])
    assert agent.done and "favour" not in notes(agent)
    assert f"later rewards favour arm {other}" in notes(fed(agent, [[0] * 900, [1] * 900]))


@pytest.mark.filterwarnings("ignore:No verdict")
def test_nothing_is_claimed_from_a_model_that_does_not_fit():
    agent = fed(fb.T3C(2, fb.Gaussian(), epsilon=0.5), [[0] * 50, [0.1] * 50])
    text = notes(agent, control=0)
    assert "do not trust" in text and "%" not in text and "no difference" not in text


def test_the_chance_of_a_bounded_arm_is_that_of_a_bayesian_bootstrap():
    rng = np.random.default_rng(0)
    streams = [spaced(200, 1000, 50), spaced(204, 1500, 80)]
    agent = fed(fb.T3C(2, fb.Bounded(-100, 900, alpha=[1, 2]), direction="minimize"), streams)
    means = []
    for stream, alpha in zip(streams, (1, 2), strict=True):
        values = np.r_[stream, [900] * alpha, -100]
        means.append(rng.dirichlet(np.ones(len(values)), 4000) @ values)
    wins = int(np.sum(means[0] < means[1]))
    assert stats.binomtest(wins, 4000, agent.probability_best()[0]).pvalue > 1e-4


def test_bounded_rewards_at_the_ends_are_coins():
    agent = fed(fb.T3C(2, fb.Bounded(-1, 3)), [[3], [-1]])
    assert agent.probability_best() == pytest.approx([5 / 6, 1 / 6])


def test_a_bounded_verdict_agrees_with_the_chance_of_being_best():
    agent = fed(fb.T3C(2, fb.Bounded(0, 2000)), [spaced(200, 3000, 50), spaced(190, 3000, 50)])
    assert agent.done and agent.probability_best()[0] > 0.99


def test_a_verdict_beside_a_lift_that_may_be_nothing_is_explained():
    agent = fb.T3C(["old", "new", "other"])
    agent.update_totals(agent.arms, [16882, 19074, 12044], [675, 925, 468])
    table = agent.summary(control="old")
    assert agent.done and table["lift_low"][1] < 0
    assert "may reach 0" in repr(table)
    with pytest.raises(ValueError, match="control is 'Old'"):
        agent.summary(control="Old")
