"""The least-squares fit, its leading arm and its GLRs, kept up to date."""

from libc.math cimport INFINITY, log
from libc.string cimport memcpy

from fastbandit_core.numerics.argmax cimport tie_key
from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.base.state cimport CACHE, DERIVED
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.joint_normal cimport JointNormal
from fastbandit_core.linear_best_arm.design cimport STEEP
from fastbandit_core.rng cimport fill_normal

cdef double FLAT = 1e-14  # Until every arm has a reward, a prior of this many pulls stands in.
cdef int64_t PERIOD = 4096  # Refits shed the updates' rounding, and are at most this far apart.


cdef class LinearGLR(GLRStatistics):
    def __init__(self, stats, geometry, double sign, double epsilon):
        GLRStatistics.__init__(self, stats, sign, epsilon)
        self.posterior, self.sigma = self.stats.posterior, self.stats.posterior.scale
        self.design = self.keep_part("design", Design(geometry))
        self.scores = self.keep_cache("scores", self.design.width)
        self.distances = self.keep_cache("distances", self.design.width)
        self.keep_real("log_det", &self.log_det, CACHE)
        self.keep_count("due", &self.due, CACHE)
        self.keep_count("unseen", &self.unseen, DERIVED)
        self.normals = aligned(self.design.dim)

    cdef bint is_ready(self) noexcept nogil:
        return self.unseen == 0

    cdef void all_changed(self) noexcept nogil:
        cdef Py_ssize_t arm
        self.due = self.unseen = 0
        for arm in range(self.n_arms):
            self.unseen += self.stats.counts[arm] == 0

    cdef void add(self, Py_ssize_t arm, double reward) noexcept nogil:
        self.backlog += 1
        if self.posterior.weights[arm] == 1:
            self.unseen -= 1
            self.due = self.due if self.unseen else 0
        if self.backlog > self.design.dim:  # One refit is then cheaper than going on.
            self.due = 0
        if self.stats.rounds >= self.due:
            return
        cdef double growth = self.design.add(arm), inverse = 1 / growth
        cdef const double *covariances = &self.design.covariances[0]
        cdef double *scores = &self.scores[0]
        cdef double *distances = &self.distances[0]
        cdef double step = (self.sign * reward - scores[arm]) * inverse
        cdef double lead = covariances[self.leader]
        cdef Py_ssize_t i
        for i in range(self.design.width):
            scores[i] += step * covariances[i]
            distances[i] -= (covariances[i] - lead) * (covariances[i] - lead) * inverse
        self.log_det += log(growth)
        self.stale_distances |= growth > STEEP

    cdef double floor(self) noexcept nogil:
        return FLAT if self.unseen else 0

    cdef void update(self) noexcept nogil:
        cdef Py_ssize_t arm, leader, ties = 0
        self.refitted = self.stats.rounds >= self.due
        if self.refitted:
            self.log_det = self.design.refit(
                &self.posterior.weights[0], self.floor(), &self.posterior.means[0], &self.scores[0]
            )
            for arm in range(self.n_arms):
                self.scores[arm] *= self.sign
            self.due = self.stats.rounds + max(min(self.stats.rounds, PERIOD), 8 * self.design.dim)
            self.stale_distances = True
        self.backlog = 0
        cdef const double *scores = &self.scores[0]
        leader = max(kernels.find_top(scores, self.n_arms, &ties), 0)
        for arm in range(leader + 1, self.n_arms if ties > 1 else 0):
            if scores[arm] == scores[leader]:
                leader = arm if tie_key(self.salt, arm) > tie_key(self.salt, leader) else leader
        if self.stale_distances or leader != self.leader:
            self.design.distances(leader, &self.distances[0])
            self.leader, self.stale_distances = leader, False
        self.compare_all(leader, &self.distances[0], &self.values[0])
        self.update_tree(-1)

    cdef void compare_all(
        self, Py_ssize_t first, const double *distances, double *out
    ) noexcept nogil:
        cdef Py_ssize_t arm
        cdef const double *scores = &self.scores[0]
        cdef double gap, value, top = scores[first], epsilon = self.epsilon, unit = 1 / self.sigma
        for arm in range(self.n_arms):
            gap = max(top - scores[arm] + epsilon, 0.0) * unit
            value = min(gap * gap / (2 * distances[arm]), 1e300)  # Only copies are infinite.
            out[arm] = value if distances[arm] > 0 else INFINITY

    cdef void draw(self, Rng *rng, double *out) noexcept nogil:
        cdef Py_ssize_t j
        cdef double *normals = &self.normals[0]
        cdef double sigma = self.sigma
        fill_normal(rng, self.design.dim, normals)
        for j in range(self.design.dim):
            normals[j] *= sigma
        memcpy(out, &self.scores[0], self.design.width * sizeof(double))
        self.design.add_projections(normals, out)

    cdef int lead_probabilities(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t drawn, Rng *rng, double *out
    ) except -1:
        cdef JointNormal joint = JointNormal(n, self.design.dim)
        cdef Py_ssize_t i, j
        for i in range(n):
            joint.means[i] = self.scores[arms[i]]
            for j in range(joint.n_normals):
                joint.loadings[i * joint.stride + j] = self.sigma * self.design.whitened[j, arms[i]]
        if joint.if_well_scaled() is None:
            raise ValueError("the fitted means are too large to compare")
        if joint.try_exact(out):
            return 0
        joint.count_best(DRAWS - (drawn >= 0), rng, out)
        for i in range(n):
            out[i] = (out[i] + (i == drawn)) / DRAWS
        return 0
