cimport cython

from fastbandit_core.base.interrupts cimport InterruptGuard
from fastbandit_core.numerics.streaming_qr cimport StreamingQR


# The rows of a long batch, which stay where the caller has them until the evidence is needed.
@cython.final
cdef class Backlog:
    cdef StreamingQR evidence
    cdef const double *rows
    cdef const double *rewards
    cdef InterruptGuard batch
    cdef Py_ssize_t done   # rows that are in the evidence
    cdef bint hopeful      # until the normal equations have once been unsafe

    cdef Py_ssize_t size, width, stride  # of the matrices: dim + 1, that padded, and as stored
    cdef void *memory
    cdef double *gram      # upper triangles, like the evidence's
    cdef double *root
    cdef double *tile      # padded rows, each with its reward

    @staticmethod
    cdef Backlog of(StreamingQR evidence, const double *rows, const double *rewards, InterruptGuard batch)
    cdef int fold(self, Py_ssize_t end) except -1  # bring in the rows before `end`
    cdef bint fold_by_gram(self, Py_ssize_t end) except -1  # or return False, with no change
    cdef int add_gram(self, const double *rows, Py_ssize_t n, bint is_triangle) except -1
    # Set `root` to the Cholesky factor of `gram`, less this share of its diagonal, if there is one.
    cdef bint factorise(self, double share) except -1
