cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.base.state cimport Stateful


# A set of arms that changes in O(1). It starts full. With `is_data`, its members are saved as
# data; otherwise its owner fills it in `rebuild_caches`.
@cython.final
cdef class Subset(Stateful):
    cdef int64_t size
    cdef Py_ssize_t[::1] order      # This lists all the arms, with the members first.
    cdef Py_ssize_t[::1] positions  # This says where each arm is in `order`.
    cdef bint is_data

    cdef inline bint has(self, Py_ssize_t arm) noexcept nogil:
        return self.positions[arm] < self.size

    cdef inline void put(self, Py_ssize_t arm, bint member) noexcept nogil:
        if self.has(arm) != member:
            self.move(arm, self.size if member else self.size - 1)
            self.size += 1 if member else -1

    cdef inline void move(self, Py_ssize_t arm, Py_ssize_t position) noexcept nogil:
        """Swap the arm with the one at this position in the order."""
        cdef Py_ssize_t other = self.order[position], vacated = self.positions[arm]
        self.order[vacated], self.positions[other] = other, vacated
        self.order[position], self.positions[arm] = arm, position
