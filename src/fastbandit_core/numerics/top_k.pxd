from fastbandit_core.rng cimport Rng


# Return an array of the positions of the k highest of n scores, highest first. Ties fall at random.
cdef top_k(const double *scores, Py_ssize_t n, Py_ssize_t k, Rng *rng)
