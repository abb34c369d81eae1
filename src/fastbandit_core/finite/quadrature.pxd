from fastbandit_core.models.posterior cimport Posterior


# Set out[i] to the posterior probability that arms[i] has the highest mean of the n listed, or the
# lowest if sign is -1. The absolute error is about 1e-9.
cdef int probabilities_best(
    Posterior posterior, const Py_ssize_t *arms, Py_ssize_t n, double sign, double *out
) except -1
