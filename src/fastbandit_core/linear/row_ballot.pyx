"""An offer of dense rows of features."""

import numpy as np

from libc.string cimport memcpy

from fastbandit_core.base.arrays cimport address, aligned
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.base.interrupts cimport InterruptGuard, guard_reading
from fastbandit_core.numerics.joint_normal cimport LANES, JointNormal
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.rng cimport Rng

cdef Py_ssize_t MOST_LOADINGS = 2 * 10**7  # past which weights are drawn instead, to save memory


cdef class RowBallot(ActionDistribution):
    cdef offer(self, Scorer agent, given, Rows rows):
        self.agent, self.given, self.rows = agent, given, rows.data
        self.cost, self.scattered = agent.posterior.cost + self.n * agent.dim, self.n < rows.n
        if not agent.takes_any_layout():
            self.gather()

    cdef gather(self):
        cdef Py_ssize_t i, dim = self.agent.dim
        if not self.scattered:
            return
        offered = np.empty((self.n, dim))
        cdef double *out = <double *> address(offered)
        for i in range(self.n):
            memcpy(out + i * dim, self.rows + self.positions[i] * dim, dim * sizeof(double))
        self.rows, self.held, self.scattered = out, offered, False

    cdef void score(self, Rng *rng) noexcept:
        cdef Py_ssize_t i, dim = self.agent.dim
        cdef const double *weights = &self.agent.weights[0]
        if not self.scattered:
            self.agent.score(self.rows, self.n, rng, self.scores)
            return
        self.agent.aim(NULL, 0, rng)
        for i in range(self.n):
            kernels.row_dots(self.rows + self.positions[i] * dim, 1, dim, weights, self.scores + i)

    cdef int refuse(self) except -1:
        return self.agent.reader.refuse("features", self.given)

    cdef JointNormal law(self, Py_ssize_t draws):
        cdef LinearPosterior posterior = self.agent.posterior
        cdef Py_ssize_t dim = posterior.dim, depth = posterior.n_normals
        if depth == 0 or self.n * (depth + 32) > MOST_LOADINGS:
            return None
        if self.n * depth > <double> draws * (2 * depth + self.n):  # drawing weights is cheaper
            return None
        self.gather()
        cdef JointNormal law = JointNormal(self.n, depth)
        held = np.zeros((dim, law.stride))
        cdef double *root = <double *> address(held)
        posterior.unfold(root, law.stride)
        posterior.ungauge(posterior.reach(), self.rows, self.n, root, law.stride)
        posterior.predict(self.rows, self.n, law.means)
        cdef InterruptGuard batch = guard_reading(<double> self.n * dim * depth)
        cdef Py_ssize_t first
        for first in range(0, self.n, 64):
            (kernels.upper_product if posterior.is_upper else kernels.product)(
                self.rows + first * dim, min(self.n - first, 64), dim, dim, root, law.stride,
                law.loadings + first * law.stride,
            )
            batch.poll(64.0 * dim * depth)
        return law.if_well_scaled()

    cdef int tally(self, Py_ssize_t draws, Rng *rng) except -1:
        cdef Py_ssize_t lane
        cdef Py_ssize_t winners[LANES]
        self.gather()
        held = aligned(self.agent.work_for_draws(self.n))
        cdef double *work = <double *> address(held)
        cdef InterruptGuard batch = guard_reading(draws * self.cost)
        cdef Rng before = rng[0]
        while draws > 0:
            if not self.agent.draw_winners(self.rows, self.n, rng, work, winners):
                rng[0] = before
                self.refuse()
            for lane in range(min(draws, LANES)):
                self.odds[winners[lane]] += 1
            draws -= LANES
            batch.poll(LANES * self.cost)
        return 0
