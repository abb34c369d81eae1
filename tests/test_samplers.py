"""Every sampler against scipy.stats, in the body and in the tails."""

import numpy as np
import pytest
from scipy import special, stats

from fastbandit_core.rng import sample
from tests.stats import LEVEL, assert_frequencies

pytestmark = pytest.mark.kernels

TAIL = np.array([1e-5, 1e-4, 1e-3, 1e-2])
EDGES = np.r_[0, TAIL, np.linspace(0.02, 0.98, 49), 1 - TAIL[::-1], 1]
SHAPES = [0.05, 0.5, 1, 1.3, 2, 7, 150, 1e5, 1e9]


def assert_law(values, law):
    assert_frequencies(np.histogram(values, law.ppf(EDGES))[0], np.diff(EDGES))


@pytest.mark.parametrize(("name", "law"), [("normal", stats.norm), ("exponential", stats.expon)])
def test_basic_variates(name, law):
    values = sample(name, 5_000_000, 1)
    assert_law(values, law)
    # Variates made together, or by neighbouring generators, must still be independent.
    ranks = (8 * law.cdf(values[:640_000])).astype(int).reshape(-1, 64)
    for lag in (1, 8, 32):
        pairs = ranks.reshape(-1, 2, lag)
        assert_frequencies(np.bincount((8 * pairs[:, 0] + pairs[:, 1]).ravel()), np.ones(64))


def reference_bits(seed, rows):
    """The first outputs of the eight xoshiro256++ generators, in NumPy."""
    golden = np.array([0x9E3779B97F4A7C15], np.uint64)

    def scramble(word):
        word = (word ^ (word >> 30)) * 0xBF58476D1CE4E5B9
        word = (word ^ (word >> 27)) * 0x94D049BB133111EB
        return word ^ (word >> 31)

    def rotate(word, k):
        return (word << k) | (word >> (64 - k))

    state, word, out = [], np.zeros(1, np.uint64), []
    for key in np.random.SeedSequence(seed).generate_state(4, np.uint64):
        word = scramble(word + golden)
        state.append(scramble((key ^ word) + golden * np.arange(8, dtype=np.uint64)))
    for _ in range(rows):
        out.append(rotate(state[0] + state[3], 23) + state[0])
        shifted = state[1] << 17
        state[2] ^= state[0]
        state[3] ^= state[1]
        state[1] ^= state[2]
        state[0] ^= state[3]
        state[2] ^= shifted
        state[3] = rotate(state[3], 45)
    return np.reshape(out, (-1, 64))


def test_the_series_are_exact_to_rounding():
    units = (reference_bits(5, 1600) >> 12) * 2.0**-52
    exponentials = -np.log(units + 2.0**-53)
    found = sample("exponential", units.size, 5).reshape(-1, 64)[:, ::-1]
    np.testing.assert_allclose(found, exponentials, rtol=1e-15)
    radii, angles = np.sqrt(2 * exponentials[:, :32]), np.pi / 2 * units[:, 32:]
    found = sample("normal", units.size, 5).reshape(-1, 64)[:, ::-1]
    expected = np.c_[radii * np.cos(angles), radii * np.sin(angles)]
    np.testing.assert_allclose(np.abs(found), expected, rtol=0, atol=1e-14)


@pytest.mark.parametrize("shape", SHAPES)
def test_gamma(shape):
    assert_law(sample("gamma", 1_000_000, 2, shape), stats.gamma(shape))


@pytest.mark.parametrize(("a", "b"), [(0.5, 0.5), (1, 1), (2, 1), (0.3, 40), (30, 970), (1e9, 2e9)])
def test_beta(a, b):
    assert_law(sample("beta", 1_000_000, 3, a, b), stats.beta(a, b))


@pytest.mark.parametrize(("a", "b"), [(1e-3, 1e-3), (1e-3, 5), (2, 0.01), (1e9, 1e-3)])
def test_log_odds_at_shapes_where_the_variate_underflows(a, b):
    def lower_tail(a, b, odds):
        far = np.exp(a * np.minimum(odds, -600) - np.log(a) - special.betaln(a, b))
        return np.where(odds < -600, far, special.betainc(a, b, special.expit(odds)))

    odds = sample("log_odds", 100_000, 4, a, b)
    levels = np.where(odds < 0, lower_tail(a, b, odds), 1 - lower_tail(b, a, -odds))
    assert stats.kstest(levels, "uniform").pvalue > LEVEL
