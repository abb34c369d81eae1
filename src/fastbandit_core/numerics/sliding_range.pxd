cimport cython

from fastbandit_core.base.state cimport Stateful


# The extremes of a ring buffer that is filled from slot 0 on, in O(1) amortized time.
@cython.final
cdef class SlidingRange(Stateful):
    cdef double least, greatest
    cdef const double[::1] ring
    cdef double[::1] this_lap      # These are the two extremes since slot 0 was last written.
    cdef double[:, ::1] last_lap   # Row i has the extremes of the last lap's slots after i.

    cdef void take(self, Py_ssize_t slot) noexcept nogil  # Call this after writing each slot.
