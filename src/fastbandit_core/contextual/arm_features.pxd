cimport cython
from libc.stdint cimport int64_t, uint64_t

from fastbandit_core.base.state cimport Stateful


# The arms' own features, as sparse rows. Every arm also has an identity, which is a serial number
# that no later arm gets. An object is not changed once it is filled: `rearranged` makes another.
@cython.final
cdef class ArmFeatures(Stateful):
    cdef int64_t n_issued
    cdef dict state                 # These are the saved arrays, by name.
    cdef const int64_t[::1] serials  # They increase.
    cdef const uint64_t[::1] identities  # Each is the name of the feature that one arm alone has.
    cdef const int64_t[::1] starts   # Arm a's entries go from starts[a] to starts[a + 1].
    cdef const double[::1] values
    cdef const Py_ssize_t[::1] columns  # Each entry's name is at this place in `distinct`.
    cdef const uint64_t[::1] distinct

    cdef fill(self, dict state)
    # `sources` has each arm's old position, or -1 for a new one. Those come last, and `added` has
    # their tokens.
    cdef ArmFeatures rearranged(self, sources, list added)
