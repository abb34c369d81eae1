from fastbandit_core.models.posterior cimport Posterior


# The rewards are Poisson counts, and each arm's mean is distributed as Gamma(shape) / rate.
cdef class GammaPosterior(Posterior):
    cdef const double[:] prior_shapes, prior_rates
    cdef double[::1] shapes, rates
