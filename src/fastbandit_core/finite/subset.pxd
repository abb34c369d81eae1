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
        if self.has(arm) != member:
            self.move(arm, self.size if member else self.size - 1)
            self.size += 1 if member else -1

    cdef inline void move(self, Py_ssize_t arm, Py_ssize_t place) noexcept nogil:
        """Swap the arm with the one at `place` in the order."""
        cdef Py_ssize_t other = self.order[place], vacated = self.places[arm]
        self.order[vacated], self.places[other] = other, vacated
        self.order[place], self.places[arm] = arm, place
