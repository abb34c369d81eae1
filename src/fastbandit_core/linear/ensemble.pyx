"""Ensemble++ (Li, Xu, Wang and Luo, 2025)."""

import numpy as np

from fastbandit_core.actor cimport require_built
from fastbandit_core.kernels.table cimport kernels
from fastbandit_core.linear.agent cimport LinearAgent
from fastbandit_core.linear.batch cimport Batch, begin_batch
from fastbandit_core.linear.cloud cimport Cloud
from fastbandit_core.linear.features cimport SOME, SparseRows
from fastbandit_core.linear.particles cimport Particles
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.linear.ridge cimport Ridge
from fastbandit_core.rng cimport Rng

from fastbandit_core import checks


cdef class Ensemble(Ridge):
    """Particles that follow the exact posterior, by the gain that its own update yields."""

    cdef Particles particles

    def __cinit__(self, settings):
        self.particles = self.adopt("particles", Particles(settings, max(16, 2 * self.dim)))
        self.cost += 2 * (self.dim + 10) * self.particles.width

    cdef void restart(self, Rng *rng) noexcept nogil:
        cdef double *rows = &self.particles.rows[0, 0]
        cdef Py_ssize_t j, width = self.particles.width
        Ridge.restart(self, rng)
        for j in range(self.dim):
            self.particles.draw_start(self.factor.diagonal[j], rng, rows + j * width)
            if self.given is not None:
                kernels.add_outer(rows, j, width, &self.factor.columns[j, 0], rows + j * width)

    cdef void observe(self, double y, double noise, Py_ssize_t first, Rng *rng) noexcept nogil:
        Ridge.observe(self, y, noise, first, rng)
        self.particles.project(&self.row[0])
        self.particles.perturb(noise, rng)
        kernels.add_outer(
            &self.particles.rows[0, 0], self.dim, self.particles.width, &self.factor.gain[0],
            &self.particles.move[0],
        )

    cdef prepare(self, Py_ssize_t n_rows):
        return None  # every row has a perturbation of its own

    cdef void deviate(self, Rng *rng, double *out) noexcept nogil:
        self.particles.deviate(rng, out)

    cdef void draw_each(
        self, double spread, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        LinearPosterior.draw_each(self, spread, rows, n, rng, out)


cdef class EnsemblePlusPlus(LinearAgent):
    cdef Particles particles
    cdef Cloud cloud  # None with the exact gain

    cdef build(self):
        if checks.option("gain", self.settings["gain"], ("exact", "particles")) == "exact":
            self.build_on(Ensemble(self.settings))
            self.particles = (<Ensemble> self.posterior).particles
        else:
            self.cloud = Cloud(self.settings)
            self.build_on(self.cloud)
            self.keeps_sparse = True
            self.particles = self.cloud.particles

    cdef Py_ssize_t select_sparse(self, features) except -1:
        cdef SparseRows rows = SparseRows(self.reader, "features", features, SOME)
        cdef double *scores = self.room_for(rows.n)
        cdef Rng before = self.rng
        self.cloud.score_sparse(rows, &self.rng, scores)
        cdef Py_ssize_t choice = self.pick(scores, rows.n, &self.rng)
        if choice < 0:
            self.rng = before
            raise ValueError("features and the weights are too large to multiply")
        return choice

    cdef update_sparse(self, str name, X, const double[::1] rewards):
        cdef SparseRows rows = SparseRows(self.reader, name, X, rewards.shape[0])
        cdef double[:, ::1] work = np.empty((rows.longest + 1, self.particles.width + 4))
        cdef double cost = 10.0 * self.particles.width
        cdef Batch batch = begin_batch(self, cost * (rows.starts[rows.n] + rows.n))
        cdef Py_ssize_t i
        try:
            for i in range(rows.n):
                self.cloud.add_sparse(rows, i, rewards[i], &self.rng, &work[0, 0])
                batch.spend(cost * (rows.starts[i + 1] - rows.starts[i] + 1))
        except BaseException:
            batch.undo()
            raise

    @property
    def factor(self):
        """A, with one column per particle: A A^T is near the covariance."""
        require_built(self)
        cdef double[:, ::1] out = np.empty((self.dim, self.particles.size))
        self.particles.copy_to(out)
        self.posterior.ungauge(out)
        return out.base

    @property
    def _last_draws(self):
        """The latest index and perturbation, so that tests can replay the algebra."""
        require_built(self)
        draws = np.array([self.particles.index, self.particles.perturbation])
        return draws[:, :self.particles.size]
