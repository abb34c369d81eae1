cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.state cimport Part


# A set of arms with O(1) changes. It starts full.
@cython.final
cdef class Subset(Part):
    cdef int64_t size
    cdef Py_ssize_t[::1] order   # all the arms: the members first, then the rest
    cdef Py_ssize_t[::1] places  # where each arm is in `order`

    cdef inline bint has(self, Py_ssize_t arm) noexcept nogil:
        return self.places[arm] < self.size

    cdef inline void put(self, Py_ssize_t arm, bint member) noexcept nogil:
        cdef Py_ssize_t place = self.places[arm], edge, other
        if (place < self.size) != member:
            edge = self.size if member else self.size - 1
            other = self.order[edge]
            self.order[place], self.places[other] = other, place
            self.order[edge], self.places[arm] = arm, edge
            self.size += 1 if member else -1
