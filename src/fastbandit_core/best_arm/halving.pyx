"""Sequential Halving (Karnin, Koren and Somekh, 2013)."""

from fastbandit_core.agent cimport Outcome
from fastbandit_core.best_arm.schedule cimport RoundRobin
from fastbandit_core.numerics.argmax cimport tie_key
from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.finite.rule cimport FiniteRule

from fastbandit_core.base import checks


cdef struct Rank:
    double merit
    uint64_t tie_key
    int64_t arm


cdef void split(Rank *ranks, Py_ssize_t size, Py_ssize_t n) noexcept nogil:
    """Move the n worst to the front, by quickselect. The lots give it random pivots."""
    cdef Py_ssize_t i, front, first = 0, last = size - 1
    cdef Rank pivot, rank
    while first < n <= last:
        i = first + ranks[last].tie_key % (last - first + 1)
        pivot, ranks[i], front = ranks[i], ranks[last], first
        for i in range(first, last):  # no branch, as it could not be predicted
            rank, ranks[i] = ranks[i], ranks[front]
            ranks[front] = rank
            front += (
                (rank.merit < pivot.merit) | ((rank.merit == pivot.merit) & (rank.tie_key < pivot.tie_key))
            )
        ranks[last] = ranks[front]
        ranks[front] = pivot
        first, last = (front + 1, last) if front < n else (first, front - 1)


cdef void drop_worst(
    Subset alive, Py_ssize_t n, const double *means, double sign, uint64_t salt, void *scratch
) noexcept nogil:
    cdef Rank *ranks = <Rank *> scratch
    cdef Py_ssize_t i, arm
    for i in range(alive.size):
        arm = alive.order[i]
        ranks[i] = Rank(sign * means[arm], tie_key(salt, arm), arm)
    split(ranks, alive.size, n)
    for i in range(n):
        alive.put(ranks[i].arm, False)


cdef class Halving(Stateful):
    def __cinit__(self, n_arms, budget):
        self.rounds_left = (n_arms - 1).bit_length()
        if budget < n_arms * self.rounds_left:
            raise ValueError(
                f"budget must be at least {n_arms * self.rounds_left}, so that each of {n_arms} "
                f"arms gets a pull in the first of {self.rounds_left} rounds; got {budget}"
            )
        self.alive, self.budget_left = self.keep_part("alive", Subset(n_arms)), budget
        self.keep_count("rounds_left", &self.rounds_left)
        self.keep_count("budget_left", &self.budget_left)
        self.keep_count("quota", &self.quota)
        self.ranks = aligned((n_arms, sizeof(Rank) // sizeof(double)))
        self.open_round()

    cdef int validate_state(self) except -1:
        self.require_range("budget_left", 0, 1e18)
        self.require_range("quota", 0, 1e18)
        rounds = (<object> self.alive.size - 1).bit_length()
        return self.require("rounds_left", self.alive.size > 0 and self.rounds_left == rounds)

    cdef void open_round(self) noexcept nogil:
        cdef int64_t each
        if self.rounds_left > 0:
            each = self.budget_left // (self.rounds_left * self.alive.size)
            self.quota += each
            self.budget_left -= each * self.alive.size

    cdef void halve(self, const double *means, double sign, uint64_t salt) noexcept nogil:
        drop_worst(self.alive, self.alive.size // 2, means, sign, salt, &self.ranks[0, 0])
        self.rounds_left -= 1
        self.open_round()


cdef class SequentialHalving(RoundRobin):
    cdef Halving halving
    cdef int64_t budget
    cdef int64_t short  # survivors that have not had their quota of rewards
    cdef bint summed    # a batch has just put that count out of date

    cdef build(self):
        # The search's other settings are fixed: they serve only the intervals of `summary`.
        self.settings.update(delta=0.05, epsilon=0.0, stopping=None)
        RoundRobin.build(self)
        for name in ("delta", "epsilon", "stopping"):
            del self.settings[name]
        self.budget = self.settings["budget"] = checks.count("budget", self.settings["budget"], 0)
        self.halving = self.keep_part("halving", Halving(self.n_arms, self.settings["budget"]))
        self.can_stop, self.done, self.short = True, self.n_arms == 1, self.n_arms
        self.keep_count("short", &self.short)
        self.separable = False
        self.posterior.statistics_only = True

    cdef int validate_state(self) except -1:
        RoundRobin.validate_state(self)
        self.require_range("short", 0, self.n_arms)
        return self.require("done", self.done != 0 or self.halving.rounds_left > 0)

    cdef int learn(self, const Outcome *outcome) except -1 nogil:
        if self.booked[outcome.arm] == self.pulls[outcome.arm]:
            RoundRobin.learn(self, outcome)
        else:  # one that it asked for: the pull is booked, and no stopping rule reads the reward
            FiniteRule.learn(self, outcome)
        if self.pulls[outcome.arm] == self.halving.quota and self.halving.alive.has(outcome.arm):
            self.short -= 1
        return 0

    cdef void note_change(self, Py_ssize_t arm) noexcept nogil:
        """After totals, which `learn` does not see."""
        RoundRobin.note_change(self, arm)
        self.summed = True

    cdef void count_short(self) noexcept nogil:
        cdef Py_ssize_t i
        self.short, self.summed = 0, False
        for i in range(self.halving.alive.size):
            self.short += self.pulls[self.halving.alive.order[i]] < self.halving.quota

    cdef int conclude(self) except -1 nogil:
        """No statistic is needed here, so the standings are left alone."""
        if self.summed:
            self.count_short()
        while self.short == 0 and not self.done:
            self.halving.halve(&self.posterior.means[0], self.sign, self.standings.salt)
            self.due.size = 0
            self.done, self.verdict = self.halving.rounds_left == 0, self.halving.alive.order[0]
            self.count_short()
        # Batches and unasked rewards may overrun the rounds; the budget still ends the search.
        if self.rounds >= self.budget and not self.done:
            self.done, self.verdict = True, self.answer()
        return 0

    cdef Py_ssize_t answer(self) except -1 nogil:
        cdef Py_ssize_t i, best = self.halving.alive.order[0]
        if self.done:
            return self.verdict
        for i in range(1, self.halving.alive.size):
            if self.standings.beats(self.halving.alive.order[i], best):
                best = self.halving.alive.order[i]
        return best

    cdef Py_ssize_t pick(self) noexcept nogil:
        return self.next_due(&self.halving.alive.order[0], self.halving.alive.size)

    cdef void rank(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i
        self.starved(arms, n, 0, out)
        for i in range(n):  # a dropped arm is pulled only if nothing else is on offer
            out[i] += 0 if self.halving.alive.has(arms[i]) else 2.0 ** 52
