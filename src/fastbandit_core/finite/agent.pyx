"""The calls that every finite-arm agent has."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, isfinite

from fastbandit_core.actor cimport require_built
from fastbandit_core.agent cimport Outcome, check_probabilities, check_probability, to_number
from fastbandit_core.finite.drift cimport copy_arms, make_drift
from fastbandit_core.finite.ranking cimport best_few
from fastbandit_core.finite.tally cimport Tallies, Tally, spread_of, total_of
from fastbandit_core.models.student cimport StudentPosterior
from fastbandit_core.rng cimport below, uniform
from fastbandit_core.state cimport address

from fastbandit_core import checks


cdef void copy_range(StudentPosterior new, StudentPosterior old) noexcept:
    """The one statistic that belongs to no arm, and that the arms' own cannot give back."""
    new.least, new.greatest, new.borrowed = old.least, old.greatest, old.borrowed


cdef class FiniteAgent(Agent):
    cdef build_arms(self, int warmup, bint means_only=False):
        self.names = Arms(self.settings["arms"])
        self.n_arms = self.form.n_options = self.names.n
        self.settings["arms"] = self.names.labels or self.n_arms
        model = self.settings["model"]
        if isinstance(model, type) or not hasattr(model, "_posterior"):
            raise TypeError(
                f"model must be a reward model such as Bernoulli(), got {checks.show(model)}"
            )
        self.posterior = <Posterior?> model._posterior(self.n_arms)
        self.adopt("posterior", self.posterior)
        self.pulls = self.keep("pulls", self.n_arms, np.int64)
        self.keep_count("rounds", &self.rounds)
        self.warmup = warmup if means_only else max(warmup, self.posterior.warmup)
        self.untried = self.adopt("untried", Subset(self.n_arms))
        if self.warmup == 0:
            self.untried.size = 0
        if "min_share" in self.settings:
            share = checks.real("min_share", self.settings["min_share"], 0, 1.0 / self.n_arms)
            self.settings["min_share"], self.explore = share, share * self.n_arms
        self.drift = make_drift(self.posterior, self.settings, self.warmup)
        if self.drift is not None:
            self.adopt("drift", self.drift)

    cdef void keep_only_statistics(self) noexcept:
        self.separable, self.additive = True, self.drift is None

    cdef int vet(self) except -1:
        Agent.vet(self)
        self.within("pulls", 0, 1e18)
        return self.within("rounds", 0, 1e18)

    cdef accept(self, const Offer *offer):
        if offer.n_options != self.n_arms:
            raise ValueError(
                f"the agent has {self.n_arms} arms, but the environment has {offer.n_options}"
            )

    cdef bint takes(self, double reward) noexcept nogil:
        return self.posterior.low <= reward <= self.posterior.high or (
            self.posterior.clip and isfinite(reward)
        )

    cdef Py_ssize_t choose(self, const Offer *offer) except -1 nogil:
        if self.explore > 0 or offer.available != NULL or self.untried.size > 0:
            return self.choose_with_care(offer)
        return self.pick()

    cdef Py_ssize_t choose_with_care(self, const Offer *offer) noexcept nogil:
        cdef Py_ssize_t i, arm = 0, waiting = 0
        if self.explore > 0 and uniform(&self.rng) < self.explore:
            i = below(&self.rng, offer.n_options)
            return i if offer.available == NULL else offer.available[i]
        if offer.available == NULL:
            if self.untried.size > 0:
                return self.untried.order[below(&self.rng, self.untried.size)]
            return self.pick()
        for i in range(offer.n_options if self.untried.size > 0 else 0):
            if self.untried.has(offer.available[i]):
                waiting += 1
                arm = offer.available[i] if below(&self.rng, waiting) == 0 else arm
        return arm if waiting > 0 else self.pick_among(offer.available, offer.n_options)

    cdef int learn(self, const Outcome *outcome) except -1 nogil:
        cdef Py_ssize_t arm = outcome.arm, other
        cdef double reward = outcome.reward
        if not self.posterior.low <= reward <= self.posterior.high:
            reward = self.accepted(reward, -1)
        self.pulls[arm] += 1
        self.rounds += 1
        if self.drift is None:
            self.posterior.add(arm, reward, 1)
            if self.pulls[arm] == self.warmup:
                self.untried.put(arm, False)
            self.revise(arm)
            return 0
        other = self.drift.add(arm, reward)
        self.note_change(arm)
        if other >= 0 and other != arm:
            self.note_change(other)
        return 0

    cdef void note_change(self, Py_ssize_t arm) noexcept nogil:
        self.untried.put(arm, self.held(arm) < self.warmup)
        self.revise(arm)

    cdef double held(self, Py_ssize_t arm) noexcept nogil:
        cdef bint drops = self.drift is not None and self.drift.drops
        return self.posterior.weights[arm] if drops else self.pulls[arm]

    cdef int conclude(self) except -1 nogil:
        cdef bint all_changed = self.drift is not None and self.drift.catch_up()
        if self.posterior.shifted:
            self.posterior.refresh_all()
            all_changed = True
        if all_changed:
            self.revise_all()
        return 0

    cdef Py_ssize_t answer(self) except -1 nogil:
        cdef Py_ssize_t arm, best = 0, ties = 0
        cdef double mean, top = -INFINITY
        for arm in range(self.n_arms):
            mean = self.sign * self.posterior.means[arm] if self.pulls[arm] else -INFINITY
            if mean > top:
                top, ties = mean, 0
            if mean == top:
                ties += 1
                best = arm if below(&self.rng, ties) == 0 else best
        return best

    cdef double accepted(self, double reward, Py_ssize_t row) except? -1 nogil:
        """The reward as the model takes it, or an error that names the row if it is not -1."""
        cdef double low = self.posterior.low, high = self.posterior.high
        if self.takes(reward):
            return min(max(reward, low), high)
        with gil:
            place = "reward" if row < 0 else checks.place("rewards", (row,))
            if not isfinite(reward):
                raise ValueError(f"{place} must be finite, got {reward}")
            advice = self.posterior.advice and f": {self.posterior.advice}"
            raise ValueError(f"{place} must be in [{low:g}, {high:g}], got {reward}{advice}")

    cdef Py_ssize_t pick(self) noexcept nogil:
        return below(&self.rng, self.n_arms)

    cdef Py_ssize_t pick_among(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        return arms[below(&self.rng, n)]

    cdef int chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = 1.0 / n
        return 0

    cdef double chance_of(self, Py_ssize_t arm) noexcept nogil:
        return 1.0 / self.n_arms

    cdef void revise(self, Py_ssize_t arm) noexcept nogil:
        pass

    cdef void revise_all(self) noexcept nogil:
        pass

    cdef void merits(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i
        cdef bint known
        self.posterior.draw(arms, n, &self.rng, out)
        for i in range(n):
            known = self.pulls[arms[i]] >= self.posterior.warmup
            out[i] = self.sign * out[i] if known else INFINITY

    cdef permit(self, bint other_arms):
        if not self.separable:
            change = "its arms are fixed" if other_arms else "it cannot learn from totals"
            raise ValueError(f"{type(self).__name__} ties its arms together, so {change}")

    cdef void inherit(self, FiniteAgent old, const Py_ssize_t *targets) noexcept:
        cdef Py_ssize_t arm
        self.rng = old.rng
        if self.drift is None:
            copy_arms(self.posterior, old.posterior, targets)
        else:
            self.drift.inherit(old.drift, targets)
        if isinstance(self.posterior, StudentPosterior):
            copy_range(<StudentPosterior> self.posterior, <StudentPosterior> old.posterior)
        for arm in range(old.n_arms):
            if targets[arm] >= 0:
                self.pulls[targets[arm]] = old.pulls[arm]
                self.rounds += old.pulls[arm]

    cdef int reassess(self) except -1:
        cdef Py_ssize_t arm
        for arm in range(self.n_arms):
            self.untried.put(arm, self.held(arm) < self.warmup)
        self.posterior.shifted = True
        return self.conclude()

    cdef label(self, Py_ssize_t arm):
        return arm if self.names.labels is None else self.names.labels[arm]

    cdef int chances_on_offer(self, Places arms, double *out) except -1:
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

    cdef Py_ssize_t choose_from(self, Places arms) except -1:
        cdef Offer offer = self.form
        if arms.n < self.n_arms:
            offer.n_options, offer.available = arms.n, arms.at
        return self.choose(&offer)

    cdef ranked(self, Places arms, Py_ssize_t k):
        """The best k arms of one choice, in order."""
        cdef Py_ssize_t i
        scratch = np.zeros(arms.n)
        cdef double *merits = <double *> address(scratch)
        if uniform(&self.rng) >= self.explore:
            self.merits(arms.at, arms.n, merits)
            for i in range(arms.n if self.untried.size > 0 else 0):
                merits[i] = INFINITY if self.untried.has(arms.at[i]) else merits[i]
        best = best_few(merits, arms.n, k, &self.rng)
        cdef Py_ssize_t *places = <Py_ssize_t *> address(best)
        for i in range(k):
            places[i] = arms.at[places[i]]
        return best

    cdef take_batch(self, Places arms, rewards, probabilities):
        cdef const double[::1] values = checks.numbers("rewards", rewards, 1)
        cdef Py_ssize_t row, n = arms.n
        if values.shape[0] != n:
            raise ValueError(f"there are {n} arms but {values.shape[0]} rewards")
        cdef const double[::1] chances = check_probabilities(probabilities, n)
        cdef double low = self.posterior.low, high = self.posterior.high
        for row in range(n):
            if not low <= values[row] <= high:
                self.accepted(values[row], row)
        if self.additive and n >= 2 * self.n_arms:
            return self.take_by_totals(arms, &values[0])
        cdef Outcome outcome = Outcome(0, 0, 0, NULL)
        for row in range(n):
            outcome.arm, outcome.reward = arms.at[row], values[row]
            if chances is not None:
                outcome.probability = chances[row]
            self.learn(&outcome)
        if n > 0:
            self.conclude()

    cdef take_by_totals(self, Places arms, const double *rewards):
        cdef Py_ssize_t arm
        cdef Tallies tallies = Tallies.__new__(Tallies, self.n_arms)
        cdef const Tally *tally
        tallies.take(arms.at, rewards, arms.n, self.posterior.low, self.posterior.high)
        self.posterior.widen(rewards, arms.n)
        self.rounds += arms.n
        for arm in range(self.n_arms):
            tally = &tallies.of[arm]
            if tally.count > 0:
                self.pulls[arm] += <int64_t> tally.count
                self.posterior.absorb(arm, tally.count, total_of(tally), spread_of(tally))
                if not self.posterior.idle:
                    self.posterior.refresh(arm)
                self.note_change(arm)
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
        cdef Places arms
        cdef Py_ssize_t arm, i = 0
        cdef double chance
        with self.lock:
            arms = self.names.on_offer(available)
            if self.quick_chance and arms.n == self.n_arms and self.untried.size == 0:
                arm = self.choose(&self.form)
                chance = self.explore / arms.n + (1 - self.explore) * self.chance_of(arm)
            else:
                chances = np.empty(arms.n)
                self.chances_on_offer(arms, <double *> address(chances))
                arm = self.choose_from(arms)
                while arms.at[i] != arm:
                    i += 1
                chance = chances.item(i)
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
            return self.names.named(out.base)

    def select_top(self, k, available=None):
        """Choose k distinct arms at once, best first: for Thompson sampling, those of one draw."""
        require_built(self)
        if not self.separable:
            raise ValueError(f"{type(self).__name__} chooses one arm at a time")
        cdef Places arms
        with self.lock:
            arms = self.names.on_offer(available)
            return self.names.named(self.ranked(arms, checks.count("k", k, 0, arms.n)))

    def probabilities(self, available=None):
        """The chance that `select(available)` returns each arm now."""
        require_built(self)
        cdef Places arms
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
