"""LinGame and LinGame-C: a learner proposes shares of the pulls, and nature the hardest rival."""

from libc.math cimport fabs, log, sqrt

from fastbandit_core.numerics.argmax cimport argmin
from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.linear_best_arm.agent cimport LinearSearch
from fastbandit_core.linear_best_arm.design cimport Design
from fastbandit_core.linear_best_arm.hedge cimport Hedge
from fastbandit_core.rng cimport Rng

from fastbandit_core.base import checks

MAX_ARMS = 2000  # the learners hold a weight for every pair of arms
cdef double FLOOR = 1e-10  # in pulls of each arm: keeps V(w) regular when weights vanish


cdef class Game(LinearSearch):
    """Only the rule's own choices are tracked, so pending pulls count and unasked ones do not."""

    cdef Hedge hedge
    cdef Design trial           # scratch: the design of the proposed shares
    cdef double[:, ::1] excess  # for each row of weights and arm, choices less summed weights
    cdef double[:, ::1] gains   # scratch, likewise

    cdef build_game(self, bint joint):
        self.build_search(True)
        n = checks.count("the number of arms", self.n_arms, 1, MAX_ARMS)
        self.hedge = self.keep_part("hedge", Hedge(1, n * n) if joint else Hedge(n, n))
        self.excess = self.keep("excess", (n if joint else 1, n))
        self.gains = aligned((n if joint else 1, n))
        # The shares sum to one pull, beside which a ridge would swamp them.
        self.trial = Design(self.geometry._replace(root=0 * self.geometry.root))

    cdef void respond(self, const double *shares, Rng *rng) noexcept nogil:
        """Leave in `work` how far each mean moves, in units of the noise, to the nearest weights
        under which the leader loses, when pulls come in these shares."""
        cdef Py_ssize_t arm, leader = self.fit.leader
        cdef double *distances = &self.spans[0]
        self.trial.refit(shares, FLOOR / self.n_arms, NULL, NULL)
        self.trial.distances(leader, distances)
        self.fit.weigh(leader, distances, &self.work[0])
        cdef Py_ssize_t rival = argmin(&self.work[0], self.n_arms, rng)
        cdef double step = self.fit.margin(leader, rival) / distances[rival]
        self.trial.contrast(leader, rival, &self.work[0])
        for arm in range(self.n_arms):
            self.work[arm] = fabs(step * self.work[arm])

    cdef void hope(self, const double *moves, double *gains) noexcept nogil:
        """Optimistic gains, for these moves of the means or for none."""
        cdef Py_ssize_t arm
        cdef double reach, level = log(self.rounds + self.n_pending)
        for arm in range(self.n_arms):
            reach = sqrt(2 * level * max(self.plan.variances[arm], 0.0))
            reach += moves[arm] if moves else 0
            gains[arm] = reach * reach / 2 if reach * reach < 2 * level else level


cdef class LinGame(Game):
    cdef build(self):
        self.build_game(False)

    cdef void rank(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = self.excess[0, arms[i]] - self.hedge.weights[self.fit.leader, arms[i]]

    cdef Py_ssize_t sample(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil:
        cdef Py_ssize_t arm, place = LinearSearch.sample(self, arms, n, rng)
        cdef const double *shares = &self.hedge.weights[self.fit.leader, 0]
        for arm in range(self.n_arms):
            self.excess[0, arm] -= shares[arm]
        self.excess[0, arms[place]] += 1
        self.respond(shares, rng)
        self.hope(&self.work[0], &self.gains[0, 0])
        self.hedge.feed(self.fit.leader, &self.gains[0, 0])
        return place


cdef class LinGameC(Game):
    """One learner over the pairs (answer, arm), with a row for each answer."""

    cdef build(self):
        self.build_game(True)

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
        cdef Py_ssize_t place = LinearSearch.sample(self, arms, n, rng), size = self.n_arms
        cdef Py_ssize_t i, leader = self.fit.leader
        cdef const double *shares = &self.hedge.weights[0, 0]
        cdef double *excess = &self.excess[0, 0]
        cdef double *gains = &self.gains[0, 0]
        cdef double *row = &self.scores[0]
        cdef double mass = 0
        for i in range(size * size):
            excess[i] -= shares[i]
        for i in range(size):
            row[i] = excess[i * size + arms[place]]
        excess[argmin(row, size, rng) * size + arms[place]] += 1

        for i in range(size):
            mass += shares[leader * size + i]
        for i in range(size):
            row[i] = shares[leader * size + i] / mass if mass > 0 else 1.0 / size
        self.respond(row, rng)
        self.hope(NULL, gains)  # the fit itself contradicts every other answer
        for i in range(size, size * size):
            gains[i] = gains[i - size]
        self.hope(&self.work[0], gains + leader * size)
        self.hedge.feed(0, gains)
        return place
