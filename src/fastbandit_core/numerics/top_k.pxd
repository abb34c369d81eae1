from fastbandit_core.rng cimport Rng


# Return an array of the positions of the k highest of n scores, highest first. Ties fall at random.
#
# The last slot may go instead to any position that is not in an earlier one, with probability
# explore / n for each. So each is in the slate at least as often as one choice would explore it.
cdef top_k(const double *scores, Py_ssize_t n, Py_ssize_t k, double explore, Rng *rng)
