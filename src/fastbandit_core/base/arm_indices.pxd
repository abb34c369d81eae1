cimport cython


# A list of checked arm indices. It is cheaper to make than an array, and no user can change it.
@cython.final
cdef class ArmIndices:
    cdef Py_ssize_t n
    cdef Py_ssize_t *at

    cdef array(self)

    cdef inline Py_ssize_t position_of(self, Py_ssize_t arm) noexcept:
        """The arm must be in the list."""
        cdef Py_ssize_t position = 0
        while self.at[position] != arm:
            position += 1
        return position


cdef ArmIndices put_in_order(ArmIndices arms, Py_ssize_t n_arms)
