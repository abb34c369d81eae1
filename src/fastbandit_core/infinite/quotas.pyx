"""Agents that pull a set of arms up to a quota, then choose the next set: Hyperband and SiRI."""

import math

import numpy as np

from libc.math cimport log, sqrt
from libc.stdint cimport int64_t

from fastbandit_core.base.saved_data cimport SavedData
from fastbandit_core.base.state cimport DERIVED
from fastbandit_core.best_arm.halving cimport drop_worst
from fastbandit_core.infinite.agent cimport BestSoFar, ReservoirAgent, keep_best
from fastbandit_core.infinite.storage cimport ArmStorage, QuotaStorage
from fastbandit_core.numerics.argmax cimport argmax
from fastbandit_core.rng cimport below

from fastbandit_core.base import checks
from fastbandit_core.infinite.brackets import Brackets


cdef class QuotaAgent(ReservoirAgent):
    cdef int64_t stage        # This counts the sets of active arms so far.
    cdef int64_t quota        # The stage ends when each active arm has had this many rewards.
    cdef int64_t n_short      # This many active arms have had fewer.
    cdef int64_t cursor       # This is the position among the active arms of the last one selected.
    cdef int64_t full_pulls   # Pulls past this number give an arm no precedence in `best_arm`.

    cdef build_quotas(self, n_arms, budget):
        self.build_arms(n_arms, budget)
        self.keep_count("stage", &self.stage)
        self.keep_count("quota", &self.quota)
        self.keep_count("cursor", &self.cursor)
        self.keep_count("n_short", &self.n_short, DERIVED)

    cdef ArmStorage new_storage(self, Py_ssize_t capacity):
        return QuotaStorage(capacity)

    cdef export_data(self, SavedData saved):
        ReservoirAgent.export_data(self, saved)
        saved.put("selections", self.storage.array("selections")[:self.n_opened])
        (<QuotaStorage> self.storage).active.export_data(saved.under("active"))

    cdef import_data(self, SavedData saved):
        ReservoirAgent.import_data(self, saved)
        selections = saved.get("selections", (self.n_opened,), np.int64)
        self.storage.array("selections")[:self.n_opened] = selections
        self.storage.require_range("selections", 0, 1e18)
        (<QuotaStorage> self.storage).active.import_data(saved.under("active"))

    cdef int validate_state(self) except -1:
        ReservoirAgent.validate_state(self)
        cdef QuotaStorage storage = <QuotaStorage> self.storage
        active = storage.active.array("order")[:storage.active.size]
        self.require_range("stage", 0, 1e18)
        self.require_range("cursor", 0, storage.capacity)
        self.require("active", (active < self.n_opened).all())
        return self.require("stage", (self.stage > 0) == (len(active) > 0))

    cdef int rebuild_caches(self) except -1:
        self.count_short(<QuotaStorage> self.storage)
        return 0

    cdef int validate_caches(self) except -1:
        """The saved caches include the order of the active arms."""
        self.validate_state()
        return self.rebuild_caches()

    cdef void count_short(self, QuotaStorage storage) noexcept nogil:
        cdef Py_ssize_t i
        self.n_short = 0
        for i in range(storage.active.size):
            self.n_short += storage.pulls[storage.active.order[i]] < self.quota

    cdef Py_ssize_t next_arm(self) except -1 nogil:
        self.end_full_stages()
        return self.verdict if self.done else self.next_active(<QuotaStorage> self.storage)

    cdef inline Py_ssize_t next_active(self, QuotaStorage storage) noexcept nogil:
        cdef Py_ssize_t arm = 0, n = storage.active.size
        for _ in range(n + 1):  # The extra step spreads pulls past the quota evenly too.
            self.cursor = self.cursor + 1 if self.cursor + 1 < n else 0
            arm = storage.active.order[self.cursor]
            if storage.selections[arm] < self.quota:
                break
        storage.selections[arm] += 1
        return arm

    cdef void on_rewards(self, Py_ssize_t arm, int64_t n, double successes) noexcept nogil:
        cdef int64_t pulls = self.storage.pulls[arm]
        cdef int64_t *selections = &(<QuotaStorage> self.storage).selections[arm]
        selections[0], self.n_opened = max(selections[0], pulls), max(self.n_opened, arm + 1)
        if pulls - n < self.quota <= pulls:
            self.n_short -= (<QuotaStorage> self.storage).active.has(arm)

    cdef int conclude(self) except -1 nogil:
        ReservoirAgent.conclude(self)
        return self.end_full_stages()

    cdef int end_full_stages(self) except -1 nogil:
        while self.n_short == 0 and not self.done:
            if not self.start_stage(<QuotaStorage> self.storage):
                return self.finish()
            self.stage += 1
            self.cursor = below(&self.rng, (<QuotaStorage> self.storage).active.size)
            self.count_short(<QuotaStorage> self.storage)
        return 0

    cdef void activate(self, QuotaStorage storage, Py_ssize_t first, Py_ssize_t n) noexcept nogil:
        """Make n consecutive arms the active ones."""
        cdef Py_ssize_t arm
        storage.active.size, self.n_opened = 0, max(self.n_opened, first + n)
        for arm in range(first, first + n):
            storage.active.put(arm, True)

    cdef bint start_stage(self, QuotaStorage storage) noexcept nogil:
        """Set the active arms and the quota, or return false if there are no more stages."""
        return False

    cdef Py_ssize_t best_arm(self) except -1 nogil:
        """Return the arm with the best mean among the most pulled."""
        cdef const int64_t *pulls = &self.storage.pulls[0]
        cdef BestSoFar best = BestSoFar(0, -1)
        cdef Py_ssize_t arm
        cdef int64_t most = 1
        for arm in range(self.n_opened):
            if pulls[arm] >= most:
                if min(pulls[arm], self.full_pulls) > most:
                    most, best.score = min(pulls[arm], self.full_pulls), -1
                keep_best(&best, arm, self.storage.means[arm], self.salt)
        return best.arm


