from libc.math cimport exp, fabs, log1p

from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.rng cimport Shape


# Rewards from low to high count as fractions of a success. Draws are on the scale from 0 to 1.
cdef class BetaPosterior(Posterior):
    cdef const double[::1] prior_a, prior_b
    cdef double[::1] a, b
    cdef Shape *shapes  # for each arm, that of a and then that of b


cdef inline double softplus(double x) noexcept nogil:
    return max(x, 0.0) + log1p(exp(-fabs(x)))
