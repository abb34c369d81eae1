"""The default stopping rule: a mixture martingale, or e-process, against each rival.

It stops once the bets against every rival have multiplied their wealth by (K - 1) / delta. By
Ville's inequality, that happens against the truly best arm with probability at most delta / (K - 1)
for each other arm. docs/stopping.md has the proof.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from fastbandit_core.base.state cimport CACHE, DERIVED
from fastbandit_core.stopping.glr cimport ArmGLR
from fastbandit_core.stopping.mixture cimport MixtureMartingale
from fastbandit_core.stopping.rule cimport StoppingRule


cdef class MixtureRule(StoppingRule):
    """Finding the least wealth takes as long as many rounds, so the cheap GLR says when to look.

    A rival that fell short is tested again only once its GLR has made up most of the shortfall, or
    the pair's counts have grown. Waiting can delay a verdict, but never makes one wrong.
    """

    cdef MixtureMartingale mixture
    cdef double level             # This is the log wealth that a verdict needs.
    cdef double least_glr         # No rival is tested until every GLR is above this.
    cdef double patience          # A rival waits until its GLR makes up this much of the shortfall,
    cdef double growth            # or until the pair's counts have grown by this factor.
    cdef int64_t leader           # The waits were set against this leader.
    cdef double[::1] due_glr, due_counts

    def __init__(self, ArmGLR glr not None, double delta, MixtureMartingale mixture not None):
        StoppingRule.__init__(self, glr, delta)
        self.mixture = mixture
        self.keep_real("level", &self.level, DERIVED)
        self.set_delta(delta)
        if mixture.likelihood.exact:  # The log wealth then trails the GLR by a steady margin.
            self.least_glr = self.level + min(self.level / 3, 1.5)
            self.patience, self.growth = 0.95, 4
        else:
            self.least_glr, self.patience, self.growth = self.level / 2, 0.5, 1.2
        self.due_glr = self.keep_cache("due_glr", glr.n_arms)
        self.due_counts = self.keep_cache("due_counts", glr.n_arms)
        self.keep_count("leader", &self.leader, CACHE)

    cdef set_delta(self, double delta):
        self.level = self.mixture.level_for(delta / (self.glr.n_arms - 1))

    cdef int validate_caches(self) except -1:
        return self.require_range("leader", 0, self.glr.n_arms - 1)

    cdef double log_wealth(self, Py_ssize_t rival, double level) noexcept nogil:
        cdef double shift = (<ArmGLR> self.glr).shift
        if self.glr.sign > 0:
            return self.mixture.min_log_wealth(self.glr.leader, rival, shift, level)
        return self.mixture.min_log_wealth(rival, self.glr.leader, shift, level)

    cdef bint is_beaten(self, Py_ssize_t rival) noexcept nogil:
        cdef double value = self.glr.values[rival], shortfall
        cdef double counts = self.glr.stats.counts[rival]
        counts *= self.glr.stats.counts[self.leader]
        if value < self.due_glr[rival] and counts < self.due_counts[rival]:
            return False
        shortfall = self.level - self.log_wealth(rival, self.level)
        if shortfall <= 0:
            return True
        self.due_glr[rival] = value + self.patience * shortfall
        self.due_counts[rival] = self.growth * counts
        return False

    cdef bint holds(self) noexcept nogil:
        cdef Py_ssize_t i, rival, n = self.glr.n_arms, last = self.blocker
        self.blocker = -1
        if not self.glr.values[self.glr.nearest] > self.least_glr:
            return False
        if self.leader != self.glr.leader:
            self.leader, last = self.glr.leader, -1
            self.due_glr[:] = 0
        if last >= 0 and not self.is_beaten(last):
            self.blocker = last
            return False
        if not self.is_beaten(self.glr.nearest):
            return False
        # Going on from the last blocker keeps the search for the next one short.
        for i in range(last + 1, last + 1 + n):
            rival = i if i < n else i - n
            if rival != self.leader and rival != self.glr.nearest and rival != last:
                if not self.is_beaten(rival):
                    self.blocker = rival
                    return False
        return True

    cdef double statistic(self) noexcept nogil:
        """This is the least log wealth over the rivals, to within 0.05."""
        cdef Py_ssize_t rival
        cdef double found, lowest = self.log_wealth(self.glr.nearest, INFINITY)
        for rival in range(self.glr.n_arms):
            while rival != self.glr.leader and 0 < lowest < 1e12:
                found = self.log_wealth(rival, lowest * (1 - 1e-4) - 0.05)
                if not found < lowest * (1 - 1e-4) - 0.05:
                    break
                lowest = found
        return max(lowest, 0.0)

    cdef double threshold(self) noexcept nogil:
        return self.level
