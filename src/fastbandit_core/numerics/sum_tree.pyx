"""Drawing an arm in proportion to its mass, in O(log K)."""

from libc.math cimport INFINITY


cdef class SumTree(Stateful):
    def __cinit__(self, Py_ssize_t n_arms):
        self.n_arms = n_arms
        self.sums = self.keep_cache("sums", 2 * n_arms)

    cdef int validate_caches(self) except -1:
        self.require_range("sums", 0, INFINITY)
        self.sum_up()
        return 0
