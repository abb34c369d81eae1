"""When a search stops, what it answers, and which arms it needs before it can."""

from libc.math cimport NAN

from fastbandit_core.base.saved_data cimport SavedData
from fastbandit_core.base.state cimport DERIVED
from fastbandit_core.numerics.argmax cimport argmin_probabilities
from fastbandit_core.stopping.mixture cimport LAG
from fastbandit_core.stopping.race cimport DELAYED, IMMEDIATE, UNPLANNED, Source


cdef inline bint is_running(SequentialTest test) noexcept nogil:
    return test.can_stop and test.verdict < 0 and test.stopping is not None


cdef inline void prepare_steering(SequentialTest test) noexcept nogil:
    test.may_steer = test.racing
    if is_running(test) and not test.racing:
        if test.guards_nearest:
            test.neglected = test.glr.neglected_rival(test.stopping.threshold() + LAG)
        test.may_steer = test.neglected >= 0 or test.stopping.blocker >= 0 or test.stopping.direct
        test.may_steer |= test.check is not None and test.check.flagged.size > 0


cdef Py_ssize_t first_with_rewards(GLRStatistics glr) noexcept nogil:
    cdef Py_ssize_t arm
    for arm in range(glr.n_arms):
        if glr.stats.counts[arm] > 0:
            return arm
    return -1


cdef bint passes_audit(SequentialTest test) noexcept nogil:
    """The audit cannot compare arms whose rewards came at different times. So once the means have
    been seen to move, such rewards give no verdict."""
    if test.n_alarms > 0 and not test.audit.arms_overlap():
        return False
    test.has_moved = test.audit.look(True)
    return not test.has_moved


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
        self.last_choice, self.first_arm, self.prediction = -1, -1, NAN
        self.keep_count("pending", &self.pending)
        self.keep_count("last_choice", &self.last_choice)

    cdef set_audit(self, Audit audit, Race race):
        self.audit, self.race = self.keep_part("audit", audit), race
        self.keep_count("n_alarms", &self.n_alarms)
        self.keep_count("first_arm", &self.first_arm)
        self.keep_count("racing", &self.racing, DERIVED)
        if race is not None:
            self.keep_part("race", race)

    cdef set_race(self, Race race):
        self.race, self.live = self.keep_part("race", race), race.live
        self.racing = self.may_steer = True

    cdef int follow_alarms(self) except -1:
        if self.n_alarms > 0 and self.race is not None:
            self.racing = True
        elif self.n_alarms > 0:
            self.stopping.set_delta(max(self.stopping.delta * 0.5 ** self.n_alarms, 1e-300))
        prepare_steering(self)
        return 0

    cdef export_data(self, SavedData saved):
        """A race that has not begun has nothing to save."""
        for name, array in self.data_arrays.items():
            saved.put(name, array)
        for name, part in self.parts.items():
            if part is not self.race or self.racing:
                (<Stateful> part).export_data(saved.under(name))

    cdef import_data(self, SavedData saved):
        for name, array in self.data_arrays.items():
            array[...] = saved.get(name, array.shape, array.dtype)
        if self.race is not None and self.n_alarms > 0:
            self.require("n_alarms", f"{saved.prefix}race.winner" in saved.arrays)
        for name, part in self.parts.items():
            if part is not self.race or self.racing or self.n_alarms > 0:
                (<Stateful> part).import_data(saved.under(name))

    cdef int validate_state(self) except -1:
        self.require_range("pending", 0, 1e18)
        self.require("first_arm", -1 <= self.first_arm < self.glr.n_arms)
        self.require("n_alarms", 0 <= self.n_alarms <= 1e18)
        return self.require_range("verdict", -1, self.glr.n_arms - 1)

    cdef int rebuild_caches(self) except -1:
        return self.follow_alarms()

    cdef void add_to_race(self, Py_ssize_t arm, double reward) noexcept nogil:
        cdef Source source = DELAYED if self.pending > 0 else UNPLANNED
        if self.pending == 1 and arm == self.last_choice:
            source = IMMEDIATE
        elif self.pending == 1 and self.race.n_new == 0:
            self.pending = 2  # That choice may have been ignored, and so still await a reward.
        self.race.add(arm, reward, self.prediction, source)

    cdef void add(self, Py_ssize_t arm, double reward) noexcept nogil:
        if self.racing:
            self.add_to_race(arm, reward)
            return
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
        if self.racing:
            if self.first_arm >= 0 and self.pending == 0:
                self.race.wait_for(self.first_arm)
            self.race.conclude()
            self.verdict = self.race.winner if self.verdict < 0 else self.verdict
            return False
        self.glr.update()
        if not is_running(self):
            return False
        cdef bint fails = self.check is not None and self.check.fails_quickly(self.glr.leader)
        if not fails and self.glr.is_ready() and self.stopping.holds():
            fails = self.check is not None and self.check.fails()
            if not fails and (self.audit is None or passes_audit(self)):
                self.verdict = self.glr.leader
        if self.first_arm < 0 and self.audit is not None:
            self.first_arm = first_with_rewards(self.glr)
        if self.audit is not None and self.glr.stats.rounds >= self.audit.due:
            self.has_moved = self.has_moved or (self.verdict < 0 and self.audit.look(False))
        if fails:
            self.stopping.blocker = -1
        prepare_steering(self)
        return self.has_moved or (fails and self.check.is_plain and not self.warned)

    cdef Py_ssize_t recommend(self) noexcept nogil:
        if self.verdict >= 0:
            return self.verdict
        return self.race.leader() if self.racing else self.glr.leader

    cdef bint steer(
        self, const Py_ssize_t *arms, Py_ssize_t n, const double *planned, bint pending, double *out
    ) noexcept nogil:
        cdef Py_ssize_t i, rival, found = 0, leader = self.glr.leader
        cdef int64_t count
        if self.racing:
            self.race.probabilities(arms, n, out)
            return True
        if self.check is not None and self.check.flagged.size > 0:
            # Equal rewards look like a tiny variance, for which a rule would write the arm off. So
            # a flagged arm gets at least half of an even share.
            for i in range(n):
                count = self.glr.stats.counts[arms[i]]
                out[i] = not self.check.flagged.has(arms[i]) or (
                    2 * self.glr.n_arms * count >= self.glr.stats.rounds
                    and count >= self.check.fewest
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
