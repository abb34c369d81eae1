from fastbandit_core.models.posterior cimport Posterior


# The rewards are Gaussian, with a variance that is learned for each arm. Each mean is distributed
# as centre + width * t, where t is Student's, with `freedoms` degrees of freedom.
cdef class StudentPosterior(Posterior):
    cdef const double[:] prior_means, prior_variances  # A flat prior (warmup > 0) ignores these.
    cdef double[::1] centres, widths, freedoms
    cdef double least, greatest  # These are the extremes of the rewards that are remembered.
    cdef double fallback_scale   # An arm whose rewards are all equal assumes noise of this size.

    cdef double noise_variance(self, Py_ssize_t arm) noexcept nogil
