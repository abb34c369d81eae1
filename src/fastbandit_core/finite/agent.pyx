"""The calls that every finite-arm agent has."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from fastbandit_core.base.component cimport require_built
from fastbandit_core.agent cimport (
    Offer, Outcome, check_probabilities, check_probability, to_number
)
from fastbandit_core.base.arrays cimport address
from fastbandit_core.base.arms cimport Arms
from fastbandit_core.finite.drift cimport copy_arms
from fastbandit_core.numerics.top_k cimport top_k
from fastbandit_core.finite.tally cimport Tallies, are_coins, are_within
from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.rng cimport uniform

from fastbandit_core.base import checks


cdef class FiniteAgent(FiniteRule):
    cdef permit(self, bint other_arms):
        if not self.separable:
            change = "its arms are fixed" if other_arms else "it cannot learn from totals"
            raise ValueError(f"{type(self).__name__} ties its arms together, so {change}")

    cdef void inherit(self, FiniteAgent old, const Py_ssize_t *targets) noexcept:
        cdef Py_ssize_t arm
        cdef int64_t rounds = 0
        self.rng = old.rng
        if self.drift is None:
            copy_arms(self.posterior, old.posterior, targets)
        else:
            self.drift.inherit(old.drift, targets)
        self.posterior.inherit(old.posterior)
        for arm in range(old.n_arms):
            if targets[arm] >= 0:
                self.pulls[targets[arm]] = old.pulls[arm]
                rounds += old.pulls[arm]
        self.rounds = rounds

    cdef int reassess(self) except -1:
        cdef Py_ssize_t arm
        for arm in range(self.n_arms if self.warmup > 0 else 0):
            self.untried.put(arm, self.held(arm) < self.warmup)
        self.posterior.all_stale = True
        return self.conclude()

    cdef label(self, Py_ssize_t arm):
        return arm if self.names.labels is None else self.names.labels[arm]

    cdef int chances_on_offer(self, ArmIndices arms, double *out) except -1:
        """Set out[i] to the chance of choosing arms[i], warm-up and exploration included."""
        cdef Py_ssize_t i, waiting = 0
        for i in range(arms.n if self.untried.size > 0 else 0):
            waiting += self.untried.has(arms.at[i])
        if waiting == 0:
            self.chances(arms.at, arms.n, out)
        for i in range(arms.n if waiting > 0 else 0):
            out[i] = self.untried.has(arms.at[i]) * (1.0 / waiting)
        cdef double share = self.explore / arms.n, rest = 1 - self.explore
        for i in range(arms.n if share > 0 else 0):
            out[i] = share + rest * out[i]
        return 0

    cdef Py_ssize_t choose_from(self, ArmIndices arms) except -1:
        cdef Offer offer = self.form
        if arms.n < self.n_arms:
            offer.n_options, offer.available = arms.n, arms.at
        return self.choose(&offer)

    cdef Py_ssize_t choose_with_chance(self, ArmIndices arms, double *chance) except -1:
        cdef Py_ssize_t arm
        if self.quick_chance and arms.n == self.n_arms and self.untried.size == 0:
            arm = self.choose(&self.form)
            chance[0] = self.explore / arms.n + (1 - self.explore) * self.chance_of(arm)
            return arm
        chances = np.empty(arms.n)
        self.chances_on_offer(arms, <double *> address(chances))
        arm = self.choose_from(arms)
        chance[0] = chances.item(arms.position_of(arm))
        return arm

    cdef ranked(self, ArmIndices arms, Py_ssize_t k):
        """The best k arms of one choice, in order."""
        cdef Py_ssize_t i
        scratch = np.zeros(arms.n)
        cdef double *merits = <double *> address(scratch)
        if uniform(&self.rng) >= self.explore:
            self.merits(arms.at, arms.n, merits)
            for i in range(arms.n if self.untried.size > 0 else 0):
                merits[i] = INFINITY if self.untried.has(arms.at[i]) else merits[i]
        best = top_k(merits, arms.n, k, &self.rng)
        cdef Py_ssize_t *places = <Py_ssize_t *> address(best)
        for i in range(k):
            places[i] = arms.at[places[i]]
        return best

    cdef take_batch(self, ArmIndices arms, rewards, probabilities):
        rewards = checks.numbers("rewards", rewards, 1)
        cdef const double *values = <double *> address(rewards)
        cdef Py_ssize_t row, n = arms.n
        if len(rewards) != n:
            raise ValueError(f"there are {n} arms but {len(rewards)} rewards")
        cdef const double[::1] chances = check_probabilities(probabilities, n)
        cdef double low = self.posterior.low, high = self.posterior.high
        cdef bint coins = low <= 0 and 1 <= high and are_coins(values, n)
        cdef double *clipped
        if not (coins or are_within(values, n, low, high)):
            rewards = rewards.copy()
            values = clipped = <double *> address(rewards)
            for row in range(n):
                if not low <= values[row] <= high:
                    clipped[row] = self.accepted(values[row], row)
        if self.additive and n >= 2 * self.n_arms:
            return self.take_by_totals(arms, values, coins)
        cdef Outcome outcome = Outcome(0, 0, 0, NULL)
        for row in range(n):
            outcome.arm, outcome.reward = arms.at[row], values[row]
            if chances is not None:
                outcome.probability = chances[row]
            self.learn(&outcome)
        if n > 0:
            self.conclude()

    cdef take_by_totals(self, ArmIndices arms, const double *rewards, bint coins):
        cdef Tallies tallies = Tallies.__new__(Tallies, self.n_arms, coins)
        cdef Posterior posterior = self.posterior
        cdef Py_ssize_t arm, start = 0, n
        posterior.track_range(rewards, arms.n)
        cdef bint all_stale = posterior.all_stale
        self.rounds += arms.n
        while start < arms.n:  # in stretches, as a spread's error grows with the square of theirs
            n = min(arms.n - start, 65536 + 16 * self.n_arms)
            tallies.take(arms.at + start, rewards + start, n)
            start += n
            for arm in range(self.n_arms):
                if tallies.count(arm) > 0:
                    self.pulls[arm] += tallies.count(arm)
                    tallies.hand_to(posterior, arm)
            if not posterior.statistics_only:
                posterior.refresh_all()
            for arm in range(self.n_arms):
                if tallies.count(arm) > 0:
                    self.note_change(arm)
        posterior.all_stale = all_stale  # for `conclude` to see
        self.conclude()

    def select(self, available=None):
        """Choose one arm, from `available` if that is given."""
        require_built(self)
        if available is None:
            return self.label(self.choose(&self.form))
        with self.lock:
            return self.label(self.choose_from(self.names.on_offer(available)))

    def decide(self, available=None):
        """Choose as `select` does. Return the arm and the probability that it had."""
        require_built(self)
        cdef Py_ssize_t arm
        cdef double chance = 0
        with self.lock:
            arm = self.choose_with_chance(self.names.on_offer(available), &chance)
            # Quadrature may round a very small chance to 0, which no weight could be divided by.
            return self.label(arm), max(chance, 1e-15)

    def select_many(self, n):
        """Make n choices with no feedback between them, and return the arms as an array."""
        require_built(self)
        cdef Py_ssize_t i, stride = 1 + 65536 // self.n_arms, until_check = stride
        cdef Py_ssize_t[::1] out = np.empty(checks.count("n", n, 0, checks.MAX_CELLS), np.intp)
        with self.lock:
            for i in range(out.shape[0]):
                out[i] = self.choose(&self.form)
                until_check -= 1
                if until_check == 0:
                    until_check = stride
                    PyErr_CheckSignals()
            return self.names.labels_at(out.base)

    def select_top(self, k, available=None):
        """Choose k distinct arms at once, best first: for Thompson sampling, those of one draw."""
        require_built(self)
        if not self.separable:
            raise ValueError(f"{type(self).__name__} chooses one arm at a time")
        cdef ArmIndices arms
        with self.lock:
            arms = self.names.on_offer(available)
            return self.names.labels_at(self.ranked(arms, checks.count("k", k, 0, arms.n)))

    def probabilities(self, available=None):
        """The chance that `select(available)` returns each arm now."""
        require_built(self)
        cdef ArmIndices arms
        with self.lock:
            arms = self.names.on_offer(available)
            chances = np.empty(arms.n)
            self.chances_on_offer(arms, <double *> address(chances))
            if arms.n == self.n_arms:
                return chances
            out = np.zeros(self.n_arms)
            out[arms.array()] = chances
            return out

    def update(self, arm, reward, probability=None):
        """Learn from one reward, for any arm and however late.

        `probability` is the one that `decide` gave. Only importance-weighted agents use it.
        """
        require_built(self)
        cdef Outcome outcome = Outcome(0, to_number("reward", reward), 0, NULL)
        cdef Arms names = None
        if probability is not None:
            outcome.probability = check_probability(probability)
        while names is not self.names:  # the arms may change while a label is being hashed
            names = self.names
            outcome.arm = names.position(arm)
        self.learn(&outcome)
        self.conclude()

    def update_many(self, arms, rewards, probabilities=None):
        """Learn from a batch: all of it, or none if any row is bad. Rows match by position."""
        require_built(self)
        with self.lock:
            self.take_batch(self.names.read("arms", arms), rewards, probabilities)

    @property
    def _names(self):
        require_built(self)
        return self.names

    @property
    def arms(self):
        """The arms' labels, in order."""
        require_built(self)
        with self.lock:
            return self.names.listed()

    @property
    def model(self):
        """The reward model."""
        require_built(self)
        return self.settings["model"]

    @property
    def counts(self):
        """How many rewards each arm has had."""
        require_built(self)
        return np.array(self.pulls)

    @property
    def means(self):
        """Each arm's mean reward, over those that it has not forgotten; NaN if there are none."""
        require_built(self)
        with self.lock:
            return np.where(np.asarray(self.posterior.weights), self.posterior.means, np.nan)
