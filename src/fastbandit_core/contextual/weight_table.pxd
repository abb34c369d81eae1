cimport cython
from libc.stdint cimport uint32_t, uint64_t

from fastbandit_core.base.state cimport Stateful


cdef enum:
    N_PRIORS = 4  # Every weight is learned under this many priors at once.
    WINDOW = 16   # A weight lies fewer than this many slots after the one that its name points to.


cdef struct Weight:
    double mean[N_PRIORS]
    double variance[N_PRIORS]


# The weights that have been updated, by name, in a hash table with linear probing. It doubles until
# it has `max_slots`. From then on, a new weight may take the slot of one that was seldom updated.
@cython.final
cdef class WeightTable(Stateful):
    cdef Py_ssize_t n_used, n_slots, max_slots
    cdef int shift           # A name shifted by this many bits is its first slot.
    cdef uint64_t *names     # Names are odd, and an empty slot has 0.
    cdef uint32_t *updates
    cdef uint32_t *places    # Each slot's weight is at this place in `weights`.
    cdef Weight *weights     # These lie together, so that doubling the table touches little memory.
    cdef tuple arrays        # These own the memory.

    cdef allocate(self, Py_ssize_t n_slots)
    cdef int reserve(self, Py_ssize_t n) except -1  # Call this before claiming n weights.
    # This returns the weight and counts an update. A new one has mean zero and these variances.
    cdef Weight *claim(self, uint64_t name, const double *variances) noexcept

    cdef inline Weight *at(self, Py_ssize_t slot) noexcept:
        return &self.weights[self.places[slot]]

    cdef inline Py_ssize_t find(self, uint64_t name) noexcept:
        """Return the weight's slot, or -1."""
        name |= 1
        cdef Py_ssize_t slot, first = name >> self.shift
        slot = first + (self.names[first] != name)  # Most are in these two, and this has no branch.
        if self.names[slot] == name:
            return slot
        for slot in range(first, first + WINDOW):
            if self.names[slot] == name:
                return slot
            if self.names[slot] == 0:
                break
        return -1
