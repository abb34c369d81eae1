cimport cython

from fastbandit_core.rng cimport Rng


cdef enum:
    LANES = 16  # draws made together, one to a column


# The row that is highest in each column of n x LANES scores, each row having a shift. Ties fall at
# random. `work` holds n numbers.
cdef void find_winners(
    const double *scores, const double *shifts, Py_ssize_t n, double *work, Rng *rng,
    Py_ssize_t *out,
) noexcept


# The scores of n options, where they are jointly normal: centres + loadings z, for `depth`
# independent standard normals z. Its maker fills in both arrays. It answers one question.
@cython.final
cdef class JointNormal:
    cdef Py_ssize_t n, depth, stride
    cdef double *centres
    cdef double *loadings    # a row to an option; zero from `depth` to `stride`
    cdef Py_ssize_t *places  # of the options that `narrow` has left
    cdef double *work

    # None if the squares of its numbers could overflow or vanish. It must pass this first.
    cdef JointNormal if_tame(self)
    # Leave out the options that cannot have the highest score. If at most two are left, set
    # their chances among the zeros of `out`, and return True.
    cdef bint narrow(self, double *out) noexcept
    # After that, add to `out` how often each option has the highest score in so many draws.
    cdef int tally(self, Py_ssize_t draws, Rng *rng, double *out) except -1
    cdef int flatten(self) except -1
