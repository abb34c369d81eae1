cimport cython

from fastbandit_core.rng cimport Rng


cdef enum:
    LANES = 16  # This many draws are made together, one to a column.


# In each column of n x LANES scores, this finds the row whose score plus shift is highest. Ties
# fall at random. `work` holds n numbers.
cdef void argmax_by_lane(
    const double *scores, const double *shifts, Py_ssize_t n, double *work, Rng *rng,
    Py_ssize_t *out,
) noexcept


# The scores of n options, where they are jointly normal: means + loadings z, for `n_normals`
# independent standard normals z. Fill in both arrays, then call the methods once each, in order.
@cython.final
cdef class JointNormal:
    cdef Py_ssize_t n, n_normals, stride
    cdef double *means
    cdef double *loadings       # Each option has a row, which is zero from `n_normals` to `stride`.
    cdef Py_ssize_t *positions  # These are the options that `try_exact` has left.
    cdef double *work

    # This returns None if the squares of its numbers could overflow or underflow.
    cdef JointNormal if_well_scaled(self)
    # This drops the options that cannot have the highest score. If at most two are left, it writes
    # their probabilities among the zeros of `out`, and returns True.
    cdef bint try_exact(self, double *out) noexcept
    # This adds to `out` how often each option has the highest score in so many draws.
    cdef int count_best(self, Py_ssize_t draws, Rng *rng, double *out) except -1
    cdef int reduce_normals(self) except -1
