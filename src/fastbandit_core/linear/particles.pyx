"""Ensemble++'s particles, and the distributions of its indices and perturbations."""

import numpy as np

from libc.math cimport sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.ud_covariance cimport padded
from fastbandit_core.rng cimport below, fill_normal, next_bits

from fastbandit_core.base import checks

KINDS = ("gaussian", "sphere", "cube", "coordinate", "sparse")


cdef void draw(
    Distribution kind, Py_ssize_t n, double square, Rng *rng, double *out
) noexcept nogil:
    """Fill a padded vector whose squared length is `square`, exactly or on average."""
    cdef Py_ssize_t i, other
    cdef uint64_t bits = 0
    cdef double found = n, scale
    if kind == GAUSSIAN or kind == SPHERE:
        fill_normal(rng, n, out)
        if kind == SPHERE:
            kernels.row_dots(out, 1, padded(n), out, &found)
        scale = sqrt(square / found)
        for i in range(n):
            out[i] *= scale
    elif kind == CUBE:
        scale = sqrt(square / n)
        for i in range(n):
            bits = next_bits(rng) if i % 64 == 0 else bits >> 1
            out[i] = scale * (2 * <int> (bits & 1) - 1)
    else:
        memset(out, 0, n * sizeof(double))
        i, bits, scale = below(rng, n), next_bits(rng), sqrt(square)
        if kind == SPARSE and n > 1:
            other, scale = below(rng, n - 1), sqrt(square / 2)
            out[other + (other >= i)] = scale if bits & 2 else -scale
        out[i] = scale if bits & 1 or kind == MEMBER else -scale


cdef class Particles(Stack):
    def __cinit__(self, dict settings not None, Py_ssize_t default, tuple stack_shape):
        self.set_stack(stack_shape)
        if settings["particles"] is not None:
            settings["particles"] = checks.count("particles", settings["particles"], 1, 10**6)
        self.dim, self.size = settings["dim"], settings["particles"] or default
        self.width = padded(self.size)
        kinds = (*KINDS, "member")
        self.index_kind = <Distribution> <int> kinds.index(
            checks.option("index", settings["index"], kinds)
        )
        self.perturbation_kind = <Distribution> <int> kinds.index(
            checks.option("perturbation", settings["perturbation"], KINDS)
        )
        start = checks.option("start", settings["start"], ("rows", "gaussian"))
        self.start_kind = GAUSSIAN if start == "gaussian" else self.perturbation_kind
        self.n_normals = self.size if self.index_kind == GAUSSIAN else 0
        self.rows = self.keep_each("factor", (self.dim, self.size), (self.dim, self.width))
        self.n_copies = <int64_t *> self.keep_structs("copies", ("n_copies#",), sizeof(int64_t))
        self.index, self.perturbation, self.move = aligned((3, self.width))

    cdef int validate_state(self) except -1:
        return self.require_each("n_copies", 0, self.size)

    cdef void seek(self, Py_ssize_t member) noexcept nogil:
        self.rows._data += (member - self.member) * self.dim * self.rows.strides[0]
        self.n_copies += member - self.member
        self.member = member

    cdef void draw_index(self, Rng *rng) noexcept nogil:
        draw(self.index_kind, self.size, self.size, rng, &self.index[0])

    cdef void draw_start(self, double variance, Py_ssize_t n, Rng *rng, double *out) noexcept nogil:
        draw(self.start_kind, n, variance * (<double> n / self.size), rng, out)

    cdef void draw_centred(self, Rng *rng, double *out) noexcept nogil:
        self.draw_index(rng)
        kernels.row_dots(&self.rows[0, 0], self.dim, self.width, &self.index[0], out)

    cdef void project(self, const double *x) noexcept nogil:
        memset(&self.move[0], 0, self.width * sizeof(double))
        kernels.add_rows(&self.rows[0, 0], self.dim, self.width, x, &self.move[0])

    cdef void perturb(self, double noise, Rng *rng) noexcept nogil:
        cdef double *z = &self.perturbation[0]
        cdef double *move = &self.move[0]
        cdef double sigma = sqrt(noise)
        cdef Py_ssize_t m
        draw(self.perturbation_kind, self.size, 1, rng, z)
        for m in range(self.width):
            move[m] = sigma * z[m] - move[m]

    cdef double score_sd(self, const double *x) noexcept nogil:
        self.project(x)
        return self.move_sd()

    cdef double move_sd(self) noexcept nogil:
        cdef double variance
        kernels.row_squares(&self.move[0], 1, self.width, &variance)
        return sqrt(variance) if self.n_normals > 0 else -1

    cdef double draw_along_move(self, Rng *rng) noexcept nogil:
        cdef double product
        self.draw_index(rng)
        kernels.row_dots(&self.move[0], 1, self.width, &self.index[0], &product)
        return product

    cdef void copy_to(self, double *out, Py_ssize_t stride) noexcept:
        cdef Py_ssize_t j
        for j in range(self.dim):
            memcpy(out + j * stride, &self.rows[j, 0], self.size * sizeof(double))

    def last_draws(self):
        """Return the latest index and perturbation, so that tests can repeat the algebra."""
        return np.array([self.index, self.perturbation])[:, :self.size]
