"""Ensemble++ with the exact gain (Li, Xu, Wang and Luo, 2025)."""

from libc.stdint cimport int64_t

from fastbandit_core.linear.particle_posterior cimport particle_factor
from fastbandit_core.linear.particles cimport Particles
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.linear.ridge cimport RidgePosterior
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.rng cimport Rng


cdef class EnsemblePosterior(RidgePosterior):
    """Particles that follow the exact posterior, by the Kalman gain that its own update yields."""

    cdef Particles particles
    cdef int64_t last  # In a batch, this is the count at its end. Otherwise it is 0.

    def __cinit__(self, settings):
        self.particles = self.keep_part("particles", Particles(settings, max(16, 2 * self.dim)))
        self.cost += 2 * (self.dim + 10) * self.particles.width
        self.refit_cost = <double> self.refits * self.dim * self.cost
        self.n_normals, self.root_is_upper = self.particles.n_normals, False

    cdef void restart(self, Rng *rng) noexcept nogil:
        cdef double *rows = &self.particles.rows[0, 0]
        cdef Py_ssize_t j, width = self.particles.width
        RidgePosterior.restart(self, rng)
        for j in range(self.dim):
            self.particles.draw_start(self.ud.diagonal[j], rng, rows + j * width)
            if self.prior is not None:
                kernels.add_outer(rows, j, width, &self.ud.columns[j, 0], rows + j * width)

    cdef void observe(self, double y, double noise, Py_ssize_t first, Rng *rng) noexcept nogil:
        if self.refits and self.count < self.last and self.fit.next_count <= self.last:
            # A refit later in this batch will start afresh. The draw keeps the stream in step.
            self.particles.perturb(noise, rng)
            return
        RidgePosterior.observe(self, y, noise, first, rng)
        self.particles.project(&self.row[0])
        self.particles.perturb(noise, rng)
        kernels.add_outer(
            &self.particles.rows[0, 0], self.dim, self.particles.width, &self.ud.gain[0],
            &self.particles.move[0],
        )

    cdef prepare_batch(self, Py_ssize_t n_rows):
        # Every row has a perturbation of its own, so they cannot be folded together.
        return n_rows

    cdef void begin_batch(self, prepared) noexcept:
        self.last = self.count + prepared

    cdef void end_batch(self, Rng *rng) noexcept:
        self.last = 0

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
