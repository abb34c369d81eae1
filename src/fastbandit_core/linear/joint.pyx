"""The chance that each of some correlated normal scores is the highest."""

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport erfc, sqrt
from libc.string cimport memcpy, memmove

from fastbandit_core.kernels.table cimport kernels
from fastbandit_core.kernels.top cimport greatest
from fastbandit_core.linear.batch cimport Batch, begin_reading
from fastbandit_core.rng cimport fill_normal


cdef enum:
    TILE = 16  # draws made together, one to a lane

cdef double HOPELESS = 7.5  # standard deviations behind the leader: a chance of 3e-14
cdef double HUGE = 1e120


cdef class JointNormal:
    def __cinit__(self, Py_ssize_t n, Py_ssize_t depth):
        self.n, self.depth, self.stride = n, depth, tiled(depth)
        cdef Py_ssize_t work = (n + self.stride) * TILE + n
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
        cdef double length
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
        self.depth, self.stride = flat.depth, flat.stride
        memcpy(self.loadings, flat.loadings, self.n * self.stride * sizeof(double))
        return 0

    cdef int tally(self, Py_ssize_t draws, Rng *rng, double *out) except -1:
        if self.n < self.depth and 8 * self.n < draws:
            self.flatten()
        cdef double *normals = self.work
        cdef double *scores = normals + self.depth * TILE
        cdef double *column = scores + self.n * TILE
        cdef double cost = <double> self.n * self.depth + 40 * self.depth
        cdef Batch batch = begin_reading(draws * cost)
        cdef Py_ssize_t i, lane, winner
        cdef Py_ssize_t winners[TILE]
        while draws > 0:
            fill_normal(rng, self.depth * TILE, normals)
            kernels.product(self.loadings, self.n, self.depth, self.stride, normals, TILE, scores)
            kernels.lane_tops(scores, self.n, self.centres, winners)
            for lane in range(min(draws, TILE)):
                winner = winners[lane]
                if winner < 0:
                    for i in range(self.n):
                        column[i] = self.centres[i] + scores[i * TILE + lane]
                    winner = max(greatest(column, self.n, rng), 0)
                out[self.places[winner]] += 1
            draws -= TILE
            batch.spend(TILE * cost)
        return 0
