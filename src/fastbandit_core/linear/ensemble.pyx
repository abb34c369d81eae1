"""Ensemble++ with the exact gain (Li, Xu, Wang and Luo, 2025)."""

from libc.string cimport memcpy, memset

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.linear.particle_posterior cimport particle_factor
from fastbandit_core.linear.particles cimport Particles
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.linear.ridge cimport RidgePosterior
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.ud_covariance cimport padded
from fastbandit_core.rng cimport Rng

cdef double BAND_COST = 1.3e8  # One update draws particles afresh up to this cost, about 5 ms.
cdef Py_ssize_t MIN_BAND = 64


cdef class EnsemblePosterior(RidgePosterior):
    """Particles that follow the exact posterior, by the Kalman gain that its own update yields.

    A refit draws them afresh from that posterior. If they are too many for one update, it draws one
    band of columns and fills the rest with copies, which the next updates replace a band at a time.
    """

    cdef Particles particles
    cdef Py_ssize_t band
    cdef double[:, ::1] normals, product  # These are scratch space for a band.

    def __cinit__(self, settings):
        particles = Particles(settings, max(16, 2 * self.dim), self.stack_shape)
        self.particles = self.keep_part("particles", particles)
        self.band = max(MIN_BAND, padded(<Py_ssize_t> (2 * BAND_COST / self.dim / self.dim)))
        if self.band > self.particles.width or not self.refits:
            self.band = self.particles.width
        self.normals, self.product = aligned((self.dim, self.band)), aligned((8, self.band))
        self.cost += 2 * (self.dim + 10) * self.particles.width
        self.fixed_cost += self.dim * (self.dim + 100.0) * self.band
        self.n_normals, self.root_is_upper = self.particles.n_normals, False
        self.bound_work = None  # More rows may widen the particles.

    cdef void seek(self, Py_ssize_t arm) noexcept nogil:
        RidgePosterior.seek(self, arm)
        self.particles.seek(arm)

    cdef void rebuild(self, Rng *rng) noexcept nogil:
        cdef Py_ssize_t j, first, size = self.particles.size
        cdef double *row
        RidgePosterior.rebuild(self, rng)
        if self.pooled.count == 0 and self.given is None:  # U is the identity.
            for j in range(self.dim):
                row = &self.particles.rows[j, 0]
                self.particles.draw_start(self.ud.diagonal[j], size, rng, row)
            self.particles.n_copies[0] = 0
            return
        self.particles.n_copies[0] = size
        self.draw_band(rng)
        for j in range(self.dim):
            row, first = &self.particles.rows[j, 0], self.band
            while first < size:
                memcpy(row + first, row, min(self.band, size - first) * sizeof(double))
                first += self.band

    cdef void draw_band(self, Rng *rng) noexcept nogil:
        """Replace the first columns that are still copies by U sqrt(D) times new draws."""
        cdef Py_ssize_t i, j, first = self.particles.size - self.particles.n_copies[0]
        cdef Py_ssize_t n = min(self.band, self.particles.n_copies[0]), width = padded(n)
        for j in range(self.dim):
            memset(&self.normals[j, width - 8], 0, 8 * sizeof(double))
            self.particles.draw_start(self.ud.diagonal[j], n, rng, &self.normals[j, 0])
        for j in range(0, self.dim, 8):
            memset(&self.product[0, 0], 0, 8 * self.band * sizeof(double))
            kernels.add_cross(
                &self.ud.columns[j, j], self.ud.stride, &self.normals[j, 0], self.band,
                self.dim - j, width, 1, &self.product[0, 0], self.band,
            )
            for i in range(min(8, self.dim - j)):
                memcpy(&self.particles.rows[j + i, first], &self.product[i, 0], n * sizeof(double))
        self.particles.n_copies[0] = self.particles.size - first - n

    cdef void observe(self, double y, double noise, Rng *rng) noexcept nogil:
        RidgePosterior.observe(self, y, noise, rng)
        self.particles.project(&self.row[0])
        self.particles.perturb(noise, rng)
        kernels.add_outer(
            &self.particles.rows[0, 0], self.dim, self.particles.width, &self.ud.gain[0],
            &self.particles.move[0],
        )
        if self.particles.n_copies[0] > 0:
            self.draw_band(rng)

    cdef prepare_batch(self, Py_ssize_t n_rows):
        # Every row has a perturbation of its own, unless a refit at the end draws all afresh.
        return RidgePosterior.prepare_batch(self, n_rows) if self.depends_on_order else None

    cdef double score_sd(self, const double *x) noexcept nogil:
        return self.particles.score_sd(self.scaled(x))

    cdef void draw_centred(self, Rng *rng, double *out) noexcept nogil:
        self.particles.draw_centred(rng, out)

    cdef void draw_centred_lanes(self, Rng *rng, double *out) noexcept nogil:
        LinearPosterior.draw_centred_lanes(self, rng, out)

    cdef void covariance_root(self, double *out, Py_ssize_t stride) noexcept:
        self.particles.copy_to(out, stride)

    cdef void draw_each(
        self, double scale, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        LinearPosterior.draw_each(self, scale, rows, n, rng, out)

    def factor(self):
        """Return a copy of A."""
        return particle_factor(self, self.particles)

    def last_draws(self):
        return self.particles.last_draws()
