"""Top-two Thompson sampling over a reservoir: D-TTTS and H-TTTS."""

from itertools import accumulate

import numpy as np

from libc.stdint cimport int64_t

from fastbandit_core.base.saved_data cimport SavedData
from fastbandit_core.best_arm.tails cimport log_rival_probabilities
from fastbandit_core.finite.quadrature cimport probabilities_best
from fastbandit_core.infinite.agent cimport BestSoFar, ReservoirAgent, keep_best
from fastbandit_core.infinite.storage cimport MAX_OPEN, ArmStorage, PosteriorStorage
from fastbandit_core.models.posterior cimport add_totals
from fastbandit_core.rng cimport uniform

from fastbandit_core.base import checks
from fastbandit_core.infinite.brackets import Brackets

cdef tuple RULES = ("posterior_mean", "prob_best", "best_observed")
cdef enum:
    POSTERIOR_MEAN, PROB_BEST, BEST_OBSERVED

cdef Py_ssize_t TRUNCATED_TRIES = 2000  # They cost about as much as the quadrature that follows.


cdef inline void add_trials(
    PosteriorStorage storage, Py_ssize_t slot, double n, double successes
) noexcept nogil:
    add_totals(storage.posterior, slot, n, successes, successes * (n - successes) / n)
    storage.posterior.refresh(slot)
    storage.leader_sampler.arm_changed(slot)
    if storage.challenger_sampler is not None:
        storage.challenger_sampler.arm_changed(slot)


