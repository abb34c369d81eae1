"""A bound on the largest eigenvalue, from a few products of matrices."""

from libc.math cimport pow, sqrt
from libc.string cimport memset

from fastbandit_core.numerics.kernels.table cimport kernels


cdef void gram(const double *V, Py_ssize_t n, Py_ssize_t width, double *out) noexcept nogil:
    cdef Py_ssize_t i
    memset(out, 0, width * width * sizeof(double))
    for i in range(0, width, 8):
        kernels.add_cross(V + i, width, V, width, n, width, 1, out + i * width, width)


cdef double eigenvalue_bound(
    double *V, Py_ssize_t n, Py_ssize_t width, double *work
) noexcept nogil:
    """The sum of the eigenvalues' eighth powers is the squared norm of the fourth power."""
    cdef double trace, total
    cdef Py_ssize_t i
    kernels.row_squares(V, 1, n * width, &trace)
    cdef double scale = 1 / sqrt(trace)  # Without this, the powers could overflow or vanish.
    for i in range(n * width):
        V[i] *= scale
    gram(V, n, width, work)
    gram(work, n, width, V)
    gram(V, n, width, work)
    kernels.row_squares(work, 1, n * width, &total)
    return trace * pow(total, 0.125)
