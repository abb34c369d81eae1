"""Random candidates near good points, for a local search of the acquisition function."""

import numpy as np

from libc.math cimport exp, log
from libc.stdint cimport uint64_t

from fastbandit_core.rng cimport Rng, below, normal, seed_stream, uniform


cdef class NeighbourSampler:
    """`cells` is each coordinate's number of values, or 0 if it is continuous."""

    cdef Rng rng
    cdef const double[::1] cells, lengths
    cdef const unsigned char[::1] unordered

    def __cinit__(self, cells, unordered, lengths, uint64_t seed):
        cdef uint64_t key[4]
        key[:] = [seed, 0, 0, 0]
        seed_stream(&self.rng, key, 0)
        self.cells, self.lengths = cells, lengths
        self.unordered = np.asarray(unordered, bool).view(np.uint8)
        if not self.cells.shape[0] == self.lengths.shape[0] == self.unordered.shape[0] > 0:
            raise ValueError("cells, unordered and lengths need an entry for each coordinate")

    def near(self, const double[:, ::1] starts not None, Py_ssize_t n, double least, double most):
        """Draw n points, each a log-uniform step of `least` to `most` length scales from a start.

        Each moves a random fraction of the coordinates, and at least one. So some keep most of what
        made a start good, even in many dimensions.
        """
        cdef Py_ssize_t i, j, forced, dim = self.cells.shape[0]
        if starts.shape[0] == 0 or starts.shape[1] != dim:
            raise ValueError(f"starts must hold points of {dim} entries")
        cdef double[:, ::1] out = np.empty((n, dim))
        cdef double step, fraction, span = log(most / least)
        for i in range(n):
            step, fraction = least * exp(span * uniform(&self.rng)), uniform(&self.rng)
            forced = below(&self.rng, dim)
            for j in range(dim):
                out[i, j] = starts[i % starts.shape[0], j]
                if j == forced or uniform(&self.rng) < fraction:
                    out[i, j] = self.move(j, out[i, j], step * self.lengths[j], j == forced)
        return out.base

    cdef double move(self, Py_ssize_t j, double x, double step, bint forced) noexcept:
        if self.unordered[j]:
            return uniform(&self.rng) if forced or uniform(&self.rng) < step else x
        if forced and self.cells[j] > 0:
            step = max(step, 1 / self.cells[j])
        return x + step * normal(&self.rng)
