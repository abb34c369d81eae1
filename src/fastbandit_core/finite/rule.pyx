"""What all rules over finitely many arms share: statistics, warm-up, exploration and drift."""

import numpy as np

from libc.math cimport INFINITY, isfinite

from fastbandit_core.agent cimport Outcome
from fastbandit_core.finite.drift cimport make_drift
from fastbandit_core.rng cimport below, uniform

from fastbandit_core.base import checks


cdef class FiniteRule(Agent):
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
        self.keep_part("posterior", self.posterior)
        self.pulls = self.keep("pulls", self.n_arms, np.int64)
        self.keep_count("rounds", &self.rounds)
        self.warmup = warmup if means_only else max(warmup, self.posterior.warmup)
        self.untried = self.keep_part("untried", Subset(self.n_arms))
        if self.warmup == 0:
            self.untried.size = 0
        if "min_share" in self.settings:
            share = checks.real("min_share", self.settings["min_share"], 0, 1.0 / self.n_arms)
            self.settings["min_share"], self.explore = share, share * self.n_arms
        self.drift = make_drift(self.posterior, self.settings, self.warmup)
        if self.drift is not None:
            self.keep_part("drift", self.drift)
            if means_only:
                self.drift.allow_inflation()

    cdef void keep_only_statistics(self) noexcept:
        self.separable, self.additive = True, self.drift is None

    cdef int validate_state(self) except -1:
        Agent.validate_state(self)
        self.require_range("pulls", 0, 1e18)
        return self.require_range("rounds", 0, 1e18)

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
            self.arm_changed(arm)
            return 0
        other = self.drift.add(arm, reward)
        self.note_change(arm)
        if other >= 0 and other != arm:
            self.note_change(other)
        return 0

    cdef void note_change(self, Py_ssize_t arm) noexcept nogil:
        if self.warmup > 0:
            self.untried.put(arm, self.held(arm) < self.warmup)
        self.arm_changed(arm)

    cdef double held(self, Py_ssize_t arm) noexcept nogil:
        cdef bint drops = self.drift is not None and self.drift.drops
        return self.posterior.weights[arm] if drops else self.pulls[arm]

    cdef int conclude(self) except -1 nogil:
        cdef bint all_changed = self.drift is not None and self.drift.catch_up()
        if self.posterior.all_stale:
            self.posterior.refresh_all()
            all_changed = True
        if all_changed:
            self.all_changed()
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

    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        pass

    cdef void all_changed(self) noexcept nogil:
        pass

    cdef void merits(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i
        cdef bint known
        self.posterior.draw(arms, n, &self.rng, out)
        for i in range(n):
            known = self.pulls[arms[i]] >= self.posterior.warmup
            out[i] = self.sign * out[i] if known else INFINITY
