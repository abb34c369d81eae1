"""When a search stops, what it answers, and which arms it needs before it can."""

from fastbandit_core.base.state cimport DERIVED
from fastbandit_core.numerics.argmax cimport argmin_probabilities
from fastbandit_core.stopping.mixture cimport LAG


cdef inline bint is_running(SequentialTest test) noexcept nogil:
    return test.can_stop and test.verdict < 0 and test.stopping is not None


cdef inline void prepare_steering(SequentialTest test) noexcept nogil:
    test.may_steer = False
    if is_running(test):
        if test.guards_nearest:
            test.neglected = test.glr.neglected_rival(test.stopping.threshold() + LAG)
        test.may_steer = test.neglected >= 0 or test.stopping.blocker >= 0 or test.stopping.direct
        test.may_steer |= test.check is not None and test.check.flagged.size > 0


cdef class SequentialTest(Stateful):
    def __init__(
        self, GLRStatistics glr not None, StoppingRule stopping, AssumptionCheck check,
        bint can_stop, bint one_arm,
    ):
        self.glr, self.stopping, self.check = self.keep_part("", glr), stopping, check
        self.can_stop, self.neglected = can_stop, -1
        self.verdict = 0 if can_stop and one_arm else -1
        self.keep_count("verdict", &self.verdict)
        self.keep_count("neglected", &self.neglected, DERIVED)
        self.keep_count("may_steer", &self.may_steer, DERIVED)
        if stopping is not None:
            self.keep_part("stopping", stopping)
        if check is not None:
            self.keep_part("check", check)

    cdef int validate_state(self) except -1:
        return self.require_range("verdict", -1, self.glr.n_arms - 1)

    cdef int rebuild_caches(self) except -1:
        prepare_steering(self)
        return 0

    cdef void add(self, Py_ssize_t arm, double reward) noexcept nogil:
        self.glr.add(arm, reward)
        if self.check is not None and self.check.flags_arms:
            self.check.see(arm, reward)
            self.check.judge(arm)

    cdef void all_changed(self) noexcept nogil:
        cdef Py_ssize_t arm
        self.glr.all_changed()
        for arm in range(self.glr.n_arms if self.check is not None else 0):
            self.check.judge(arm)

    cdef bint conclude(self) noexcept nogil:
        self.glr.update()
        if not is_running(self):
            return False
        cdef bint fails = self.check is not None and self.check.fails_quickly(self.glr.leader)
        if not fails and self.glr.is_ready() and self.stopping.holds():
            fails = self.check is not None and self.check.fails()
            if not fails:
                self.verdict = self.glr.leader
        if fails:
            self.stopping.blocker = -1
        prepare_steering(self)
        return fails and self.check.is_plain and not self.warned

    cdef Py_ssize_t recommend(self) noexcept nogil:
        return self.verdict if self.verdict >= 0 else self.glr.leader

    cdef bint steer(
        self, const Py_ssize_t *arms, Py_ssize_t n, const double *planned, bint pending, double *out
    ) noexcept nogil:
        cdef Py_ssize_t i, rival, found = 0, leader = self.glr.leader
        if self.check is not None and self.check.flagged.size > 0:
            # Equal rewards look like a tiny variance, for which a rule would write the arm off. So
            # a flagged arm gets at least half of an even share.
            for i in range(n):
                out[i] = (
                    not self.check.flagged.has(arms[i])
                    or 2 * self.glr.n_arms * self.glr.stats.counts[arms[i]] >= self.glr.stats.rounds
                )
                found += out[i] == 0
            argmin_probabilities(out, n, out)
            return found > 0
        rival = self.stopping.bottleneck(planned, pending)
        rival = rival if rival >= 0 else self.neglected
        for i in range(n if rival >= 0 else 0):  # The less pulled of the pair is the likelier.
            out[i] = 0
            if arms[i] == leader or arms[i] == rival:
                out[i] = 1 - planned[arms[i]] / (planned[leader] + planned[rival])
                found += 1
        return found == 2
