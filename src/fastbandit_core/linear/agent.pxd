from fastbandit_core.linear.action_distribution cimport ActionDistribution
from fastbandit_core.linear.scorer cimport Scorer


# A Scorer with the user's calls.
cdef class LinearAgent(Scorer):
    cdef bint keeps_sparse  # whether sparse input goes to `ballot` and `update_sparse` as it is

    cdef open(self, ActionDistribution ballot, Py_ssize_t total, available, k)
    cdef link(self, products)  # the mean rewards, for an array of features times weights
    cdef update_sparse(self, str name, X, const double *rewards, Py_ssize_t n)
