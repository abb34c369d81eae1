cimport cython


# The user's names for the arms: their positions 0 .. n - 1, or labels.
@cython.final
cdef class Arms:
    cdef Py_ssize_t n
    cdef tuple labels   # None for counted arms
    cdef dict lookup
    cdef object array   # the labels, for `named`; made on first use

    cdef Py_ssize_t position(self, arm) except -1
    cdef Py_ssize_t search(self, arm, str place) except -1
    cdef positions(self, str name, arms)  # a new intp array, checked
    cdef offered(self, available)
    cdef named(self, positions)           # an array of labels, or the positions themselves
    cdef list listed(self)
