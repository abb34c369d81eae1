"""What every search over linear arms does besides choosing: fit, stop and recommend."""

import numpy as np

from libc.math cimport NAN, sqrt

from fastbandit_core.base.component cimport Component, require_built
from fastbandit_core.agent cimport Offer, Outcome
from fastbandit_core.numerics.argmax cimport argmin_probabilities, argmin
from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.numerics.argmax cimport weighted_choice, finite_argmax
from fastbandit_core.linear_best_arm.assumptions cimport MISFIT, NO_DOUBT, SOME_DOUBT, Doubt, doubt
from fastbandit_core.rng cimport next_bits

from fastbandit_core.base import checks
from fastbandit_core.linear_best_arm.geometry import geometry, read_features
from fastbandit_core.linear_best_arm.assumptions import REASON
from fastbandit_core.linear_best_arm.stopping import make_stopping, read_ridge

cdef double OPEN = 1e8  # a variance this many times what one pull of each arm leaves is the prior's


cdef class LinearSearch(ArmSearch):
    cdef build_search(self, bint adaptive):
        settings = self.settings
        features = settings["features"] = read_features(settings["features"])
        if settings["arms"] is None:
            settings["arms"] = len(features)
        self.build_arms(0, True)
        if self.n_arms != len(features):
            raise ValueError(f"there are {self.n_arms} arms but {len(features)} rows of features")
        if not self.posterior.scale > 0:
            raise ValueError("the noise must be known: give sigma")
        self.build_goal()
        self.tolerance = settings["epsilon"] = checks.real("epsilon", settings["epsilon"], 0)
        ridge, rank = read_ridge(settings), settings.pop("rank", None)

        self.geometry = settings.pop("geometry", None) or geometry(features, ridge, rank)
        self.fit = LinearGLR(self.geometry, self.posterior, self.sign, self.tolerance)
        self.keep_part("fit", self.fit)
        self.stopping = make_stopping(settings, self.fit, self.geometry, ridge)
        self.keep_part("stopping", self.stopping)
        self.can_stop = settings["stopping"] is not None
        self.done = self.can_stop and self.geometry.n_distinct == 1
        self.planned = self.keep("planned", self.n_arms)
        self.keep_count("n_pending", &self.n_pending)
        self.adaptive, self.guarded = adaptive, settings["stopping"] == "mixture"
        self.plan = self.keep_part("plan", Design(self.geometry)) if adaptive else self.fit.design
        if adaptive and settings["stopping"] == "mixture":
            self.steering = self.stopping
        self.scores, self.work, self.spans = aligned((3, self.plan.width))
        self.conclude()

    cdef Component clone(self, dict settings):
        """The arms are fixed, so a twin may share their geometry, which nothing writes to."""
        return ArmSearch.clone(self, {"geometry": self.geometry, **settings})

    cdef int validate_state(self) except -1:
        ArmSearch.validate_state(self)
        return self.require_range("n_pending", 0, 1e18)

    cdef int begin(self) except -1 nogil:
        if self.rounds == 0:
            self.fit.salt = next_bits(&self.rng)
            self.fit.appraise()
        return 0

    cdef accept(self, const Offer *offer):
        ArmSearch.accept(self, offer)
        if offer.features == NULL:
            return
        cdef const double[:, ::1] own = self.settings["features"]
        cdef Py_ssize_t i, size = own.shape[0] * own.shape[1]
        if offer.shared or offer.dim != own.shape[1] or not all(
            [offer.features[i] == (&own[0, 0])[i] for i in range(size)]
        ):
            raise ValueError("the environment's features are not the fixed ones of the agent")

    cdef Py_ssize_t choose(self, const Offer *offer) except -1 nogil:
        cdef Py_ssize_t arm = ArmSearch.choose(self, offer)
        self.planned[arm] += 1
        self.n_pending += 1
        if self.adaptive:
            self.plan.add(arm)
        return arm

    cdef int learn(self, const Outcome *outcome) except -1 nogil:
        cdef Py_ssize_t arm = outcome.arm
        ArmSearch.learn(self, outcome)
        self.fit.add(arm, outcome.reward)
        if self.planned[arm] >= self.pulls[arm]:
            self.n_pending -= 1
            return 0
        self.planned[arm] += 1
        if self.adaptive and self.rounds < self.fit.due:  # else `conclude` rebuilds it
            self.plan.add(arm)
        return 0

    cdef take_batch(self, ArmIndices arms, rewards, probabilities):
        self.fit.backlog = arms.n if arms.n > self.plan.dim else 0  # no update will be worth making
        try:
            ArmSearch.take_batch(self, arms, rewards, probabilities)
        finally:
            self.fit.backlog = 0

    cdef int conclude(self) except -1 nogil:
        if self.fit.update() and self.adaptive:
            if self.n_pending == 0:
                self.plan.follow(self.fit.design)
            else:
                self.plan.refit(&self.planned[0], self.fit.floor(), NULL, NULL)
        if not (self.can_stop and not self.done and self.fit.unseen == 0 and self.stopping.holds()):
            return 0
        cdef Doubt found = doubt(self.fit) if self.guarded else NO_DOUBT
        if found == NO_DOUBT:
            self.done, self.verdict = True, self.fit.leader
        elif found == MISFIT and not self.warned:
            with gil:
                self.warn(REASON)
        return 0

    cdef Py_ssize_t answer(self) except -1 nogil:
        return self.verdict if self.done else self.fit.leader

    cdef bint forced(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i, rival, found = 0, leader = self.fit.leader
        if self.fit.unseen > 0 or self.fit.values[self.fit.nearest] > 1e300:  # or all are copies
            for i in range(n):
                out[i] = self.planned[arms[i]]
                found += self.pulls[arms[i]] == 0
            argmin_probabilities(out, n, out)
            return found > 0 or self.fit.values[self.fit.nearest] > 1e300
        if self.steering is None or not self.steering.direct or self.done:
            return False
        rival = self.steering.blocker
        if rival < 0 or self.n_pending > 0:
            rival = self.steering.weakest(&self.planned[0])
        for i in range(n if rival >= 0 else 0):  # mostly the less pulled of the two
            out[i] = 0
            if arms[i] == leader or arms[i] == rival:
                out[i] = 1 - self.planned[arms[i]] / (self.planned[leader] + self.planned[rival])
                found += 1
        return found == 2

    cdef Py_ssize_t pick(self) noexcept nogil:
        return LinearSearch.pick_among(self, &self.every_arm[0], self.n_arms)

    cdef Py_ssize_t pick_among(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        if not LinearSearch.forced(self, arms, n, &self.scores[0]):
            return arms[self.sample(arms, n, &self.rng)]
        return arms[max(weighted_choice(&self.scores[0], n, 1, &self.rng), 0)]

    cdef int chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        return 0 if self.forced(arms, n, out) else self.sample_chances(arms, n, out)

    cdef const double *distances(self, Py_ssize_t arm) noexcept nogil:
        if arm == self.fit.leader and (self.n_pending == 0 or not self.adaptive):
            return &self.fit.distances[0]
        self.plan.distances(arm, &self.spans[0])
        return &self.spans[0]

    cdef void weigh_pulls(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        cdef Py_ssize_t i
        cdef double *gains = &self.work[0]
        cdef const double *variances = &self.plan.variances[0]
        cdef double gain
        self.plan.contrast(first, second, gains)
        for i in range(self.n_arms):
            gain = gains[i] * gains[i] / (1 + variances[i])
            # Symmetric arms differ by rounding, which must not favour one: drop the last 20 bits.
            gains[i] = 1048577 * gain - (1048577 * gain - gain)

    cdef Py_ssize_t winner(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil:
        # Any arm will do if a value has overflowed.
        return max(finite_argmax(LinearSearch.listed(self, arms, n), n, rng), 0)

    cdef const double *listed(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        if arms == &self.every_arm[0]:
            return &self.work[0]
        for i in range(n):
            self.scores[i] = self.work[arms[i]]
        return &self.scores[0]

    cdef void rank(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = self.planned[arms[i]]

    cdef Py_ssize_t sample(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil:
        self.rank(arms, n, &self.scores[0])
        return argmin(&self.scores[0], n, rng)

    cdef int sample_chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        self.rank(arms, n, out)
        argmin_probabilities(out, n, out)
        return 0

    def probability_best(self):
        """The posterior chance that each arm is the best.

        It is exact if only two arms have a chance; else its standard error is under 0.005.
        """
        require_built(self)
        cdef double[::1] wins = np.zeros(self.n_arms)
        cdef Rng rng = self.rng  # a copy, so that looking changes no decision
        self.fit.leads(&self.every_arm[0], self.n_arms, -1, &rng, &wins[0])
        return wins.base

    @property
    def features(self):
        """The arms' features, one row for each."""
        require_built(self)
        return self.settings["features"].copy()

    @property
    def estimates(self):
        """Each arm's mean as fitted from all the rewards; NaN while they leave it open."""
        return self._fitted()[0]

    def _misfit(self):
        """Why the model cannot be trusted, or None."""
        require_built(self)
        return REASON if doubt(self.fit) == MISFIT else None

    def _fitted(self):
        """The fitted means, their standard errors, ln(det V / det V0) and the dimension."""
        require_built(self)
        cdef double[:, ::1] out = np.empty((2, self.n_arms))
        cdef double[::1] lengths = np.square(self.geometry.rows).sum(axis=1)
        cdef Py_ssize_t arm
        cdef double variance
        for arm in range(self.n_arms):
            variance = self.fit.design.variances[arm]
            out[0, arm] = self.sign * self.fit.merits[arm]
            out[1, arm] = self.fit.sigma * sqrt(max(variance, 0.0))
            if variance > OPEN * lengths[arm]:
                out[0, arm] = out[1, arm] = NAN
        return out.base[0], out.base[1], self.fit.log_det, self.fit.design.dim

    def _lift_errors(self, arm):
        """The standard error of each arm's fitted lift over the one at this position."""
        require_built(self)
        cdef double[::1] out = np.empty(self.plan.width)
        self.fit.design.distances(checks.count("arm", arm, 0, self.n_arms - 1), &out[0])
        return self.fit.sigma * np.sqrt(out[:self.n_arms])

    def _progress(self):
        """The nearest rival, its cost, the statistic, its threshold, and any bar to a verdict."""
        require_built(self)
        cdef double cost = self.stopping.statistic()
        bar = None
        if self.fit.unseen > 0:
            bar = f"Not done: every arm needs a reward first, and {self.fit.unseen:,} have none."
        elif self.guarded and cost > self.stopping.threshold() and doubt(self.fit) == SOME_DOUBT:
            bar = "Not done: it takes a few more rewards to check that sigma is large enough."
        return self.fit.nearest, cost, cost, self.stopping.threshold(), bar
