from fastbandit_core.models.posterior cimport Posterior


# Gaussian rewards whose noise is learned per arm: each mean is centre + width * t(freedom).
cdef class StudentPosterior(Posterior):
    cdef const double[:] prior_means, prior_variances  # unused where warmup > 0: a flat prior
    cdef double[::1] centres, widths, freedoms
    cdef double least, greatest  # of all arms' rewards so far
    cdef double borrowed         # the noise assumed for an arm whose rewards are all equal

    cdef double noise_variance(self, Py_ssize_t arm) noexcept nogil
