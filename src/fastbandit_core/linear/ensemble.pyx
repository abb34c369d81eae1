"""Ensemble++ (Li, Xu, Wang and Luo, 2025)."""

import numpy as np

from libc.stdint cimport int64_t

from fastbandit_core.base.component cimport require_built
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.linear.agent cimport LinearAgent
from fastbandit_core.linear.action_distribution cimport ActionDistribution
from fastbandit_core.base.interrupts cimport InterruptGuard, guard_change
from fastbandit_core.linear.particle_posterior cimport ParticlePosterior, particles_of
from fastbandit_core.base.features cimport SOME, SparseRows, is_sparse
from fastbandit_core.numerics.joint_normal cimport JointNormal
from fastbandit_core.linear.particles cimport Particles
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.linear.ridge cimport Ridge
from fastbandit_core.rng cimport Rng

from fastbandit_core.base import checks


cdef class Ensemble(Ridge):
    """Particles that follow the exact posterior, by the gain that its own update yields."""

    cdef Particles particles
    cdef int64_t last  # the count at the end of a batch; else 0

    def __cinit__(self, settings):
        self.particles = self.keep_part("particles", Particles(settings, max(16, 2 * self.dim)))
        self.cost += 2 * (self.dim + 10) * self.particles.width
        self.refit_cost = <double> self.refits * self.dim * self.cost
        self.n_normals, self.is_upper = self.particles.n_normals, False

    cdef void restart(self, Rng *rng) noexcept nogil:
        cdef double *rows = &self.particles.rows[0, 0]
        cdef Py_ssize_t j, width = self.particles.width
        Ridge.restart(self, rng)
        for j in range(self.dim):
            self.particles.draw_start(self.factor.diagonal[j], rng, rows + j * width)
            if self.given is not None:
                kernels.add_outer(rows, j, width, &self.factor.columns[j, 0], rows + j * width)

    cdef void observe(self, double y, double noise, Py_ssize_t first, Rng *rng) noexcept nogil:
        if self.refits and self.count < self.last and self.fit.due <= self.last:
            # A refit later in this batch will start afresh. The draw keeps the stream in step.
            self.particles.perturb(noise, rng)
            return
        Ridge.observe(self, y, noise, first, rng)
        self.particles.project(&self.row[0])
        self.particles.perturb(noise, rng)
        kernels.add_outer(
            &self.particles.rows[0, 0], self.dim, self.particles.width, &self.factor.gain[0],
            &self.particles.move[0],
        )

    cdef prepare(self, Py_ssize_t n_rows):
        # Every row has a perturbation of its own, so they cannot be folded together.
        return n_rows

    cdef void defer(self, prepared) noexcept:
        self.last = self.count + prepared

    cdef void settle(self, Rng *rng) noexcept:
        self.last = 0

    cdef double deviation(self, const double *x) noexcept nogil:
        return self.particles.deviation(self.gauged(x))

    cdef void draw_centred(self, Rng *rng, double *out) noexcept nogil:
        self.particles.draw_centred(rng, out)

    cdef void draw_centred_lanes(self, Rng *rng, double *out) noexcept nogil:
        LinearPosterior.draw_centred_lanes(self, rng, out)

    cdef void unfold(self, double *out, Py_ssize_t stride) noexcept:
        self.particles.copy_to(out, stride)

    cdef void draw_each(
        self, double spread, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        LinearPosterior.draw_each(self, spread, rows, n, rng, out)


cdef class SparseBallot(ActionDistribution):
    cdef ParticlePosterior cloud
    cdef SparseRows rows

    cdef void score(self, Rng *rng) noexcept:
        cdef double *loadings = &self.cloud.particles.move[0]
        cdef double *index = &self.cloud.particles.index[0]
        cdef double deviation
        cdef Py_ssize_t i
        self.cloud.particles.draw_index(rng)
        for i in range(self.n):
            self.scores[i] = self.cloud.load_sparse(self.rows, i, loadings)
            kernels.row_dots(loadings, 1, self.cloud.particles.width, index, &deviation)
            self.scores[i] += deviation

    cdef JointNormal law(self, Py_ssize_t draws):
        if self.cloud.n_normals == 0:
            return None
        cdef JointNormal law = JointNormal(self.n, self.cloud.n_normals)
        cdef Py_ssize_t i
        for i in range(self.n):
            law.means[i] = self.cloud.load_sparse(self.rows, i, law.loadings + i * law.stride)
        return law.if_well_scaled()


cdef class EnsemblePlusPlus(LinearAgent):
    cdef Particles particles
    cdef ParticlePosterior cloud  # None with the exact gain

    cdef build(self):
        if checks.option("gain", self.settings["gain"], ("exact", "particles")) == "exact":
            self.build_on(Ensemble(self.settings))
            self.particles = (<Ensemble> self.posterior).particles
        else:
            self.cloud = ParticlePosterior(self.settings)
            self.build_on(self.cloud)
            self.keeps_sparse = True
            self.particles = self.cloud.particles

    cdef ActionDistribution ballot(self, features, available, k):
        if not (self.keeps_sparse and is_sparse(features)):
            return LinearAgent.ballot(self, features, available, k)
        cdef SparseBallot ballot = SparseBallot()
        ballot.cloud = self.cloud
        ballot.rows = SparseRows(self.reader, "features", features, SOME)
        self.open(ballot, ballot.rows.n, available, k)
        if ballot.n < ballot.rows.n:
            ballot.rows.keep(ballot.positions, ballot.n)
        ballot.cost = (ballot.rows.n_entries + ballot.n + 10.0) * self.particles.width
        return ballot

    cdef update_sparse(self, str name, X, const double *rewards, Py_ssize_t n):
        cdef SparseRows rows = SparseRows(self.reader, name, X, n)
        cdef double[:, ::1] work = np.empty((rows.longest + 1, self.particles.width + 4))
        cdef double cost = 10.0 * self.particles.width
        cdef double total = cost * (rows.n_entries + rows.n)
        cdef Py_ssize_t i
        cdef InterruptGuard batch
        with self.lock:
            batch = guard_change(self, total, &self.cloud.own.batch)
            with batch:
                for i in range(rows.n):
                    self.cloud.add_sparse(rows, i, rewards[i], &self.rng, &work[0, 0])
                    batch.poll(cost * (rows.ends[i] - rows.starts[i] + 1))

    @property
    def factor(self):
        """A, with one column per particle: A A^T is near the covariance."""
        require_built(self)
        return particles_of(self.posterior, self.particles)

    @property
    def _last_draws(self):
        """The latest index and perturbation, so that tests can replay the algebra."""
        require_built(self)
        draws = np.array([self.particles.index, self.particles.perturbation])
        return draws[:, :self.particles.size]
