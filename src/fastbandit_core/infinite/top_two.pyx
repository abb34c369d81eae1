"""Top-two Thompson sampling over a reservoir: D-TTTS and H-TTTS."""

from itertools import accumulate

import numpy as np

from libc.stdint cimport int64_t

from fastbandit_core.best_arm.tails cimport log_chances_of_rivals
from fastbandit_core.finite.quadrature cimport probabilities_best
from fastbandit_core.infinite.agent cimport Lead, ReservoirAgent, compare
from fastbandit_core.infinite.pool cimport MAX_OPEN, BeliefPool, Pool
from fastbandit_core.models.posterior cimport add_totals
from fastbandit_core.rng cimport uniform

from fastbandit_core.base import checks
from fastbandit_core.infinite.brackets import Brackets

cdef tuple RULES = ("posterior_mean", "prob_best", "best_observed")
cdef enum:
    POSTERIOR_MEAN, PROB_BEST, BEST_OBSERVED

cdef Py_ssize_t CAPPED_TRIES = 2000  # about the cost of the quadrature that replaces them


cdef class TopTwo(ReservoirAgent):
    cdef double beta, cap
    cdef int rule
    cdef Py_ssize_t shift  # 1 if slot 0 is a pseudo-arm

    cdef build_top_two(self, n_arms, budget, double cap):
        self.beta = self.settings["beta"] = checks.real("beta", self.settings["beta"], 0, 1, "(]")
        if self.settings["rule"] is None:
            self.settings["rule"] = RULES[PROB_BEST if cap < 1 else POSTERIOR_MEAN]
        self.rule, self.cap = RULES.index(checks.option("rule", self.settings["rule"], RULES)), cap
        self.tosses = True
        self.build_pool(n_arms, budget)

    cdef Pool new_pool(self, Py_ssize_t room):
        return BeliefPool(room, self.cap)

    cdef int validate_state(self) except -1:
        ReservoirAgent.validate_state(self)
        cdef BeliefPool pool = <BeliefPool> self.pool
        cdef Py_ssize_t n = max(self.opened + self.shift, 1)
        flips, heads = pool.posterior.array("weights"), pool.posterior.array("totals")
        pulls = np.asarray(pool.pulls)
        self.require("weights", (flips[self.shift:] == pulls[:pool.room - self.shift]).all())
        self.require("totals", flips[0] <= self.rounds and (heads == heads.clip(0, flips)).all())
        self.require("compensation", not pool.posterior.array("compensation").any())
        # The parts were vetted as if one slot were in use.
        pool.posterior.n_arms = n
        pool.posterior.refresh_all()
        pool.screen.all_changed()
        return 0

    cdef int validate_caches(self) except -1:
        cdef BeliefPool pool = <BeliefPool> self.pool
        cdef Py_ssize_t n = pool.posterior.n_arms
        spare = np.asarray(pool.screen.hot.order)[n:]
        self.require("hot", pool.screen.hot.size <= n and (spare == pool.slots[n:]).all())
        return self.require("rates", not pool.screen.rates.array("sums")[pool.room + n:].any())

    cdef Py_ssize_t compare(self, BeliefPool pool, Py_ssize_t first, Py_ssize_t n) except -1 nogil:
        """The leader's slot or the challenger's, among n slots in a row."""
        cdef Py_ssize_t tries, winner, leader = self.lead(pool, first, n)
        if n == 1 or uniform(&self.rng) < self.beta:
            return leader
        # Plain redraws are exact too, and the screen makes them cheap beside a pass over the arms.
        tries = CAPPED_TRIES if pool.upset is None else 2 + n // 4 * (first == 0)
        for _ in range(tries):
            winner = self.lead(pool, first, n)
            if winner != leader:
                return winner
        if pool.upset is None:
            with gil:
                return self.rare_challenger(n, leader)
        winner = pool.upset.draw(&pool.slots[first], n, leader - first, &self.rng)
        winner = first + winner if winner >= 0 else leader
        while winner == leader:
            winner = self.lead(pool, first, n)
        return winner

    cdef inline Py_ssize_t lead(
        self, BeliefPool pool, Py_ssize_t first, Py_ssize_t n
    ) noexcept nogil:
        if first > 0 or n != self.opened + self.shift:
            return pool.screen.best_among(&pool.slots[first], n, &self.rng)
        pool.posterior.n_arms = n
        return pool.screen.best(&self.rng)

    cdef Py_ssize_t rare_challenger(self, Py_ssize_t n, Py_ssize_t leader) except -1:
        cdef BeliefPool pool = <BeliefPool> self.pool  # held, in case another thread replaces it
        cdef double point = uniform(&self.rng)
        logs = log_chances_of_rivals(pool.posterior, &pool.slots[0], n, leader, 1)
        masses = np.exp(logs - logs.max()).cumsum()
        return masses.searchsorted(point * masses[n - 1], "right")

    cdef void open_up_to(self, Py_ssize_t n_arms) noexcept nogil:
        while self.opened < n_arms:
            (<BeliefPool> self.pool).screen.hot.put(self.opened + self.shift, True)
            self.opened += 1

    cdef void note(self, Py_ssize_t arm, int64_t n, double wins) noexcept nogil:
        self.open_up_to(arm + 1)
        flip(<BeliefPool> self.pool, arm + self.shift, n, wins)

    cdef Py_ssize_t favourite(self) except -1 nogil:
        cdef const double *flips = &(<BeliefPool> self.pool).posterior.weights[self.shift]
        cdef const double *wins = &(<BeliefPool> self.pool).posterior.totals[self.shift]
        cdef Lead lead = Lead(0, -1)
        cdef Py_ssize_t arm
        if self.rule == PROB_BEST:
            with gil:
                return self.likeliest()
        if self.rule == BEST_OBSERVED:
            for arm in range(self.opened):
                if flips[arm] > 0:
                    compare(&lead, arm, self.pool.peaks[arm], self.salt)
            return lead.arm
        for arm in range(self.opened):
            # With half a success to spare for rounding, this saves nearly every division.
            if 1.5 + wins[arm] >= lead.merit * (2 + flips[arm]) and flips[arm] > 0:
                compare(&lead, arm, (1 + wins[arm]) / (2 + flips[arm]), self.salt)
        return lead.arm

    cdef Py_ssize_t likeliest(self) except -1:
        cdef BeliefPool pool = <BeliefPool> self.pool
        played = np.flatnonzero(pool.pulls[:self.opened])
        cdef const Py_ssize_t[::1] slots = played + self.shift
        cdef double[::1] chances = np.empty(slots.shape[0])
        cdef Lead lead = Lead(0, -1)
        cdef Py_ssize_t i
        probabilities_best(pool.posterior, &slots[0], slots.shape[0], 1, &chances[0])
        if pool is not self.pool:  # another thread made it grow, or reset it
            return self.likeliest() if self.rounds > 0 else 0
        for i in range(slots.shape[0]):
            compare(&lead, slots[i] - self.shift, chances[i], self.salt)
        return lead.arm


