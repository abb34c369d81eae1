"""The chance that each of some correlated normal scores is the highest."""

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport erfc, sqrt
from libc.string cimport memcpy, memmove

from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.argmax cimport finite_argmax
from fastbandit_core.base.interrupts cimport InterruptGuard, begin_reading
from fastbandit_core.numerics.ud_covariance cimport padded
from fastbandit_core.rng cimport fill_normal

cdef double HOPELESS = 7.5  # standard deviations behind the leader: a chance of 3e-14
cdef double HUGE = 1e120


cdef void find_winners(
    const double *scores, const double *shifts, Py_ssize_t n, double *work, Rng *rng,
    Py_ssize_t *out,
) noexcept:
    cdef Py_ssize_t i, lane
    kernels.lane_tops(scores, n, LANES, shifts, out)
    for lane in range(LANES):
        if out[lane] < 0:
            for i in range(n):
                work[i] = shifts[i] + scores[i * LANES + lane]
            out[lane] = max(finite_argmax(work, n, rng), 0)


cdef class JointNormal:
    def __cinit__(self, Py_ssize_t n, Py_ssize_t depth):
        self.n, self.depth, self.stride = n, depth, padded(depth)
        cdef Py_ssize_t work = (n + self.stride) * LANES + n
        self.centres = <double *> PyMem_Calloc(n * (self.stride + 2) + work + 8, sizeof(double))
        if self.centres == NULL:
            raise MemoryError
        self.places = <Py_ssize_t *> (self.centres + n)
        self.loadings = <double *> (<size_t> (self.centres + 2 * n + 7) & ~(<size_t> 63))
        self.work = self.loadings + n * self.stride

    def __dealloc__(self):
        PyMem_Free(self.centres)

    cdef JointNormal if_tame(self):
        cdef Py_ssize_t size = self.n * self.stride
        cdef bint tame = kernels.all_within(self.centres, self.n, HUGE) and (
            kernels.all_within(self.loadings, size, HUGE)
            and not kernels.all_within(self.loadings, size, 1 / HUGE)
        )
        return self if tame else None

    cdef bint narrow(self, double *out) noexcept:
        """Scores become leads over the likeliest option, so a common offset costs no digits."""
        cdef Py_ssize_t i, ties, kept = 0, leader = kernels.find_top(self.centres, self.n, &ties)
        cdef double *row
        cdef double variance, gap, minus = -1, upset = 0, top = self.centres[leader]
        memcpy(self.work, self.loadings + leader * self.stride, self.stride * sizeof(double))
        for i in range(self.n):
            row, gap = self.loadings + i * self.stride, top - self.centres[i]
            kernels.add_outer(row, 1, self.stride, &minus, self.work)
            kernels.row_squares(row, 1, self.stride, &variance)
            if gap > HOPELESS * sqrt(variance):
                continue
            if i != leader and kept < 2:
                upset = erfc(gap / sqrt(2 * variance)) / 2 if gap > 0 else 0.5
            memmove(self.loadings + kept * self.stride, row, self.stride * sizeof(double))
            self.centres[kept], self.places[kept] = -gap, i
            kept += 1
        self.n = kept
        for i in range(kept if kept <= 2 else 0):
            out[self.places[i]] = 1 - upset if self.places[i] == leader else upset
        return kept <= 2

    cdef int flatten(self) except -1:
        """Find loadings on n normals that give the same law, by Gram and Schmidt's method."""
        cdef JointNormal flat = JointNormal(self.n, self.n)
        cdef double *axis = self.work
        cdef double *parts = self.work + self.stride
        cdef double length, cost = 4.0 * self.n * self.stride
        cdef InterruptGuard batch = begin_reading(self.n * cost)
        cdef Py_ssize_t i, j
        for j in range(self.n):
            kernels.row_squares(self.loadings + j * self.stride, 1, self.stride, &length)
            length = 1 / sqrt(length) if length > 1e-290 else 0
            for i in range(self.stride):
                axis[i] = length * self.loadings[j * self.stride + i]
            kernels.row_dots(self.loadings, self.n, self.stride, axis, parts)
            for i in range(self.n):
                flat.loadings[i * flat.stride + j], parts[i] = parts[i], -parts[i]
            kernels.add_outer(self.loadings, self.n, self.stride, parts, axis)
            batch.spend(cost)
        self.depth, self.stride = flat.depth, flat.stride
        memcpy(self.loadings, flat.loadings, self.n * self.stride * sizeof(double))
        return 0

    cdef int tally(self, Py_ssize_t draws, Rng *rng, double *out) except -1:
        if self.n < self.depth and 8 * self.n < draws:
            self.flatten()
        cdef double *normals = self.work
        cdef double *scores = normals + self.depth * LANES
        cdef double cost = <double> self.n * self.depth + 40 * self.depth
        cdef InterruptGuard batch = begin_reading(draws * cost)
        cdef Py_ssize_t lane
        cdef Py_ssize_t winners[LANES]
        while draws > 0:
            fill_normal(rng, self.depth * LANES, normals)
            kernels.product(self.loadings, self.n, self.depth, self.stride, normals, LANES, scores)
            find_winners(scores, self.centres, self.n, scores + self.n * LANES, rng, winners)
            for lane in range(min(draws, LANES)):
                out[self.places[winners[lane]]] += 1
            draws -= LANES
            batch.spend(LANES * cost)
        return 0
