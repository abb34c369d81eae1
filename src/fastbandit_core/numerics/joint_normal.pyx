"""The probability that each of some correlated normal scores is the highest."""

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport erfc, sqrt
from libc.string cimport memcpy, memmove

from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.argmax cimport finite_argmax
from fastbandit_core.base.interrupts cimport InterruptGuard, guard_reading
from fastbandit_core.numerics.ud_covariance cimport padded
from fastbandit_core.rng cimport fill_normal

cdef double NEGLIGIBLE = 7.5  # So many standard deviations behind, the probability is 3e-14.
cdef double HUGE = 1e120


cdef void argmax_by_lane(
    const double *scores, const double *shifts, Py_ssize_t n, double *work, Rng *rng,
    Py_ssize_t *out,
) noexcept:
    cdef Py_ssize_t i, lane
    kernels.lane_argmax(scores, n, LANES, shifts, out)
    for lane in range(LANES):
        if out[lane] < 0:
            for i in range(n):
                work[i] = shifts[i] + scores[i * LANES + lane]
            out[lane] = max(finite_argmax(work, n, rng), 0)


cdef class JointNormal:
    def __cinit__(self, Py_ssize_t n, Py_ssize_t n_normals):
        self.n, self.n_normals, self.stride = n, n_normals, padded(n_normals)
        cdef Py_ssize_t work = (n + self.stride) * LANES + n
        self.means = <double *> PyMem_Calloc(n * (self.stride + 2) + work + 8, sizeof(double))
        if self.means == NULL:
            raise MemoryError
        self.positions = <Py_ssize_t *> (self.means + n)
        self.loadings = <double *> (<size_t> (self.means + 2 * n + 7) & ~(<size_t> 63))
        self.work = self.loadings + n * self.stride

    def __dealloc__(self):
        PyMem_Free(self.means)

    cdef JointNormal if_well_scaled(self):
        cdef Py_ssize_t size = self.n * self.stride
        cdef bint is_safe = kernels.all_within(self.means, self.n, HUGE) and (
            kernels.all_within(self.loadings, size, HUGE)
            and not kernels.all_within(self.loadings, size, 1 / HUGE)
        )
        return self if is_safe else None

    cdef bint try_exact(self, double *out) noexcept:
        """Scores become leads over the likeliest option, so a common offset costs no digits."""
        cdef Py_ssize_t i, ties, kept = 0, leader = kernels.find_top(self.means, self.n, &ties)
        cdef double *row
        cdef double variance, gap, minus = -1, runner_up = 0, top = self.means[leader]
        memcpy(self.work, self.loadings + leader * self.stride, self.stride * sizeof(double))
        for i in range(self.n):
            row, gap = self.loadings + i * self.stride, top - self.means[i]
            kernels.add_outer(row, 1, self.stride, &minus, self.work)
            kernels.row_squares(row, 1, self.stride, &variance)
            if gap > NEGLIGIBLE * sqrt(variance):
                continue
            if i != leader and kept < 2:
                runner_up = erfc(gap / sqrt(2 * variance)) / 2 if gap > 0 else 0.5
            memmove(self.loadings + kept * self.stride, row, self.stride * sizeof(double))
            self.means[kept], self.positions[kept] = -gap, i
            kept += 1
        self.n = kept
        for i in range(kept if kept <= 2 else 0):
            out[self.positions[i]] = 1 - runner_up if self.positions[i] == leader else runner_up
        return kept <= 2

    cdef int reduce_normals(self) except -1:
        """Find loadings on n normals that give the same distribution, by Gram-Schmidt."""
        cdef JointNormal reduced = JointNormal(self.n, self.n)
        cdef double *axis = self.work
        cdef double *parts = self.work + self.stride
        cdef double length, cost = 4.0 * self.n * self.stride
        cdef InterruptGuard guard = guard_reading(self.n * cost)
        cdef Py_ssize_t i, j
        for j in range(self.n):
            kernels.row_squares(self.loadings + j * self.stride, 1, self.stride, &length)
            length = 1 / sqrt(length) if length > 1e-290 else 0
            for i in range(self.stride):
                axis[i] = length * self.loadings[j * self.stride + i]
            kernels.row_dots(self.loadings, self.n, self.stride, axis, parts)
            for i in range(self.n):
                reduced.loadings[i * reduced.stride + j], parts[i] = parts[i], -parts[i]
            kernels.add_outer(self.loadings, self.n, self.stride, parts, axis)
            guard.poll(cost)
        self.n_normals, self.stride = reduced.n_normals, reduced.stride
        memcpy(self.loadings, reduced.loadings, self.n * self.stride * sizeof(double))
        return 0

    cdef int count_best(self, Py_ssize_t draws, Rng *rng, double *out) except -1:
        if self.n < self.n_normals and 8 * self.n < draws:
            self.reduce_normals()
        cdef double *normals = self.work
        cdef double *scores = normals + self.n_normals * LANES
        cdef double cost = <double> self.n * self.n_normals + 40 * self.n_normals
        cdef InterruptGuard guard = guard_reading(draws * cost)
        cdef Py_ssize_t lane
        cdef Py_ssize_t best[LANES]
        while draws > 0:
            fill_normal(rng, self.n_normals * LANES, normals)
            kernels.product(
                self.loadings, self.n, self.n_normals, self.stride, normals, LANES, scores
            )
            argmax_by_lane(scores, self.means, self.n, scores + self.n * LANES, rng, best)
            for lane in range(min(draws, LANES)):
                out[self.positions[best[lane]]] += 1
            draws -= LANES
            guard.poll(LANES * cost)
        return 0
