"""Ensemble++'s large batches, through SciPy's BLAS. SciPy loads slowly, so import this late.

BLAS reads matrices by column, and so sees each of ours transposed.
"""

from libc.string cimport memcpy
from scipy.linalg.cython_blas cimport dgemm, dtrsm

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.linear.particles cimport Moves, Particles


cdef enum:
    MOVES = 64


cdef void multiply(
    char *turn_left, char *turn_right, int depth, double sign, double[:, ::1] left,
    double[:, ::1] right, double kept, double[:, ::1] out, int n_rows, int n_columns,
) noexcept nogil:
    """out = kept out + sign left right, where "T" transposes a factor."""
    cdef int left_stride = left.shape[1], right_stride = right.shape[1], stride = out.shape[1]
    dgemm(
        turn_right, turn_left, &n_columns, &n_rows, &depth, &sign, &right[0, 0], &right_stride,
        &left[0, 0], &left_stride, &kept, &out[0, 0], &stride,
    )


cdef class BlasMoves(Moves):
    """Row i moves A by gain_i move_i^T, where move_i is its noise less A^T x_i as A is by then:

    move_i + sum over j < i of (x_i . gain_j) move_j = noise_i - A^T x_i, for A as it was at first.
    """

    cdef double[:, ::1] rows, gains, moves, overlaps

    def __cinit__(self, Py_ssize_t dim, Py_ssize_t width):
        self.rows, self.gains = aligned((2, MOVES, dim))
        self.moves, self.overlaps = aligned((MOVES, width)), aligned((MOVES, MOVES))

    cdef void add(self, Particles particles, const double *x, const double *gain) noexcept nogil:
        memcpy(&self.rows[self.held, 0], x, particles.dim * sizeof(double))
        memcpy(&self.gains[self.held, 0], gain, particles.dim * sizeof(double))
        memcpy(&self.moves[self.held, 0], &particles.move[0], particles.width * sizeof(double))
        self.held += 1
        if self.held == MOVES:
            self.empty(particles)

    cdef void empty(self, Particles particles) noexcept nogil:
        cdef int n = self.held, dim = particles.dim, width = particles.width, stride = MOVES
        cdef double one = 1
        multiply(b"N", b"N", dim, -1, self.rows, particles.rows, 1, self.moves, n, width)
        multiply(b"N", b"T", dim, 1, self.rows, self.gains, 0, self.overlaps, n, n)
        dtrsm(
            b"R", b"U", b"N", b"U", &width, &n, &one, &self.overlaps[0, 0], &stride,
            &self.moves[0, 0], &width,
        )
        multiply(b"T", b"N", n, 1, self.gains, self.moves, 1, particles.rows, dim, width)
        self.held = 0
