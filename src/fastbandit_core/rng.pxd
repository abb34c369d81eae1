# The random generator (xoshiro256++) and the samplers built on it, inlined into each caller.

from libc.math cimport exp, fabs, log, sqrt
from libc.stdint cimport int64_t, uint64_t


cdef struct Rng:
    uint64_t words[4]


# A gamma shape, as the constants that Marsaglia and Tsang's method needs.
cdef struct Shape:
    double offset  # their d
    double step    # their c
    double boost   # 1 / shape where shape < 1, else 0


# Right edges of the ziggurats' layers, widest first.
cdef double normal_edges[257]
cdef double exponential_edges[257]

cdef void seed_stream(Rng *rng, const uint64_t *key, uint64_t stream) noexcept nogil
cdef double normal_outside(Rng *rng, int layer, double x) noexcept nogil
cdef double exponential_outside(Rng *rng, int layer, double x) noexcept nogil


cdef inline uint64_t next_bits(Rng *rng) noexcept nogil:
    cdef uint64_t a = rng.words[0], b = rng.words[1]
    cdef uint64_t c = rng.words[2] ^ a, d = rng.words[3] ^ b, total = a + rng.words[3]
    rng.words[0] = a ^ d
    rng.words[1] = b ^ c
    rng.words[2] = c ^ (b << 17)
    rng.words[3] = (d << 45) | (d >> 19)
    return ((total << 23) | (total >> 41)) + a


cdef inline double unit(uint64_t bits) noexcept nogil:
    return <int64_t> (bits >> 11) * (1.0 / 9007199254740992.0)


cdef inline double uniform(Rng *rng) noexcept nogil:
    """Uniform on [0, 1)."""
    return unit(next_bits(rng))


cdef inline Py_ssize_t below(Rng *rng, Py_ssize_t n) noexcept nogil:
    """Uniform on 0 .. n - 1."""
    return <Py_ssize_t> (uniform(rng) * n)


cdef inline double normal(Rng *rng) noexcept nogil:
    cdef uint64_t bits = next_bits(rng)
    cdef int layer = bits & 255
    cdef double x = (<int64_t> bits >> 11) * (1.0 / 4503599627370496.0) * normal_edges[layer]
    return x if fabs(x) < normal_edges[layer + 1] else normal_outside(rng, layer, x)


cdef inline double exponential(Rng *rng) noexcept nogil:
    cdef uint64_t bits = next_bits(rng)
    cdef int layer = bits & 255
    cdef double x = unit(bits) * exponential_edges[layer]
    return x if x < exponential_edges[layer + 1] else exponential_outside(rng, layer, x)


cdef inline Shape gamma_shape(double shape) noexcept nogil:
    cdef Shape result
    result.boost = 1 / shape if shape < 1 else 0
    result.offset = shape + (2.0 / 3 if shape < 1 else -1.0 / 3)
    result.step = 1 / sqrt(9 * result.offset)
    return result


cdef inline double boosted_gamma(Rng *rng, const Shape *shape) noexcept nogil:
    """Gamma(shape), or Gamma(shape + 1) where shape < 1."""
    cdef double x, root, cube, u
    while True:
        x = normal(rng)
        u = uniform(rng)
        root = 1 + shape.step * x
        cube = root * root * root
        # The log of the acceptance chance is at least -x^4 / (108 d min(root, 1)), by Taylor's
        # remainder. Unlike the usual squeeze this tightens as the shape grows.
        if (x * x) * (x * x) < 108 * shape.offset * u * min(root, 1.0):
            return shape.offset * cube
        if root > 0 and log(1 - u) < x * x / 2 + shape.offset * (1 - cube + log(cube)):
            return shape.offset * cube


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
    if a.boost + b.boost != 0:
        return 1 / (1 + exp(-log_odds(rng, a, b)))
    first = boosted_gamma(rng, a)
    return first / (first + boosted_gamma(rng, b))
