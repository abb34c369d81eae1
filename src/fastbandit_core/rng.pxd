# The random generator and the samplers built on it, inlined into each caller. Vector kernels make
# the basic variates a block at a time.

from libc.math cimport exp, log, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from fastbandit_core.numerics.kernels.table cimport BLOCK, GammaTrials, Generators


cdef enum:
    UNIFORM, EXPONENTIAL, NORMAL, GAMMA, N_STOCKS


cdef struct Rng:
    Generators generators
    int64_t left[N_STOCKS]  # This many variates of each stock are unused.
    double stocks[GAMMA][BLOCK]
    GammaTrials trials


# A gamma shape, as the constants that Marsaglia and Tsang's method needs.
cdef struct Shape:
    double offset  # This is their d.
    double step    # This is their c.
    double boost   # This is 1 / shape if shape < 1, and otherwise 0.


cdef void seed_stream(Rng *rng, const uint64_t *key, uint64_t stream) noexcept nogil
cdef bint is_sound(const Rng *rng) noexcept nogil  # This is true if a loaded one is safe to use.
cdef void restock(Rng *rng, int kind) noexcept nogil
cdef double gamma_after_squeeze(Rng *rng, const Shape *shape) noexcept nogil


cdef inline int64_t take(Rng *rng, int kind) noexcept nogil:
    """The position of the next unused item in a stock."""
    if rng.left[kind] == 0:
        restock(rng, kind)
    rng.left[kind] -= 1
    return rng.left[kind]


cdef inline double uniform(Rng *rng) noexcept nogil:
    """Uniform on [0, 1)."""
    cdef int64_t i = take(rng, UNIFORM)
    return rng.stocks[UNIFORM][i]


cdef inline double exponential(Rng *rng) noexcept nogil:
    cdef int64_t i = take(rng, EXPONENTIAL)
    return rng.stocks[EXPONENTIAL][i]


cdef inline double normal(Rng *rng) noexcept nogil:
    cdef int64_t i = take(rng, NORMAL)
    return rng.stocks[NORMAL][i]


cdef inline void fill_normal(Rng *rng, Py_ssize_t n, double *out) noexcept nogil:
    """n normal variates, copied from the stock in runs."""
    cdef Py_ssize_t run
    while n > 0:
        if rng.left[<int> NORMAL] == 0:
            restock(rng, NORMAL)
        run = min(n, rng.left[<int> NORMAL])
        rng.left[<int> NORMAL] -= run
        n -= run
        memcpy(out + n, &rng.stocks[<int> NORMAL][rng.left[<int> NORMAL]], run * sizeof(double))


cdef inline Py_ssize_t below(Rng *rng, Py_ssize_t n) noexcept nogil:
    """Uniform on 0 .. n - 1."""
    return <Py_ssize_t> (uniform(rng) * n)


cdef inline uint64_t next_bits(Rng *rng) noexcept nogil:
    """64 random bits, to seed another generator."""
    cdef uint64_t high = <uint64_t> (uniform(rng) * 4294967296.0)
    return high << 32 | <uint64_t> (uniform(rng) * 4294967296.0)


cdef inline Shape gamma_shape(double shape) noexcept nogil:
    cdef Shape result
    result.boost = 1 / shape if shape < 1 else 0
    result.offset = shape + (2.0 / 3 if shape < 1 else -1.0 / 3)
    result.step = sqrt(result.offset) * (1 / (3 * result.offset))  # The slow two can overlap.
    return result


cdef inline double boosted_gamma(Rng *rng, const Shape *shape) noexcept nogil:
    """Gamma(shape), or Gamma(shape + 1) where shape < 1."""
    cdef int64_t i = take(rng, GAMMA)
    cdef double root = 1 + shape.step * rng.trials.normals[i]
    if shape.offset > rng.trials.sure_offsets[i]:
        return (shape.offset * root) * (root * root)
    return gamma_after_squeeze(rng, shape)


cdef inline double gamma(Rng *rng, const Shape *shape) noexcept nogil:
    cdef double value = boosted_gamma(rng, shape)
    return value if shape.boost == 0 else value * exp(-exponential(rng) * shape.boost)


cdef inline double log_gamma(Rng *rng, const Shape *shape) noexcept nogil:
    """The log of a gamma variate, which stays finite at shapes where the variate underflows."""
    cdef double value = log(boosted_gamma(rng, shape))
    return value if shape.boost == 0 else value - exponential(rng) * shape.boost


cdef inline double log_odds(Rng *rng, const Shape *a, const Shape *b) noexcept nogil:
    """ln(x / (1 - x)) for x ~ Beta(a, b)."""
    cdef double first = log_gamma(rng, a)
    return first - log_gamma(rng, b)


cdef inline double beta(Rng *rng, const Shape *a, const Shape *b) noexcept nogil:
    cdef double first
    if a.boost + b.boost > 0:
        return 1 / (1 + exp(-log_odds(rng, a, b)))
    first = boosted_gamma(rng, a)
    return first / (first + boosted_gamma(rng, b))
