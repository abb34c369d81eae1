"""Seeding, and the rare branches of the samplers in rng.pxd."""

import os

import numpy as np

from libc.math cimport fabs

from fastbandit_core.numerics.kernels.table cimport STREAMS, kernels

from fastbandit_core.base import checks

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15ULL


cdef void restock(Rng *rng, int kind) noexcept nogil:
    if kind == UNIFORM:
        kernels.uniforms(&rng.generators, rng.stocks[kind])
    elif kind == NORMAL:
        kernels.normals(&rng.generators, rng.stocks[kind])
    elif kind == GAMMA:
        kernels.gamma_trials(&rng.generators, &rng.trials)
    else:
        kernels.exponentials(&rng.generators, rng.stocks[kind])
    rng.left[kind] = BLOCK


cdef double gamma_after_squeeze(Rng *rng, const Shape *shape) noexcept nogil:
    """Apply Marsaglia and Tsang's full test to the last trial, which has failed the squeeze."""
    cdef double x = rng.trials.normals[rng.left[GAMMA]], u = rng.trials.uniforms[rng.left[GAMMA]]
    cdef double root = 1 + shape.step * x, cube = root * root * root
    if root > 0 and log(1 - u) < x * x / 2 + shape.offset * (1 - cube + log(cube)):
        return shape.offset * cube
    return boosted_gamma(rng, shape)


cdef inline uint64_t scramble(uint64_t word) noexcept nogil:
    """This is SplitMix64's finaliser, a bijection in which each input bit moves all the others."""
    word = (word ^ (word >> 30)) * 0xBF58476D1CE4E5B9ULL
    word = (word ^ (word >> 27)) * 0x94D049BB133111EBULL
    return word ^ (word >> 31)


cdef void seed_stream(Rng *rng, const uint64_t *key, uint64_t stream) noexcept nogil:
    """Start stream number `stream` of a four-word key. Any stream starts in nanoseconds."""
    cdef int i, lane
    cdef uint64_t word = stream
    for i in range(4):
        word = scramble(word + GOLDEN)
        for lane in range(STREAMS):
            rng.generators.words[i][lane] = scramble((key[i] ^ word) + lane * GOLDEN)
    for i in range(N_STOCKS):
        rng.left[i] = 0


cdef bint is_sound(const Rng *rng) noexcept nogil:
    cdef int i, kind
    cdef const Generators *streams = &rng.generators
    cdef bint sound = True
    for kind in range(N_STOCKS):
        sound &= 0 <= rng.left[kind] <= BLOCK
    for i in range(STREAMS):  # A generator whose words are all zero would stay so.
        sound &= 0 != (
            streams.words[0][i] | streams.words[1][i] | streams.words[2][i] | streams.words[3][i]
        )
    for i in range(BLOCK):
        sound &= 0 <= rng.stocks[<int> UNIFORM][i] < 1 and 0 <= rng.trials.uniforms[i] < 1
        sound &= 0 <= rng.stocks[<int> EXPONENTIAL][i] < 40 and not rng.trials.sure_offsets[i] < 0
        sound &= fabs(rng.stocks[<int> NORMAL][i]) < 10 and fabs(rng.trials.normals[i]) < 10
    return sound


def seed_key(seed):
    """Return the four words that a user's `seed` stands for. A generator is advanced."""
    if seed is None:
        return np.frombuffer(os.urandom(32), np.uint64)
    if isinstance(seed, (np.random.Generator, np.random.BitGenerator)):
        return np.random.default_rng(seed).integers(2**64, size=4, dtype=np.uint64)
    if isinstance(seed, np.random.RandomState):  # Only newer NumPy's default_rng takes one.
        return seed.randint(2**64, size=4, dtype=np.uint64)
    if not isinstance(seed, np.random.SeedSequence):
        try:
            entropy = checks.count("seed", seed, 0, None)
        except TypeError:
            kinds = "None, a whole number, a SeedSequence or a NumPy generator"
            raise TypeError(f"seed must be {kinds}, got {checks.show(seed)}") from None
        seed = np.random.SeedSequence(entropy)
    return seed.generate_state(4, np.uint64)


def sample(str kind, Py_ssize_t n, seed, double a=1, double b=1):
    """Draw n values from one sampler, so that each can be tested by itself."""
    cdef Py_ssize_t i, which = ["normal", "exponential", "gamma", "beta", "log_odds"].index(kind)
    cdef Shape first = gamma_shape(checks.positive("a", a))
    cdef Shape second = gamma_shape(checks.positive("b", b))
    cdef const uint64_t[::1] key = seed_key(seed)
    cdef double[::1] out = np.empty(n)
    cdef Rng rng
    seed_stream(&rng, &key[0], 0)
    for i in range(n):
        out[i] = (
            normal(&rng) if which == 0
            else exponential(&rng) if which == 1
            else gamma(&rng, &first) if which == 2
            else beta(&rng, &first, &second) if which == 3
            else log_odds(&rng, &first, &second)
        )
    return out.base
