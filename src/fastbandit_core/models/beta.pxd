from libc.math cimport exp, fabs, log1p

from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.rng cimport Shape, gamma_shape


# A reward between low and high counts as a fraction of a success. Draws lie between 0 and 1.
cdef class BetaPosterior(Posterior):
    cdef const double[:] prior_a, prior_b
    cdef double[::1] a, b
    # These are the gamma sampler's constants for each arm's a and b. An offset of 0 in the first
    # of a pair marks it as stale.
    cdef Shape *shapes


# Return a bound on `tail_mass` at x for every Beta distribution whose mean is at most Beta(a, b)'s,
# whose shapes add up to at least a + b, and whose shapes are at most most_a and most_b.
cdef double envelope_bound(
    double a, double b, double most_a, double most_b, double x
) noexcept nogil


cdef inline void count_successes(BetaPosterior self, Py_ssize_t arm) noexcept nogil:
    cdef double weight = self.weights[arm]
    cdef double successes = self.totals[arm] + self.compensation[arm] - weight * self.low
    if self.scale != 1:
        successes /= self.scale
    successes = min(max(successes, 0.0), weight)
    self.a[arm] = self.prior_a[arm] + successes
    self.b[arm] = self.prior_b[arm] + (weight - successes)


cdef inline void prepare_shapes(BetaPosterior posterior, Py_ssize_t arm) noexcept nogil:
    cdef double a = posterior.a[arm], b = posterior.b[arm]
    posterior.shapes[2 * arm], posterior.shapes[2 * arm + 1] = gamma_shape(a), gamma_shape(b)


cdef inline double softplus(double x) noexcept nogil:
    return max(x, 0.0) + log1p(exp(-fabs(x)))
