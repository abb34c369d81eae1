"""Agents that pull a set of arms up to a quota, then choose the next set: Hyperband and SiRI."""

import math

import numpy as np

from libc.math cimport log, sqrt
from libc.stdint cimport int64_t

from fastbandit_core.best_arm.halving cimport drop_worst
from fastbandit_core.numerics.argmax cimport argmin
from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.infinite.agent cimport ReservoirAgent
from fastbandit_core.infinite.pool cimport Pool, QuotaPool
from fastbandit_core.rng cimport below

from fastbandit_core.base import checks
from fastbandit_core.infinite.brackets import Brackets


cdef class Quotas(ReservoirAgent):
    cdef int64_t stage   # how many sets there have been
    cdef int64_t quota   # each member's pulls so far, when this one ends
    cdef int64_t short   # members that have not had that many rewards
    cdef int64_t cursor  # the place in the set to try first

    cdef build_quotas(self, n_arms, budget):
        self.build_pool(n_arms, budget)
        self.keep_count("stage", &self.stage)
        self.keep_count("quota", &self.quota)
        self.keep_count("short", &self.short)
        self.keep_count("cursor", &self.cursor)

    cdef Pool new_pool(self, Py_ssize_t room):
        return QuotaPool(room)

    cdef int validate_state(self) except -1:
        ReservoirAgent.validate_state(self)
        members = (<QuotaPool> self.pool).alive.array("order")[:(<QuotaPool> self.pool).alive.size]
        self.require_range("stage", 0, 1e18)
        self.require_range("cursor", 0, self.pool.room)
        self.require("alive", (members < self.opened).all())
        self.require("stage", (self.stage > 0) == (len(members) > 0))
        behind = np.count_nonzero(self.pool.array("pulls")[members] < self.quota)
        return self.require("short", self.short == behind)

    cdef Py_ssize_t pick(self) except -1 nogil:
        cdef Py_ssize_t arm = 0, n
        self.move_on()
        if self.done:
            return self.verdict
        n = (<QuotaPool> self.pool).alive.size
        for _ in range(n + 1):  # one more than a lap, so that a surplus is spread evenly too
            self.cursor = self.cursor + 1 if self.cursor + 1 < n else 0
            arm = (<QuotaPool> self.pool).alive.order[self.cursor]
            if (<QuotaPool> self.pool).asked[arm] < self.quota:
                break
        (<QuotaPool> self.pool).asked[arm] += 1
        return arm

    cdef void note(self, Py_ssize_t arm, int64_t n, double wins) noexcept nogil:
        cdef int64_t pulls = self.pool.pulls[arm]
        (<QuotaPool> self.pool).asked[arm] = max((<QuotaPool> self.pool).asked[arm], pulls)
        self.opened = max(self.opened, arm + 1)
        self.short -= pulls - n < self.quota <= pulls and (<QuotaPool> self.pool).alive.has(arm)

    cdef int conclude(self) except -1 nogil:
        ReservoirAgent.conclude(self)
        return self.move_on()

    cdef int move_on(self) except -1 nogil:
        cdef Py_ssize_t i, n
        while self.short == 0 and not self.done:
            if not self.next_set(<QuotaPool> self.pool):
                return self.finish()
            self.stage, n = self.stage + 1, (<QuotaPool> self.pool).alive.size
            self.cursor = below(&self.rng, n)
            for i in range(n):
                self.short += self.pool.pulls[(<QuotaPool> self.pool).alive.order[i]] < self.quota
        return 0

    cdef void enter(self, QuotaPool pool, Py_ssize_t first, Py_ssize_t n) noexcept nogil:
        """Make the set n arms in a row."""
        cdef Py_ssize_t arm
        pool.alive.size, self.opened = 0, max(self.opened, first + n)
        for arm in range(first, first + n):
            pool.alive.put(arm, True)

    cdef bint next_set(self, QuotaPool pool) noexcept nogil:
        """Set the members and the quota, or say that there are no more."""
        return False


