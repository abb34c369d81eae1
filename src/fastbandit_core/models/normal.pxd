from fastbandit_core.models.posterior cimport Posterior


# Gaussian rewards of known noise, which is `scale`.
cdef class NormalPosterior(Posterior):
    cdef const double[:] prior_means
    cdef const double[:] prior_weights  # in rewards; 0 for a flat prior
    cdef double[::1] centres, deviations
