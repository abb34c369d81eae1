cimport cython

from fastbandit_core.base.arm_indices cimport ArmIndices


# The user's names for the arms, which are either labels or the indices 0 .. n - 1.
@cython.final
cdef class Arms:
    cdef Py_ssize_t n
    cdef tuple labels      # This is None if the arms were given as a count.
    cdef dict lookup       # This maps each label to its position.
    cdef object array      # `labels_at` makes this array of the labels on first use.
    cdef ArmIndices every  # `on_offer` makes this list of all the arms on first use.

    cdef Py_ssize_t position(self, arm) except -1
    # This is the slow path of `position`. Its errors call the arm `name`.
    cdef Py_ssize_t search(self, arm, str name) except -1
    cdef ArmIndices read(self, str name, arms)
    cdef ArmIndices read_integers(self, array)
    # Return the available arms in order and without repeats, or all the arms for None.
    cdef ArmIndices on_offer(self, available)
    # Return the position here of each of the other's arms. A missing arm is an error, or is given
    # the position -1 if `name` is None.
    cdef ArmIndices match(self, str name, Arms other)
    cdef labels_at(self, positions)  # Arms without labels are returned as their positions.
    cdef list listed(self)
