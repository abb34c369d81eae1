"""Drawing an arm in proportion to its mass, in O(log K)."""


cdef class SumTree(Part):
    def __cinit__(self, Py_ssize_t n_arms):
        self.n_arms = n_arms
        self.sums = self.keep("sums", 2 * n_arms)
