"""The default stopping rule: bets against every rival have paid off (K - 1) / delta to one."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from fastbandit_core.stopping.mixture cimport MixtureMartingale
from fastbandit_core.stopping.glr cimport ArmGLR
from fastbandit_core.stopping.rule cimport StoppingRule


cdef class MixtureRule(StoppingRule):
    """A search costs many steps, so a rival that fell short waits until it has made up most of the
    shortfall, or the pair's counts have grown. Waiting can only delay a verdict."""

    cdef MixtureMartingale mixture
    cdef double level
    cdef double floor  # no rival of a lower cost is searched
    cdef double patience, growth
    cdef int64_t leader  # against whom the waits were set
    cdef double[::1] due_costs, due_counts

    def __init__(self, ArmGLR standings not None, double delta, MixtureMartingale mixture not None):
        StoppingRule.__init__(self, standings, delta)
        self.mixture, self.level = mixture, mixture.level_for(delta / (standings.n_arms - 1))
        if mixture.likelihood.exact:  # wealth then trails the cost, by a margin that changes slowly
            self.floor, self.patience, self.growth = self.level + min(self.level / 3, 1.5), 0.95, 4
        else:
            self.floor, self.patience, self.growth = self.level / 2, 0.5, 1.2
        self.due_costs = self.keep("due_costs", standings.n_arms)
        self.due_counts = self.keep("due_counts", standings.n_arms)
        self.keep_count("leader", &self.leader)

    cdef int validate_state(self) except -1:
        StoppingRule.validate_state(self)
        return self.require_range("leader", 0, self.standings.n_arms - 1)

    cdef double wealth(self, Py_ssize_t rival, double level) noexcept nogil:
        cdef Py_ssize_t leader = self.standings.leader
        cdef double shift = (<ArmGLR> self.standings).shift
        if (<ArmGLR> self.standings).sign > 0:
            return self.mixture.min_log_wealth(leader, rival, shift, level)
        return self.mixture.min_log_wealth(rival, leader, shift, level)

    cdef bint passes(self, Py_ssize_t rival) noexcept nogil:
        cdef const double *weights = &self.mixture.likelihood.posterior.weights[0]
        cdef double cost = self.standings.values[rival], shortfall
        cdef double counts = weights[rival] * weights[self.leader]
        if cost < self.due_costs[rival] and counts < self.due_counts[rival]:
            return False
        shortfall = self.level - self.wealth(rival, self.level)
        if shortfall <= 0:
            return True
        self.due_costs[rival] = cost + self.patience * shortfall
        self.due_counts[rival] = self.growth * counts
        return False

    cdef bint holds(self) noexcept nogil:
        cdef Py_ssize_t i, rival, n = self.standings.n_arms, last = self.blocker
        self.blocker = -1
        if not self.standings.values[self.standings.nearest] > self.floor:
            return False
        if self.leader != self.standings.leader:
            self.leader, last = self.standings.leader, -1
            for rival in range(n):
                self.due_costs[rival] = 0
        if last >= 0 and not self.passes(last):
            self.blocker = last
            return False
        if not self.passes(self.standings.nearest):
            return False
        # Going on from the last blocker keeps the search for the next one short.
        for i in range(last + 1, last + 1 + n):
            rival = i if i < n else i - n
            if rival != self.leader and rival != self.standings.nearest and rival != last:
                if not self.passes(rival):
                    self.blocker = rival
                    return False
        return True

    cdef double statistic(self) noexcept nogil:
        """The least log wealth over the rivals, to within 0.05."""
        cdef Py_ssize_t rival
        cdef double found, lowest = self.wealth(self.standings.nearest, INFINITY)
        for rival in range(self.standings.n_arms):
            while rival != self.standings.leader and 0 < lowest < 1e12:
                found = self.wealth(rival, lowest * (1 - 1e-4) - 0.05)
                if not found < lowest * (1 - 1e-4) - 0.05:
                    break
                lowest = found
        return max(lowest, 0.0)

    cdef double threshold(self) noexcept nogil:
        return self.level