cdef class Hyperband(Quotas):
    cdef const double[:, ::1] rungs  # the bracket's first arm, or -1 if it goes on; size; quota

    cdef build(self):
        plan = Brackets(self.settings["max_resource"], self.settings["eta"])
        self.settings.update(max_resource=plan.max_resource, eta=plan.eta)
        cdef double[:, ::1] rungs = aligned(((plan.height + 1) * (plan.height + 2) // 2, 3))
        cdef Py_ssize_t stage = 0
        n_arms = 0
        for bracket in plan.table():
            first = n_arms
            for size, quota in bracket:
                rungs[stage, 0], rungs[stage, 1], rungs[stage, 2] = first, size, quota
                first, stage = -1, stage + 1
            n_arms += bracket[0][0]
        self.rungs = rungs
        self.build_quotas(n_arms, 0)
        self.can_stop = True

    cdef int validate_state(self) except -1:
        Quotas.validate_state(self)
        self.require_range("stage", 0, self.rungs.shape[0])
        cdef double size = self.rungs[self.stage - 1, 1] if self.stage else 0
        return self.require("alive", (<QuotaPool> self.pool).alive.size == size)

    cdef Py_ssize_t favourite(self) except -1 nogil:
        """Pulls past the full resource, as when rewards come late, earn an arm no precedence."""
        return self.most_pulled(<int64_t> self.rungs[self.rungs.shape[0] - 1, 2])

    cdef bint next_set(self, QuotaPool pool) noexcept nogil:
        if self.stage == self.rungs.shape[0]:
            return False
        cdef const double *rung = &self.rungs[self.stage, 0]
        cdef Py_ssize_t first = <Py_ssize_t> rung[0], n = <Py_ssize_t> rung[1]
        self.quota = <int64_t> rung[2]
        if first >= 0:
            self.enter(pool, first, n)
        else:
            n = pool.alive.size - n
            drop_worst(pool.alive, n, &pool.means[0], 1, self.salt, &pool.ranks[0, 0])
        return True


cdef class SiRI(Quotas):
    cdef double level, confidence

    cdef build(self):
        settings = self.settings
        budget = settings["budget"] = checks.count("budget", settings["budget"], 2)
        tail = settings["tail"] = checks.real("tail", settings["tail"], 0.01, 100)
        share = settings["share"] = checks.real("share", settings["share"], 0, 1, "(]")
        delta = settings["delta"] = checks.real("delta", settings["delta"], 0, 1, "()")
        self.confidence = settings["confidence"] = checks.positive(
            "confidence", settings["confidence"]
        )
        power = min(tail, 2)
        share /= math.log2(budget) ** (0 if tail < 2 else 2 if tail == 2 else 1)
        n_arms = math.ceil(share * budget ** (power / 2))
        self.level = 2 * (n_arms.bit_length() - 1) / power * math.log(2) - math.log(delta)
        self.build_quotas(n_arms, budget)

    cdef int validate_state(self) except -1:
        """Doubling an arm with no pulls would never end."""
        Quotas.validate_state(self)
        unpulled = self.form.n_options - np.count_nonzero(self.pool.pulls)
        waits = (<QuotaPool> self.pool).alive.size == self.form.n_options and self.quota > 0
        return self.require("stage", self.stage == 0 or unpulled == 0 or waits)

    cdef void note(self, Py_ssize_t arm, int64_t n, double wins) noexcept nogil:
        Quotas.note(self, arm, n, wins)
        # An arm in the set is not compared with the others until it reaches its quota.
        if self.pool.pulls[arm] >= self.quota or not (<QuotaPool> self.pool).alive.has(arm):
            (<QuotaPool> self.pool).keys[arm] = -self.index(arm)

    cdef double index(self, Py_ssize_t arm) noexcept nogil:
        cdef double pulls = self.pool.pulls[arm]
        cdef double doubt = self.confidence / pulls * max(self.level - log(pulls), 0.0)
        return self.pool.means[arm] + 2 * sqrt(doubt) + 2 * doubt

    cdef bint next_set(self, QuotaPool pool) noexcept nogil:
        cdef Py_ssize_t arm
        if self.stage == 0:
            self.enter(pool, 0, self.form.n_options)
            self.quota = 1
        else:
            arm = argmin(&pool.keys[0], self.form.n_options, &self.rng)
            self.enter(pool, arm, 1)
            self.quota = 2 * pool.pulls[arm]
        return True
