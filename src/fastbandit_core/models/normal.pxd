from fastbandit_core.models.posterior cimport Posterior


# The rewards are Gaussian, and `scale` is their known standard deviation.
cdef class NormalPosterior(Posterior):
    cdef const double[:] prior_means
    cdef const double[:] prior_weights  # The prior counts as this many rewards, or 0 if flat.
    cdef double[::1] centres, deviations  # These are the posterior means and standard deviations.
