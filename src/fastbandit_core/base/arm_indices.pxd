cimport cython


# Cheaper to make than an array, and no caller can change them.
@cython.final
cdef class ArmIndices:
    cdef Py_ssize_t n
    cdef Py_ssize_t *at

    cdef array(self)

    cdef inline Py_ssize_t position_of(self, Py_ssize_t arm) noexcept:
        """The arm must be among them."""
        cdef Py_ssize_t place = 0
        while self.at[place] != arm:
            place += 1
        return place


cdef ArmIndices put_in_order(ArmIndices arms, Py_ssize_t n_arms)