cdef class TopTwo(ReservoirAgent):
    cdef double beta, best_mean
    cdef int rule
    cdef Py_ssize_t shift  # This is the slot of arm 0: 1 if there is a pseudo-arm, and else 0.

    cdef build_top_two(self, n_arms, budget, double best_mean):
        self.beta = self.settings["beta"] = checks.real("beta", self.settings["beta"], 0, 1, "(]")
        if self.settings["rule"] is None:
            self.settings["rule"] = RULES[PROB_BEST if best_mean < 1 else POSTERIOR_MEAN]
        self.rule = RULES.index(checks.option("rule", self.settings["rule"], RULES))
        self.best_mean, self.binarizes = best_mean, True
        self.build_arms(n_arms, budget)

    cdef ArmStorage new_storage(self, Py_ssize_t capacity):
        return PosteriorStorage(capacity, self.best_mean)

    cdef export_data(self, SavedData saved):
        ReservoirAgent.export_data(self, saved)
        successes = np.asarray((<PosteriorStorage> self.storage).posterior.totals, np.int64)
        saved.put("successes", successes[self.shift:][:self.n_opened])
        if self.shift:
            saved.put("pseudo_arm_successes", successes[0])

    cdef import_data(self, SavedData saved):
        ReservoirAgent.import_data(self, saved)
        cdef PosteriorStorage storage = <PosteriorStorage> self.storage
        cdef const int64_t[:] successes = saved.get("successes", (self.n_opened,), np.int64)
        cdef int64_t pseudo = saved.get("pseudo_arm_successes", (), np.int64) if self.shift else 0
        cdef Py_ssize_t arm
        storage.posterior.n_arms = max(self.n_opened + self.shift, 1)
        self.require("pseudo_arm_successes", 0 <= pseudo <= self.n_rewards)
        if pseudo:
            add_trials(storage, 0, pseudo, pseudo)
        for arm in range(self.n_opened):
            self.require("successes", 0 <= successes[arm] <= storage.pulls[arm])
            if storage.pulls[arm]:
                add_trials(storage, arm + self.shift, storage.pulls[arm], successes[arm])

    cdef int rebuild_caches(self) except -1:
        (<PosteriorStorage> self.storage).leader_sampler.all_changed()
        return 0

    cdef int validate_caches(self) except -1:
        """The sampler checks the slots in use, and this checks that it will draw no others."""
        cdef PosteriorStorage storage = <PosteriorStorage> self.storage
        cdef Py_ssize_t n = storage.posterior.n_arms
        sampler = storage.leader_sampler
        spare = np.asarray(sampler.hot.order)[n:]
        self.require("hot", sampler.hot.size <= n and (spare == storage.slots[n:]).all())
        return self.require("rates", not sampler.rates.array("sums")[storage.capacity + n:].any())

    cdef Py_ssize_t draw_slot(
        self, PosteriorStorage storage, Py_ssize_t first, Py_ssize_t n
    ) except -1 nogil:
        """Return the leader or the challenger among n consecutive slots."""
        cdef Py_ssize_t tries, winner, leader = self.draw_best(storage, first, n)
        if n == 1 or uniform(&self.rng) < self.beta:
            return leader
        # Redrawing is exact too, and lazy draws are cheap beside one pass over the arms.
        tries = TRUNCATED_TRIES if self.best_mean < 1 else 2 + n // 4 * (first == 0)
        for _ in range(tries):
            winner = self.draw_best(storage, first, n)
            if winner != leader:
                return winner
        if self.best_mean < 1:
            with gil:
                return self.challenger_by_quadrature(n, leader)
        winner = storage.challenger_sampler.draw(
            &storage.slots[first], n, leader - first, &self.rng
        )
        winner = first + winner if winner >= 0 else leader
        while winner == leader:
            winner = self.draw_best(storage, first, n)
        return winner

    cdef inline Py_ssize_t draw_best(
        self, PosteriorStorage storage, Py_ssize_t first, Py_ssize_t n
    ) noexcept nogil:
        if first > 0 or n != self.n_opened + self.shift:
            return storage.leader_sampler.best_among(&storage.slots[first], n, &self.rng)
        storage.posterior.n_arms = n
        return storage.leader_sampler.best(&self.rng)

    cdef Py_ssize_t challenger_by_quadrature(self, Py_ssize_t n, Py_ssize_t leader) except -1:
        # This reference keeps the storage alive if another thread replaces it.
        cdef PosteriorStorage storage = <PosteriorStorage> self.storage
        cdef double point = uniform(&self.rng)
        logs = log_rival_probabilities(storage.posterior, &storage.slots[0], n, leader, 1)
        masses = np.exp(logs - logs.max()).cumsum()
        return masses.searchsorted(point * masses[n - 1], "right")

    cdef void open_up_to(self, Py_ssize_t n_arms) noexcept nogil:
        cdef Py_ssize_t arm
        for arm in range(self.n_opened, n_arms):
            (<PosteriorStorage> self.storage).leader_sampler.hot.put(arm + self.shift, True)
            self.n_opened += 1

    cdef void on_rewards(self, Py_ssize_t arm, int64_t n, double successes) noexcept nogil:
        self.open_up_to(arm + 1)
        add_trials(<PosteriorStorage> self.storage, arm + self.shift, n, successes)

    cdef Py_ssize_t best_arm(self) except -1 nogil:
        if self.rule == PROB_BEST:
            with gil:
                return self.likeliest_best()
        cdef const double *n = &(<PosteriorStorage> self.storage).posterior.weights[self.shift]
        cdef const double *totals = &(<PosteriorStorage> self.storage).posterior.totals[self.shift]
        cdef BestSoFar best = BestSoFar(0, -1)
        cdef Py_ssize_t arm
        for arm in range(self.n_opened):
            if self.rule == BEST_OBSERVED:
                if n[arm] > 0:
                    keep_best(&best, arm, self.storage.max_rewards[arm], self.salt)
            # This test, with half a success to spare for rounding, saves nearly every division.
            elif 1.5 + totals[arm] >= best.score * (2 + n[arm]) and n[arm] > 0:
                keep_best(&best, arm, (1 + totals[arm]) / (2 + n[arm]), self.salt)
        return best.arm

    cdef Py_ssize_t likeliest_best(self) except -1:
        cdef PosteriorStorage storage = <PosteriorStorage> self.storage
        played = np.flatnonzero(storage.pulls[:self.n_opened])
        cdef const Py_ssize_t[::1] slots = played + self.shift
        cdef double[::1] probabilities = np.empty(slots.shape[0])
        cdef BestSoFar best = BestSoFar(0, -1)
        cdef Py_ssize_t i
        if slots.shape[0] == 0:  # Another thread has reset the agent.
            return 0
        probabilities_best(storage.posterior, &slots[0], slots.shape[0], 1, &probabilities[0])
        for i in range(slots.shape[0]):
            keep_best(&best, slots[i] - self.shift, probabilities[i], self.salt)
        return best.arm if best.arm < self.n_opened else 0


