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


cdef inline void prepare_shapes(BetaPosterior posterior, Py_ssize_t arm) noexcept nogil:
    cdef double a = posterior.a[arm], b = posterior.b[arm]
    posterior.shapes[2 * arm], posterior.shapes[2 * arm + 1] = gamma_shape(a), gamma_shape(b)


cdef inline double softplus(double x) noexcept nogil:
    return max(x, 0.0) + log1p(exp(-fabs(x)))