cdef inline void flip(BeliefPool pool, Py_ssize_t slot, double n, double wins) noexcept nogil:
    add_totals(pool.posterior, slot, n, wins, wins * (n - wins) / n)
    pool.posterior.refresh(slot)
    pool.screen.arm_changed(slot)
    if pool.upset is not None:
        pool.upset.arm_changed(slot)


cdef class DTTTS(TopTwo):
    """The best of k unplayed arms is Beta(k, 1): the pseudo-arm is a coin with k - 1 successes."""

    cdef bint counts_arms
    cdef int64_t owed  # successes that `conclude` is to give it, so that a batch changes it once

    cdef build(self):
        settings = self.settings
        cap = settings["best_mean"] = checks.real("best_mean", settings["best_mean"], 1e-100, 1)
        unplayed = checks.option("unplayed", settings["unplayed"], ("repeats", "arms"))
        self.counts_arms, self.shift = unplayed == "arms", settings["pool"] is None
        if not self.shift:
            settings["pool"] = checks.count("pool", settings["pool"], 1, MAX_OPEN)
            if self.counts_arms:
                raise ValueError("unplayed='arms' is for the pseudo-arm, which pool= does without")
        self.build_top_two(settings["pool"] or 0, 0, cap)

    cdef Py_ssize_t pick(self) except -1 nogil:
        if not self.shift:
            self.open_up_to(min(self.opened + 1, self.form.n_options))
            return self.compare(<BeliefPool> self.pool, 0, self.opened)
        cdef Py_ssize_t slot = self.compare(<BeliefPool> self.pool, 0, self.opened + 1)
        if slot > 0:
            return slot - 1
        self.open_up_to(self.opened + 1)
        return self.opened - 1

    cdef void note(self, Py_ssize_t arm, int64_t n, double wins) noexcept nogil:
        cdef bint new = self.pool.pulls[arm] == n
        cdef int64_t added = (new and self.rounds > n) if self.counts_arms else n - new
        self.owed += added
        TopTwo.note(self, arm, n, wins)

    cdef int conclude(self) except -1 nogil:
        if self.shift and self.owed:
            flip(<BeliefPool> self.pool, 0, self.owed, self.owed)
        self.owed = 0
        return TopTwo.conclude(self)


cdef class HTTTS(TopTwo):
    cdef const int64_t[::1] firsts  # each bracket's first arm, and then the number of arms
    cdef int64_t asked              # pulls, pending ones included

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
        self.firsts = np.array([0, *accumulate(sizes)], np.int64)
        self.build_top_two(self.firsts[self.firsts.shape[0] - 1], budget, 1)
        self.keep_count("asked", &self.asked)

    cdef int validate_state(self) except -1:
        TopTwo.validate_state(self)
        return self.require_range("asked", 0, 1e18)

    cdef Py_ssize_t pick(self) except -1 nogil:
        cdef int64_t brackets = self.firsts.shape[0] - 1, asked = max(self.asked, self.rounds)
        cdef int64_t bracket = min(asked // (self.budget // brackets), brackets - 1)
        cdef const int64_t *ends = &self.firsts[bracket]
        self.asked = asked + 1
        self.open_up_to(ends[1])
        return self.compare(<BeliefPool> self.pool, ends[0], ends[1] - ends[0])
