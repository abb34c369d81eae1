cimport cython

from fastbandit_core.rng cimport Rng
from fastbandit_core.base.state cimport Stateful


cdef enum Law:
    GAUSSIAN, SPHERE, CUBE, COORDINATE, SPARSE, MEMBER


# The matrix A of Ensemble++, one row per feature and one column per particle, and the laws of
# the random vectors that meet it.
@cython.final
cdef class Particles(Stateful):
    cdef Py_ssize_t dim, size, width  # `width` is `size`, padded
    cdef Py_ssize_t n_normals         # `size` if the index is Gaussian; else 0
    cdef Law index_law, perturbation_law, start_law
    cdef double[:, ::1] rows
    cdef double[::1] index, perturbation, move  # scratch, padded

    cdef void draw_index(self, Rng *rng) noexcept nogil
    # A row of the starting matrix, of mean square `variance`.
    cdef void draw_start(self, double variance, Rng *rng, double *out) noexcept nogil
    cdef void draw_centred(self, Rng *rng, double *out) noexcept nogil  # A times a fresh index
    cdef void project(self, const double *x) noexcept nogil        # move = A^T x
    # move = sqrt(noise) z - move, for a fresh perturbation z. A then gains gain * move^T.
    cdef void perturb(self, double noise, Rng *rng) noexcept nogil
    # The standard deviation of x . A zeta, or -1 if its law is not normal.
    cdef double deviation(self, const double *x) noexcept nogil
    cdef void copy_to(self, double *out, Py_ssize_t stride) noexcept
