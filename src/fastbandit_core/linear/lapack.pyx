"""Large batches through SciPy's LAPACK and BLAS. SciPy loads slowly, so import this late.

They read matrices by column, and so see each of ours transposed.
"""

from libc.string cimport memcpy
from scipy.linalg.cython_blas cimport dgemm, dtrsm
from scipy.linalg.cython_lapack cimport dtpqrt

from fastbandit_core.linear.evidence cimport Evidence, Hopper
from fastbandit_core.linear.particles cimport Moves, Particles
from fastbandit_core.state cimport aligned


cdef enum:
    ROWS = 520   # to a fold: an odd number of cache lines
    FEWEST = 128  # under which the kernel is as quick
    PANEL = 32
    MOVES = 64


cdef class RowHopper(Hopper):
    cdef double[:, ::1] rows  # one to a column
    cdef double[:, ::1] work
    cdef int size, held
    cdef bint lowered  # the triangle lies transposed, as LAPACK wants it

    def __cinit__(self, int dim):
        self.size = dim + 1
        self.rows, self.work = aligned((dim + 1, ROWS)), aligned((2, PANEL * (dim + 1)))

    cdef void add(self, Evidence evidence, const double *x, double y, double root) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.size - 1):
            self.rows[j, self.held] = root * x[j]
        self.rows[self.size - 1, self.held] = root * y
        self.held += 1
        if self.held == ROWS:
            self.fold(evidence)

    cdef void fold(self, Evidence evidence) noexcept nogil:
        cdef int stride = evidence.triangle.shape[1], rows = ROWS, zero = 0, info
        cdef int panel = min(PANEL, self.size)
        if not self.lowered:
            self.transpose(evidence)
        dtpqrt(
            &self.held, &self.size, &zero, &panel, &evidence.triangle[0, 0], &stride,
            &self.rows[0, 0], &rows, &self.work[0, 0], &panel, &self.work[1, 0], &info,
        )
        self.held = 0

    cdef void transpose(self, Evidence evidence) noexcept nogil:
        cdef Py_ssize_t i, j
        for i in range(self.size):
            for j in range(i):
                evidence.triangle[i, j], evidence.triangle[j, i] = (
                    evidence.triangle[j, i], evidence.triangle[i, j]
                )
        self.lowered = not self.lowered

    cdef void empty(self, Evidence evidence) noexcept nogil:
        cdef double *row = &self.work[0, 0]
        cdef Py_ssize_t i, j
        if self.held >= FEWEST:
            self.fold(evidence)
        if self.lowered:
            self.transpose(evidence)
            self.mend(evidence)
        for i in range(self.held):
            for j in range(self.size):
                row[j] = self.rows[j, i]
            evidence.queue(row, row[self.size - 1], 1)
        self.held = 0

    cdef void mend(self, Evidence evidence) noexcept nogil:
        """Make the diagonal positive, and zero where it is only what rounding left of a dependent
        column. Such a row is folded in again by the kernel, which keeps count of the rank."""
        cdef double *squares = &self.work[0, 0]  # of each column
        cdef double *row
        cdef double sign
        cdef Py_ssize_t i, j
        for j in range(self.size):
            squares[j] = 0
        for i in range(self.size):
            row = &evidence.triangle[i, 0]
            sign = -1 if row[i] < 0 else 1
            for j in range(i, self.size):
                row[j] *= sign
                squares[j] += row[j] * row[j]
        # From the bottom up, a row meets only those that are mended already.
        for i in range(self.size - 1, -1, -1):
            row = &evidence.triangle[i, 0]
            if row[i] != 0 and row[i] * row[i] < 1e-26 * squares[i]:
                memcpy(&self.work[1, 0], row, self.size * sizeof(double))
                for j in range(i, self.size):
                    row[j] = 0
                evidence.queue(&self.work[1, 0], self.work[1, self.size - 1], 1)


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


cdef class MoveHopper(Moves):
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
