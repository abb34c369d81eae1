"""Seeding, the ziggurats' tables and the rare branches of the samplers in rng.pxd."""

import numpy as np

from libc.math cimport M_PI, copysign, erfc

from fastbandit_core import checks

# Where the tail must start for 256 layers of equal area to end at the mode.
cdef double NORMAL_TAIL = 3.6541528853610088
cdef double EXPONENTIAL_TAIL = 7.69711747013104972
cdef double normal_heights[257]
cdef double exponential_heights[257]


cdef void build_ziggurats() noexcept:
    cdef int layer
    cdef double edge = NORMAL_TAIL, height = exp(-edge * edge / 2)
    cdef double area = edge * height + sqrt(M_PI / 2) * erfc(edge / sqrt(2))
    normal_edges[0] = area / height
    for layer in range(1, 257):
        normal_edges[layer], normal_heights[layer] = edge, height
        height = height + area / edge if layer < 255 else 1
        edge = sqrt(-2 * log(height))

    edge, height = EXPONENTIAL_TAIL, exp(-EXPONENTIAL_TAIL)
    area = (edge + 1) * height
    exponential_edges[0] = area / height
    for layer in range(1, 257):
        exponential_edges[layer], exponential_heights[layer] = edge, height
        height = height + area / edge if layer < 255 else 1
        edge = -log(height)


build_ziggurats()


cdef inline double height_in(Rng *rng, const double *heights, int layer) noexcept nogil:
    return heights[layer] + uniform(rng) * (heights[layer + 1] - heights[layer])


cdef double normal_outside(Rng *rng, int layer, double x) noexcept nogil:
    cdef double excess
    if layer > 0:
        return x if height_in(rng, normal_heights, layer) < exp(-x * x / 2) else normal(rng)
    while True:
        excess = exponential(rng) / NORMAL_TAIL
        if 2 * exponential(rng) > excess * excess:
            return copysign(NORMAL_TAIL + excess, x)


cdef double exponential_outside(Rng *rng, int layer, double x) noexcept nogil:
    if layer > 0:
        return x if height_in(rng, exponential_heights, layer) < exp(-x) else exponential(rng)
    return EXPONENTIAL_TAIL + exponential(rng)


cdef inline uint64_t scramble(uint64_t word) noexcept nogil:
    """SplitMix64's finaliser: a bijection in which each input bit moves every output bit."""
    word = (word ^ (word >> 30)) * 0xBF58476D1CE4E5B9ULL
    word = (word ^ (word >> 27)) * 0x94D049BB133111EBULL
    return word ^ (word >> 31)


cdef void seed_stream(Rng *rng, const uint64_t *key, uint64_t stream) noexcept nogil:
    """Start stream number `stream` of a four-word key, in nanoseconds and in any order."""
    cdef int i
    cdef uint64_t word = stream
    for i in range(4):
        word = scramble(word + 0x9E3779B97F4A7C15ULL)
        rng.words[i] = scramble(key[i] ^ word)


def seed_key(seed):
    """The four words that a user's `seed` stands for. A Generator is advanced."""
    if isinstance(seed, np.random.Generator):
        return seed.integers(2**64, size=4, dtype=np.uint64)
    if not isinstance(seed, np.random.SeedSequence):
        seed = np.random.SeedSequence(seed if seed is None else checks.count("seed", seed, 0, None))
    return seed.generate_state(4, np.uint64)


def sample(str law, Py_ssize_t n, seed, double a=1, double b=1):
    """Draw n values from one sampler, so that each can be tested by itself."""
    cdef Py_ssize_t i, which = ["normal", "exponential", "gamma", "beta", "log_odds"].index(law)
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
