"""LinGame and LinGame-C: a learner proposes shares of the pulls, and nature the hardest rival."""

from libc.math cimport fabs, log, sqrt

from fastbandit_core.numerics.argmax cimport argmin
from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.linear_best_arm.rule cimport LinearRule
from fastbandit_core.linear_best_arm.design cimport Design
from fastbandit_core.linear_best_arm.hedge cimport AdaHedge
from fastbandit_core.rng cimport Rng

from fastbandit_core.base import checks

MAX_ARMS = 2000  # The learners hold a weight for every pair of arms.
cdef double FLOOR = 1e-10  # This many pulls of each arm keep V(w) regular when weights vanish.


cdef class Game(LinearRule):
    """Only the rule's own choices are tracked, so pending pulls count and unasked ones do not."""

    cdef AdaHedge hedge
    cdef Design trial           # This is scratch space, for the design of the proposed shares.
    cdef double[:, ::1] excess  # For each row of weights, this is choices less summed weights.
    cdef double[:, ::1] gains   # This is scratch space of the same shape.

    def __init__(self, stats, settings, test, bint joint):
        LinearRule.__init__(self, stats, settings, test)
        n = checks.count("the number of arms", self.n_arms, 1, MAX_ARMS)
        self.hedge = self.keep_part("hedge", AdaHedge(1, n * n) if joint else AdaHedge(n, n))
        self.excess = self.keep("excess", (n if joint else 1, n))
        self.gains = aligned((n if joint else 1, n))
        # The shares sum to one pull, beside which a ridge would swamp them.
        geometry = self.plan.geometry
        self.trial = Design(geometry._replace(root=0 * geometry.root))

    cdef void best_response(self, const double *shares, Rng *rng) noexcept nogil:
        """Leave in `work` how far each mean moves, in units of the noise, to the nearest weights
        under which the leader loses, when pulls come in these shares."""
        cdef Py_ssize_t arm, leader = self.glr.leader
        cdef double *distances = &self.spare_distances[0]
        self.trial.refit(shares, FLOOR / self.n_arms, NULL, NULL)
        self.trial.distances(leader, distances)
        self.glr.compare_all(leader, distances, &self.work[0])
        cdef Py_ssize_t rival = argmin(&self.work[0], self.n_arms, rng)
        cdef double step = self.glr.margin(leader, rival) / distances[rival]
        self.trial.contrast(leader, rival, &self.work[0])
        for arm in range(self.n_arms):
            self.work[arm] = fabs(step * self.work[arm])

    cdef void optimistic_gains(self, const double *moves, double *gains) noexcept nogil:
        """Optimistic gains, for these moves of the means or for none."""
        cdef Py_ssize_t arm
        cdef double radius, level = log(self.n_planned)
        for arm in range(self.n_arms):
            radius = sqrt(2 * level * max(self.plan.variances[arm], 0.0))
            radius += moves[arm] if moves else 0
            gains[arm] = radius * radius / 2 if radius * radius < 2 * level else level


cdef class LinGame(Game):
    def __init__(self, stats, settings, test):
        Game.__init__(self, stats, settings, test, joint=False)

    cdef void rank(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = self.excess[0, arms[i]] - self.hedge.weights[self.glr.leader, arms[i]]

    cdef Py_ssize_t sample(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil:
        cdef Py_ssize_t arm, position = LinearRule.sample(self, arms, n, rng)
        cdef const double *shares = &self.hedge.weights[self.glr.leader, 0]
        for arm in range(self.n_arms):
            self.excess[0, arm] -= shares[arm]
        self.excess[0, arms[position]] += 1
        self.best_response(shares, rng)
        self.optimistic_gains(&self.work[0], &self.gains[0, 0])
        self.hedge.update(self.glr.leader, &self.gains[0, 0])
        return position


cdef class LinGameC(Game):
    """One learner over the pairs (answer, arm), with a row for each answer."""

    def __init__(self, stats, settings, test):
        Game.__init__(self, stats, settings, test, joint=True)

    cdef void rank(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i, answer
        cdef const double *shares
        cdef double owed
        for answer in range(self.n_arms):
            shares = &self.hedge.weights[0, answer * self.n_arms]
            for i in range(n):
                owed = self.excess[answer, arms[i]] - shares[arms[i]]
                out[i] = owed if answer == 0 else min(owed, out[i])

    cdef Py_ssize_t sample(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil:
        cdef Py_ssize_t position = LinearRule.sample(self, arms, n, rng), size = self.n_arms
        cdef Py_ssize_t i, leader = self.glr.leader
        cdef const double *shares = &self.hedge.weights[0, 0]
        cdef double *excess = &self.excess[0, 0]
        cdef double *gains = &self.gains[0, 0]
        cdef double *row = &self.scratch[0]
        cdef double mass = 0
        for i in range(size * size):
            excess[i] -= shares[i]
        for i in range(size):
            row[i] = excess[i * size + arms[position]]
        excess[argmin(row, size, rng) * size + arms[position]] += 1

        for i in range(size):
            mass += shares[leader * size + i]
        for i in range(size):
            row[i] = shares[leader * size + i] / mass if mass > 0 else 1.0 / size
        self.best_response(row, rng)
        self.optimistic_gains(NULL, gains)  # The fit itself contradicts every other answer.
        for i in range(size, size * size):
            gains[i] = gains[i - size]
        self.optimistic_gains(&self.work[0], gains + leader * size)
        self.hedge.update(0, gains)
        return position
