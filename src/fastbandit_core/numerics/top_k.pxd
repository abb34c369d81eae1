from fastbandit_core.rng cimport Rng


# The places of the k highest of n merits, highest first, as an array. Ties fall at random.
cdef top_k(const double *merits, Py_ssize_t n, Py_ssize_t k, Rng *rng)
