"""The distribution of a choice among options that each have a row of features."""

import numpy as np

from libc.float cimport DBL_MAX
from libc.string cimport memcpy, memset

from fastbandit_core.base.arrays cimport address, aligned
from fastbandit_core.base.interrupts cimport InterruptGuard, guard_reading
from fastbandit_core.numerics.joint_normal cimport LANES, JointNormal, argmax_by_lane
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.ud_covariance cimport padded

cdef Py_ssize_t MAX_LOADINGS = 2 * 10**7  # Past this, weights are drawn instead, to save memory.


cdef Py_ssize_t lanes_work_size(Py_ssize_t dim, Py_ssize_t n) noexcept:
    return (padded(dim) + n) * LANES + 2 * n


cdef bint draw_best_rows(
    LinearPosterior posterior, const double *rows, Py_ssize_t n, Rng *rng, double *work,
    Py_ssize_t *out,
) noexcept:
    cdef double *scores = work + padded(posterior.dim) * LANES
    cdef double *shifts = scores + n * LANES
    posterior.draw_weights_lanes(posterior.exploration_scale(), rows, n, rng, work)
    kernels.product(rows, n, posterior.dim, posterior.dim, work, LANES, scores)
    if not kernels.all_within(scores, n * LANES, DBL_MAX):
        return False
    memset(shifts, 0, n * sizeof(double))
    argmax_by_lane(scores, shifts, n, shifts + n, rng, out)
    return True


cdef class RowDistribution(ActionDistribution):
    cdef set_rows(self, Rows rows, bint may_scatter):
        self.rows, self.scattered = rows.data, self.n < rows.n
        self.cost = self.posterior.cost + self.n * self.posterior.dim
        if not may_scatter:
            self.gather()

    cdef gather(self):
        cdef Py_ssize_t i, dim = self.posterior.dim
        if not self.scattered:
            return
        offered = np.empty((self.n, dim))
        cdef double *out = <double *> address(offered)
        for i in range(self.n):
            memcpy(out + i * dim, self.rows + self.positions[i] * dim, dim * sizeof(double))
        self.rows, self.owner, self.scattered = out, offered, False

    cdef void score(self, Rng *rng) noexcept:
        cdef Py_ssize_t i, dim = self.posterior.dim
        if not self.scattered:
            self.scorer.score(self.posterior, self.rows, self.n, rng, self.weights, self.scores)
            return
        self.scorer.find_weights(self.posterior, NULL, 0, rng, self.weights)
        for i in range(self.n):
            kernels.row_dots(
                self.rows + self.positions[i] * dim, 1, dim, self.weights, self.scores + i
            )

    cdef int refuse(self) except -1:
        return self.reader.refuse("features", self.given)

    cdef JointNormal joint_normal(self, Py_ssize_t draws):
        cdef LinearPosterior posterior = self.posterior
        cdef Py_ssize_t first, dim = posterior.dim, n_normals = posterior.n_normals
        if n_normals == 0 or self.n * (n_normals + 32) > MAX_LOADINGS:
            return None
        if self.n * n_normals > <double> draws * (2 * n_normals + self.n):
            return None  # Drawing the weights is cheaper.
        self.gather()
        cdef JointNormal normal = JointNormal(self.n, n_normals)
        owner = np.zeros((dim, normal.stride))
        cdef double *root = <double *> address(owner)
        posterior.covariance_root(root, normal.stride)
        posterior.unscale(posterior.exploration_scale(), self.rows, self.n, root, normal.stride)
        posterior.predict(self.rows, self.n, normal.means)
        cdef InterruptGuard guard = guard_reading(<double> self.n * dim * n_normals)
        for first in range(0, self.n, 64):
            (kernels.upper_product if posterior.root_is_upper else kernels.product)(
                self.rows + first * dim, min(self.n - first, 64), dim, dim, root, normal.stride,
                normal.loadings + first * normal.stride,
            )
            guard.poll(64.0 * dim * n_normals)
        return normal.if_well_scaled()

    cdef int count_best(self, Py_ssize_t draws, Rng *rng) except -1:
        cdef Py_ssize_t lane
        cdef Py_ssize_t best[LANES]
        self.gather()
        cdef double[::1] work = aligned(lanes_work_size(self.posterior.dim, self.n))
        cdef InterruptGuard guard = guard_reading(draws * self.cost)
        cdef Rng before = rng[0]
        while draws > 0:
            if not draw_best_rows(self.posterior, self.rows, self.n, rng, &work[0], best):
                rng[0] = before
                self.refuse()
            for lane in range(min(draws, LANES)):
                self.probabilities[best[lane]] += 1
            draws -= LANES
            guard.poll(LANES * self.cost)
        return 0


cdef class SparseRowDistribution(ActionDistribution):
    cdef void score(self, Rng *rng) noexcept:
        cdef double *loadings = &self.posterior.particles.move[0]
        cdef double *index = &self.posterior.particles.index[0]
        cdef double deviation
        cdef Py_ssize_t i
        self.posterior.particles.draw_index(rng)
        for i in range(self.n):
            self.scores[i] = self.posterior.project_sparse(self.rows, i, loadings)
            kernels.row_dots(loadings, 1, self.posterior.particles.width, index, &deviation)
            self.scores[i] += deviation

    cdef JointNormal joint_normal(self, Py_ssize_t draws):
        if self.posterior.n_normals == 0:
            return None
        cdef JointNormal normal = JointNormal(self.n, self.posterior.n_normals)
        cdef Py_ssize_t i
        for i in range(self.n):
            normal.means[i] = self.posterior.project_sparse(
                self.rows, i, normal.loadings + i * normal.stride
            )
        return normal.if_well_scaled()