cdef class DTTTS(TopTwo):
    """The best of k unplayed arms is Beta(k, 1), so the pseudo-arm has k - 1 successes."""

    cdef bint counts_arms  # If true, new arms add to k. Otherwise repeated pulls do.
    cdef int64_t deferred  # `conclude` adds these to k, so that a batch changes it only once.

    cdef build(self):
        settings = self.settings
        settings["best_mean"] = checks.real("best_mean", settings["best_mean"], 1e-100, 1)
        unplayed = checks.option("unplayed", settings["unplayed"], ("repeats", "arms"))
        self.counts_arms, self.shift = unplayed == "arms", settings["pool"] is None
        if not self.shift:
            settings["pool"] = checks.count("pool", settings["pool"], 1, MAX_OPEN)
            if self.counts_arms:
                raise ValueError("unplayed='arms' is for the pseudo-arm, which pool= does without")
        self.build_top_two(settings["pool"] or 0, 0, settings["best_mean"])

    cdef Py_ssize_t next_arm(self) except -1 nogil:
        if not self.shift:
            self.open_up_to(min(self.n_opened + 1, self.form.n_options))
            return self.draw_slot(<PosteriorStorage> self.storage, 0, self.n_opened)
        cdef Py_ssize_t slot = self.draw_slot(<PosteriorStorage> self.storage, 0, self.n_opened + 1)
        if slot > 0:
            return slot - 1
        self.open_up_to(self.n_opened + 1)
        return self.n_opened - 1

    cdef void on_rewards(self, Py_ssize_t arm, int64_t n, double successes) noexcept nogil:
        cdef bint new = self.storage.pulls[arm] == n
        cdef int64_t added = (new and self.n_rewards > n) if self.counts_arms else n - new
        self.deferred += added
        TopTwo.on_rewards(self, arm, n, successes)

    cdef int conclude(self) except -1 nogil:
        if self.shift and self.deferred:
            add_trials(<PosteriorStorage> self.storage, 0, self.deferred, self.deferred)
        self.deferred = 0
        return TopTwo.conclude(self)


cdef class HTTTS(TopTwo):
    cdef const int64_t[::1] first_arms  # These start the brackets. The last is the number of arms.
    cdef int64_t n_selections           # This counts pulls, pending ones included.

    cdef build(self):
        settings = self.settings
        budget = settings["budget"] = checks.count("budget", settings["budget"])
        eta = settings["eta"] = checks.count("eta", settings["eta"], 2)
        if settings["max_resource"] is None:
            height = 0
            while (height + 2) ** 2 * eta ** (height + 1) <= budget:
                height += 1
            settings["max_resource"] = eta**height
        plan = Brackets(settings["max_resource"], eta)
        settings["max_resource"] = plan.max_resource
        if budget <= plan.height:
            raise ValueError(f"budget must be at least {plan.height + 1}, a pull for each bracket")
        sizes = [plan.size(height) for height in range(plan.height, -1, -1)]
        self.first_arms = np.array([0, *accumulate(sizes)], np.int64)
        self.build_top_two(sum(sizes), budget, 1)
        self.keep_count("n_selections", &self.n_selections)

    cdef int validate_state(self) except -1:
        TopTwo.validate_state(self)
        return self.require_range("n_selections", 0, 1e18)

    cdef Py_ssize_t next_arm(self) except -1 nogil:
        cdef int64_t n_brackets = self.first_arms.shape[0] - 1
        cdef int64_t spent = max(self.n_selections, self.n_rewards)
        cdef int64_t bracket = min(spent // (self.budget // n_brackets), n_brackets - 1)
        cdef int64_t first = self.first_arms[bracket], end = self.first_arms[bracket + 1]
        self.n_selections = spent + 1
        self.open_up_to(end)
        return self.draw_slot(<PosteriorStorage> self.storage, first, end - first)
