from libc.math cimport exp, fabs, log1p

from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.rng cimport Shape, gamma_shape


# Rewards from low to high count as fractions of a success. Draws are on the scale from 0 to 1.
cdef class BetaPosterior(Posterior):
    cdef const double[:] prior_a, prior_b
    cdef double[::1] a, b
    cdef Shape *shapes  # each arm's for a and for b; the first has an offset of 0 until known


cdef inline void prepare(BetaPosterior law, Py_ssize_t arm) noexcept nogil:
    cdef double a = law.a[arm], b = law.b[arm]
    law.shapes[2 * arm], law.shapes[2 * arm + 1] = gamma_shape(a), gamma_shape(b)


cdef inline double softplus(double x) noexcept nogil:
    return max(x, 0.0) + log1p(exp(-fabs(x)))
