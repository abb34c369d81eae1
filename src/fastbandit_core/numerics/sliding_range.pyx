"""The least and the greatest of the latest values."""

from libc.math cimport INFINITY

from fastbandit_core.base.state cimport DERIVED


cdef class SlidingRange(Stateful):
    def __cinit__(self, const double[::1] ring not None):
        self.ring, self.least, self.greatest = ring, INFINITY, -INFINITY
        self.keep_real("least", &self.least, DERIVED)
        self.keep_real("greatest", &self.greatest, DERIVED)
        self.this_lap = self.keep_derived("this_lap", 2)
        self.last_lap = self.keep_derived("last_lap", (ring.shape[0], 2))
        self.array("last_lap")[:] = INFINITY, -INFINITY

    cdef void take(self, Py_ssize_t slot) noexcept nogil:
        cdef Py_ssize_t i
        cdef double value = self.ring[slot]
        self.this_lap[0] = min(self.this_lap[0], value) if slot > 0 else value
        self.this_lap[1] = max(self.this_lap[1], value) if slot > 0 else value
        self.least = min(self.this_lap[0], self.last_lap[slot, 0])
        self.greatest = max(self.this_lap[1], self.last_lap[slot, 1])
        if slot == self.ring.shape[0] - 1:
            for i in range(slot, 0, -1):
                self.last_lap[i - 1, 0] = min(self.last_lap[i, 0], self.ring[i])
                self.last_lap[i - 1, 1] = max(self.last_lap[i, 1], self.ring[i])
