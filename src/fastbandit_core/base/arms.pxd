cimport cython

from fastbandit_core.base.arm_indices cimport ArmIndices


# The user's names for the arms: their positions 0 .. n - 1, or labels.
@cython.final
cdef class Arms:
    cdef Py_ssize_t n
    cdef tuple labels   # None for counted arms
    cdef dict lookup
    cdef object array   # the labels, for `labels_at`; made on first use
    cdef ArmIndices every   # likewise

    cdef Py_ssize_t position(self, arm) except -1
    cdef Py_ssize_t search(self, arm, str place) except -1
    cdef ArmIndices read(self, str name, arms)
    cdef ArmIndices read_integers(self, array)
    cdef ArmIndices on_offer(self, available)  # distinct and in order; all the arms for None
    # Where each of the other's arms is here. One that is not is an error, or with no name, -1.
    cdef ArmIndices match(self, str name, Arms other)
    cdef labels_at(self, positions)            # an array of labels, or the positions themselves
    cdef list listed(self)
