"""Drawing an arm in proportion to its mass, in O(log K)."""

from libc.math cimport INFINITY


cdef class SumTree(Part):
    def __cinit__(self, Py_ssize_t n_arms):
        self.n_arms = n_arms
        self.sums = self.keep("sums", 2 * n_arms)

    cdef int vet(self) except -1:
        self.within("sums", 0, INFINITY)
        self.sum_up()
        return 0
