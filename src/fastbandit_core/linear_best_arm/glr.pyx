"""The least-squares fit, its leading arm and the Chernoff statistic, kept up to date."""

from libc.math cimport INFINITY, log
from libc.string cimport memcpy

from fastbandit_core.numerics.argmax cimport tie_key
from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.joint_normal cimport JointNormal
from fastbandit_core.linear_best_arm.design cimport STEEP
from fastbandit_core.rng cimport fill_normal

cdef double FLAT = 1e-14  # in pulls: the prior that stands in until every arm has a reward
cdef int64_t PERIOD = 4096  # the most rounds between refits, which shed the updates' rounding


cdef class LinearGLR(GLRStatistics):
    def __init__(self, geometry, Posterior posterior not None, double sign, double epsilon):
        GLRStatistics.__init__(self, posterior.n_arms)
        self.posterior, self.sign, self.epsilon = posterior, sign, epsilon
        self.sigma, self.unseen = posterior.scale, self.n_arms
        self.design = self.keep_part("design", Design(geometry))
        self.merits = self.keep("merits", self.design.width)
        self.distances = self.keep("distances", self.design.width)
        self.keep_real("log_det", &self.log_det)
        self.keep_count("unseen", &self.unseen)
        self.keep_count("due", &self.due)
        self.keep_count("salt", &self.salt)
        self.normals = aligned(self.design.dim)

    cdef int validate_state(self) except -1:
        GLRStatistics.validate_state(self)
        self.require_range("rounds", 0, 1e18)
        return self.require_range("unseen", 0, self.n_arms)

    cdef void add(self, Py_ssize_t arm, double reward) noexcept nogil:
        self.rounds += 1
        self.backlog += 1
        if self.posterior.weights[arm] == 1:
            self.unseen -= 1
            self.due = self.due if self.unseen else 0
        if self.backlog > self.design.dim:  # one refit is cheaper than going on
            self.due = 0
        if self.rounds >= self.due:
            return
        cdef double growth = self.design.add(arm), inverse = 1 / growth
        cdef const double *shared = &self.design.shared[0]
        cdef double *merits = &self.merits[0]
        cdef double *distances = &self.distances[0]
        cdef double step = (self.sign * reward - merits[arm]) * inverse, lead = shared[self.leader]
        cdef Py_ssize_t i
        for i in range(self.design.width):
            merits[i] += step * shared[i]
            distances[i] -= (shared[i] - lead) * (shared[i] - lead) * inverse
        self.log_det += log(growth)
        self.moved |= growth > STEEP

    cdef double floor(self) noexcept nogil:
        return FLAT if self.unseen else 0

    cdef bint update(self) noexcept nogil:
        cdef Py_ssize_t arm
        cdef bint refits = self.rounds >= self.due
        if refits:
            self.log_det = self.design.refit(
                &self.posterior.weights[0], self.floor(), &self.posterior.means[0], &self.merits[0]
            )
            for arm in range(self.n_arms):
                self.merits[arm] *= self.sign
            self.due = self.rounds + max(min(self.rounds, PERIOD), 8 * self.design.dim)
            self.moved = True
        self.backlog = 0
        self.appraise()
        return refits

    cdef void appraise(self) noexcept nogil:
        cdef const double *merits = &self.merits[0]
        cdef Py_ssize_t arm, ties = 0, leader = max(kernels.find_top(merits, self.n_arms, &ties), 0)
        for arm in range(leader + 1, self.n_arms if ties > 1 else 0):
            if merits[arm] == merits[leader] and tie_key(self.salt, arm) > tie_key(self.salt, leader):
                leader = arm
        if self.moved or leader != self.leader:
            self.design.distances(leader, &self.distances[0])
            self.leader, self.moved = leader, False
        self.weigh(leader, &self.distances[0], &self.values[0])
        self.rank(-1)

    cdef void weigh(self, Py_ssize_t first, const double *distances, double *out) noexcept nogil:
        cdef Py_ssize_t arm
        cdef const double *merits = &self.merits[0]
        cdef double gap, cost, top = merits[first], epsilon = self.epsilon, unit = 1 / self.sigma
        for arm in range(self.n_arms):
            gap = max(top - merits[arm] + epsilon, 0.0) * unit
            cost = min(gap * gap / (2 * distances[arm]), 1e300)  # only copies are infinite
            out[arm] = cost if distances[arm] > 0 else INFINITY

    cdef void draw(self, Rng *rng, double *out) noexcept nogil:
        cdef Py_ssize_t j
        cdef double *normals = &self.normals[0]
        cdef double sigma = self.sigma
        fill_normal(rng, self.design.dim, normals)
        for j in range(self.design.dim):
            normals[j] *= sigma
        memcpy(out, &self.merits[0], self.design.width * sizeof(double))
        self.design.spread(normals, out)

    cdef int leads(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t drawn, Rng *rng, double *out
    ) except -1:
        cdef JointNormal law = JointNormal(n, self.design.dim)
        cdef Py_ssize_t i, j
        for i in range(n):
            law.means[i] = self.merits[arms[i]]
            for j in range(law.n_normals):
                law.loadings[i * law.stride + j] = self.sigma * self.design.whitened[j, arms[i]]
        if law.if_well_scaled() is None:
            raise ValueError("the fitted means are too large to compare")
        if law.try_exact(out):
            return 0
        law.count_best(DRAWS - (drawn >= 0), rng, out)
        for i in range(n):
            out[i] = (out[i] + (i == drawn)) / DRAWS
        return 0
