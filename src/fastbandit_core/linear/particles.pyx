"""Ensemble++'s particles, and the laws of its indices and perturbations."""

from libc.math cimport sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.ud_covariance cimport padded
from fastbandit_core.rng cimport below, fill_normal, next_bits

from fastbandit_core.base import checks

LAWS = ("gaussian", "sphere", "cube", "coordinate", "sparse")


cdef void draw(Law law, Py_ssize_t n, double square, Rng *rng, double *out) noexcept nogil:
    """Fill a padded vector whose squared length is `square`, or for GAUSSIAN has that mean."""
    cdef Py_ssize_t i, other
    cdef uint64_t bits = 0
    cdef double found = n, scale
    if law == GAUSSIAN or law == SPHERE:
        fill_normal(rng, n, out)
        if law == SPHERE:
            kernels.row_dots(out, 1, padded(n), out, &found)
        scale = sqrt(square / found)
        for i in range(n):
            out[i] *= scale
    elif law == CUBE:
        scale = sqrt(square / n)
        for i in range(n):
            bits = next_bits(rng) if i % 64 == 0 else bits >> 1
            out[i] = scale * (2 * <int> (bits & 1) - 1)
    else:
        memset(out, 0, n * sizeof(double))
        i, bits, scale = below(rng, n), next_bits(rng), sqrt(square)
        if law == SPARSE and n > 1:
            other, scale = below(rng, n - 1), sqrt(square / 2)
            out[other + (other >= i)] = scale if bits & 2 else -scale
        out[i] = scale if bits & 1 or law == MEMBER else -scale


cdef class Particles(Stateful):
    def __cinit__(self, dict settings not None, Py_ssize_t default):
        if settings["particles"] is not None:
            settings["particles"] = checks.count("particles", settings["particles"], 1, 10**6)
        self.dim, self.size = settings["dim"], settings["particles"] or default
        self.width = padded(self.size)
        laws = (*LAWS, "member")
        self.index_law = <Law> <int> laws.index(checks.option("index", settings["index"], laws))
        self.perturbation_law = <Law> <int> laws.index(
            checks.option("perturbation", settings["perturbation"], LAWS)
        )
        start = checks.option("start", settings["start"], ("rows", "gaussian"))
        self.start_law = GAUSSIAN if start == "gaussian" else self.perturbation_law
        self.n_normals = self.size if self.index_law == GAUSSIAN else 0
        self.rows = self.keep_padded("factor", (self.dim, self.size), (self.dim, self.width))
        self.index, self.perturbation, self.move = aligned((3, self.width))

    cdef void draw_index(self, Rng *rng) noexcept nogil:
        draw(self.index_law, self.size, self.size, rng, &self.index[0])

    cdef void draw_start(self, double variance, Rng *rng, double *out) noexcept nogil:
        draw(self.start_law, self.size, variance, rng, out)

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
        draw(self.perturbation_law, self.size, 1, rng, z)
        for m in range(self.width):
            move[m] = sigma * z[m] - move[m]

    cdef double deviation(self, const double *x) noexcept nogil:
        cdef double variance
        if self.n_normals == 0:
            return -1
        self.project(x)
        kernels.row_squares(&self.move[0], 1, self.width, &variance)
        return sqrt(variance)

    cdef void copy_to(self, double *out, Py_ssize_t stride) noexcept:
        cdef Py_ssize_t j
        for j in range(self.dim):
            memcpy(out + j * stride, &self.rows[j, 0], self.size * sizeof(double))
