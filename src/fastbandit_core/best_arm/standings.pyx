"""The leading arm and the Chernoff statistic, kept up to date."""

from libc.math cimport INFINITY

from fastbandit_core.best_arm.ties cimport lot


cdef class Standings(Part):
    def __init__(self, Py_ssize_t n_arms):
        self.n_arms = n_arms
        self.costs = self.keep("costs", n_arms)
        self.keep_count("rounds", &self.rounds)
        self.keep_count("leader", &self.leader)
        self.keep_count("nearest", &self.nearest)


cdef class ArmStandings(Standings):
    def __init__(self, Evidence evidence not None, double sign, double epsilon):
        Standings.__init__(self, evidence.posterior.n_arms)
        self.evidence, self.sign, self.shift = evidence, sign, epsilon / evidence.unit
        self.shares = self.keep("shares", self.n_arms)
        self.keep_count("salt", &self.salt)

    cdef Contest duel(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        cdef Contest contest
        if self.sign > 0:
            return self.evidence.contest(first, second, self.shift)
        contest = self.evidence.contest(second, first, self.shift)
        contest.share = 1 - contest.share
        return contest

    cdef double merit(self, Py_ssize_t arm) noexcept nogil:
        if self.evidence.posterior.weights[arm] == 0:
            return -INFINITY
        return self.sign * self.evidence.posterior.means[arm]

    cdef bint beats(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        cdef double own = ArmStandings.merit(self, first), other = ArmStandings.merit(self, second)
        return own > other or (own == other and lot(self.salt, first) > lot(self.salt, second))

    cdef void update(self, Py_ssize_t arm) noexcept nogil:
        cdef Py_ssize_t rival, first = arm, last = arm + 1, leader = self.leader, nearest = 0
        cdef double bottom = INFINITY
        cdef Contest contest
        if arm < 0 or arm == leader or ArmStandings.beats(self, arm, leader):
            first, last = 0, self.n_arms
            for rival in range(self.n_arms):
                if rival != leader and ArmStandings.beats(self, rival, leader):
                    leader = rival
            self.leader, self.costs[leader] = leader, INFINITY
        for rival in range(first, last):
            if rival != leader:
                contest = ArmStandings.duel(self, leader, rival)
                self.costs[rival], self.shares[rival] = contest.cost, contest.share
        for rival in range(self.n_arms):
            nearest = rival if self.costs[rival] < bottom else nearest
            bottom = min(self.costs[rival], bottom)
        self.nearest = nearest
