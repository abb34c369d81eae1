from fastbandit_core.models.posterior cimport Posterior


# Poisson counts: each mean is Gamma(shape) / rate.
cdef class GammaPosterior(Posterior):
    cdef const double[:] prior_shapes, prior_rates
    cdef double[::1] shapes, rates
