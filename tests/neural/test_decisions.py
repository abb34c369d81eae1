"""`available`, `decide` and logged probabilities."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastbandit import neural
from fastbandit.neural.choice import IndexedChoice
from fastbandit_core.neural import sphere
from tests.neural.test_bandit import AGENTS, SMALL, X, Y, trained
from tests.stats import assert_frequencies, assert_mean


@pytest.mark.parametrize("cls", AGENTS)
def test_choices_keep_to_what_is_available(cls):
    agent, rows, available = trained(cls, X[:3], Y[:3]), X[[0, 1, 2, 3, 1]], {4, 1, 3}
    chances = agent.probabilities(rows, available=available)
    assert_allclose(chances[[1, 3, 4]], agent.probabilities(rows[[1, 3, 4]]))
    selected = [agent.select(rows, available) for _ in range(300)]
    decided, logged = zip(*(agent.decide(rows, available) for _ in range(300)), strict=True)
    for choices in (selected, decided):
        assert set(choices) <= available
        assert_frequencies(np.bincount(choices, minlength=5), chances)
    assert np.abs(logged - chances[list(decided)]).mean() < 0.04  # one share's error is 0.03


def test_weights_are_unbiased_even_for_rare_choices():
    chances, rng = np.array([0.7, 0.25, 0.05]), np.random.default_rng(0)
    choice = IndexedChoice(
        np.eye(3), np.arange(3), np.log(chances).__add__,
        lambda rng, n: rng.gumbel(size=(n, 3)), False,
    )  # fmt: skip
    choices, logged = np.array([choice.decide(4, rng) for _ in range(5000)]).T
    for option in range(3):
        assert_mean((choices == option) / logged, 1)


def test_a_refused_call_changes_nothing():
    agent, frame = neural.EnsemblePlusPlus(3, **SMALL, seed=0), pd.DataFrame(X, columns=[*"abc"])
    before = pickle.dumps(agent)
    for call, match in [
        (lambda: agent.select(frame, []), "at least one"),
        (lambda: agent.decide(frame, [40]), "available"),
        (lambda: agent.decide(frame, draws=0), "draws"),
        (lambda: agent.update(frame.iloc[0], 1, 0), "probability"),
        (lambda: agent.update_many(frame, Y, [0.5]), "1 probabilities"),
    ]:
        with pytest.raises(ValueError, match=match):
            call()
    assert pickle.dumps(agent) == before


@pytest.mark.parametrize("at_once", [10, 4000])
def test_indices_are_uniform_on_their_sphere(at_once):
    """In three dimensions each coordinate is uniform (Archimedes)."""
    rng = np.random.default_rng(0)
    found = np.vstack([sphere.indices(rng, (at_once, 3), 2) for _ in range(8000 // at_once)])
    assert (found[:, 0] == 1).all()
    assert len(np.unique(found, axis=0)) == len(found)
    assert_allclose(np.linalg.norm(found[:, 1:], axis=1), 2, rtol=1e-6)
    for column in found.T[1:]:
        assert_frequencies(np.histogram(column, 10, (-2, 2))[0], np.ones(10))


def test_wide_rows_tie_only_if_they_are_equal_to_the_end():
    rows, rng = np.zeros((3, 50)), np.random.default_rng(0)
    rows[1, -1] = 1
    choice = IndexedChoice(rows, np.arange(3), np.asarray, lambda *_: np.array([[3.0, 2, 1]]), True)
    assert choice.probabilities(1, rng).tolist() == [0.5, 0, 0.5]


@pytest.mark.kernels
@pytest.mark.parametrize("level", [0, 9e99])
@pytest.mark.parametrize("bad", [np.nan, -np.inf, 1.01e100])
@pytest.mark.parametrize("form", [np.array, np.asfortranarray, np.ndarray.tolist, pd.DataFrame])
def test_the_scaler_refuses_a_feature_in_the_words_of_the_reader(form, bad, level):
    """A new agent has no scale. At the higher level, a value can be too large yet near the data."""
    new, rows = neural.EnsemblePlusPlus(3, **SMALL), level + X * (level / 30 or 1)
    agent = trained(features=rows)
    rows[7, 1] = bad
    with pytest.raises(ValueError, match="features") as expected:
        new.select(form(rows))
    before = pickle.dumps(agent)
    for call in agent.select, agent.predict, agent.embed, lambda x: agent.decide(x, [2, 3]):
        with pytest.raises(ValueError, match="features") as found:
            call(form(rows))
        assert str(found.value) == str(expected.value)
    assert pickle.dumps(agent) == before


@pytest.mark.parametrize("standardise", [True, False])
def test_an_offer_is_treated_as_its_rows_alone_would_be(standardise):
    rows, offer = X[[0, 1, 1, 2, 3, 1, 4]], [1, 3, 4, 5]
    first, second = (trained(standardise=standardise) for _ in range(2))
    chances = first.probabilities(rows, available=offer)
    assert chances[offer].tolist() == second.probabilities(rows[offer]).tolist()
    for _ in range(30):
        assert first.select(rows, offer) == offer[second.select(rows[offer])]


@pytest.mark.parametrize("cls", AGENTS)
def test_a_diverged_network_says_so(cls):
    agent = trained(cls)
    agent._optimiser.weights.fill_(np.nan)
    for call in agent.select, agent.decide, agent.probabilities:
        with pytest.raises(FloatingPointError, match="diverged"):
            call(X)


def test_many_rows_that_tie_are_scored_a_few_indices_at_a_time():
    n, sizes = 2**16, []
    terms = np.ones((n, 1), np.float32)

    def score(indices):
        sizes.append(len(indices))
        return indices @ terms.T

    rows = np.arange(n, dtype=float)[:, None]
    choice = IndexedChoice(rows, np.arange(n), score, lambda rng, k: terms[:k], False)
    assert_allclose(choice.probabilities(70, np.random.default_rng(0)), 1 / n)
    assert sum(sizes) == 70
    assert max(sizes) * n <= 2**18
