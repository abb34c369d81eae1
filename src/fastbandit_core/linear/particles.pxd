cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.numerics.stack cimport Stack
from fastbandit_core.rng cimport Rng


cdef enum Distribution:
    GAUSSIAN, SPHERE, CUBE, COORDINATE, SPARSE, MEMBER


# The matrix A of Ensemble++, with a row for each feature and a column for each particle, and the
# distributions of the random vectors that it meets.
@cython.final
cdef class Particles(Stack):
    cdef Py_ssize_t dim, size, width  # There are `size` particles, padded to `width`.
    cdef Py_ssize_t n_normals         # This is `size` if the index is Gaussian, and otherwise 0.
    cdef Distribution index_kind, perturbation_kind, start_kind
    cdef double[:, ::1] rows
    cdef int64_t *n_copies            # This many last columns began as copies of the first ones.
    cdef double[::1] index, perturbation, move  # These are padded scratch space.

    cdef void seek(self, Py_ssize_t member) noexcept nogil
    cdef void draw_index(self, Rng *rng) noexcept nogil
    # This draws n entries of a starting row. A whole row's squared length averages `variance`.
    cdef void draw_start(self, double variance, Py_ssize_t n, Rng *rng, double *out) noexcept nogil
    cdef void draw_centred(self, Rng *rng, double *out) noexcept nogil  # This is A times an index.
    cdef void project(self, const double *x) noexcept nogil             # This sets move = A^T x.
    # This sets move = sqrt(noise) z - move, for a new perturbation z. A then gains gain move^T.
    cdef void perturb(self, double noise, Rng *rng) noexcept nogil
    # This is the standard deviation of x . A index, or -1 if that is not normal.
    cdef double score_sd(self, const double *x) noexcept nogil
    # These give that standard deviation, and a draw of x . A index, once move = A^T x.
    cdef double move_sd(self) noexcept nogil
    cdef double draw_along_move(self, Rng *rng) noexcept nogil
    cdef void copy_to(self, double *out, Py_ssize_t stride) noexcept