cdef class Hyperband(QuotaAgent):
    # Each stage has a row: its first arm (-1 if it continues a bracket), its size and its quota.
    cdef const double[:, ::1] rungs

    cdef build(self):
        plan = Brackets(self.settings["max_resource"], self.settings["eta"])
        self.settings.update(max_resource=plan.max_resource, eta=plan.eta)
        rungs, n_arms = [], 0
        for bracket in plan.table():
            rungs += [(-1 if i else n_arms, *rung) for i, rung in enumerate(bracket)]
            n_arms += bracket[0][0]
        self.rungs, self.full_pulls = np.array(rungs, float), plan.max_resource
        self.build_quotas(n_arms, 0)
        self.can_stop = True

    cdef int validate_state(self) except -1:
        QuotaAgent.validate_state(self)
        self.require_range("stage", 0, self.rungs.shape[0])
        cdef double size = self.rungs[self.stage - 1, 1] if self.stage else 0
        return self.require("active", (<QuotaStorage> self.storage).active.size == size)

    cdef bint start_stage(self, QuotaStorage storage) noexcept nogil:
        if self.stage == self.rungs.shape[0]:
            return False
        cdef Py_ssize_t first = <Py_ssize_t> self.rungs[self.stage, 0]
        cdef Py_ssize_t n = <Py_ssize_t> self.rungs[self.stage, 1]
        self.quota = <int64_t> self.rungs[self.stage, 2]
        if first >= 0:
            self.activate(storage, first, n)
        else:
            n = storage.active.size - n
            drop_worst(storage.active, n, &storage.means[0], 1, self.salt, &storage.ranks[0, 0])
        return True


cdef class SiRI(QuotaAgent):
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
        self.full_pulls = 2**62
        self.build_quotas(n_arms, budget)

    cdef int validate_state(self) except -1:
        """Doubling the pulls of an arm that has none would never end."""
        QuotaAgent.validate_state(self)
        unpulled = self.form.n_options - np.count_nonzero(self.storage.pulls)
        waits = (<QuotaStorage> self.storage).active.size == self.form.n_options and self.quota > 0
        return self.require("stage", self.stage == 0 or unpulled == 0 or waits)

    cdef int rebuild_caches(self) except -1:
        for arm in np.flatnonzero(self.storage.pulls).tolist():
            self.score(arm)
        return QuotaAgent.rebuild_caches(self)

    cdef void on_rewards(self, Py_ssize_t arm, int64_t n, double successes) noexcept nogil:
        QuotaAgent.on_rewards(self, arm, n, successes)
        # An active arm is not compared with the others until it reaches its quota.
        cdef bint is_active = (<QuotaStorage> self.storage).active.has(arm)
        if self.storage.pulls[arm] >= self.quota or not is_active:
            self.score(arm)

    cdef void score(self, Py_ssize_t arm) noexcept nogil:
        cdef double pulls = self.storage.pulls[arm], mean = self.storage.means[arm]
        cdef double bonus = self.confidence / pulls * max(self.level - log(pulls), 0.0)
        (<QuotaStorage> self.storage).scores[arm] = mean + 2 * sqrt(bonus) + 2 * bonus

    cdef bint start_stage(self, QuotaStorage storage) noexcept nogil:
        cdef Py_ssize_t arm
        if self.stage == 0:
            self.activate(storage, 0, self.form.n_options)
            self.quota = 1
        else:
            arm = argmax(&storage.scores[0], self.form.n_options, &self.rng)
            self.activate(storage, arm, 1)
            self.quota = 2 * storage.pulls[arm]
        return True
