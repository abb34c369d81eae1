"""What every best-arm agent does besides choosing: weigh the evidence, stop and recommend."""

import warnings

import numpy as np

from libc.math cimport INFINITY, NAN

from fastbandit_core.actor cimport require_built
from fastbandit_core.agent cimport Offer, Outcome
from fastbandit_core.best_arm.tails cimport log_chances_of_rivals
from fastbandit_core.best_arm.ties cimport chances_least
from fastbandit_core.finite.quadrature cimport chances_best
from fastbandit_core.rng cimport next_bits, uniform
from fastbandit_core.state cimport aligned

from fastbandit_core import checks
from fastbandit_core.best_arm import parts

cdef Py_ssize_t NONE = -2, MANY = -1
cdef double AMPLE = 3  # nats; about what a mixture's wealth trails the cost by


cdef class BestArmAgent(FiniteAgent):
    cdef build_search(self, bint scheduled):
        self.build_arms(0, scheduled)
        settings, model = self.settings, self.settings["model"]
        direction = checks.option("direction", settings["direction"], ("maximize", "minimize"))
        self.sign = 1 if direction == "maximize" else -1
        delta = checks.real("delta", settings["delta"], 0, 1, "()")
        settings["delta"] = checks.real("delta", delta, 1e-300, 1, "[)")
        self.posterior = self.adopt("posterior", parts.belief(model, self.posterior))
        self.evidence = parts.evidence(model, self.posterior)
        span = min((self.evidence.greatest - self.evidence.least) * self.evidence.unit, 1e100)
        self.tolerance = checks.real("epsilon", settings["epsilon"], 0, span, "[)")
        settings["epsilon"] = self.tolerance
        self.mixture = Mixture(self.evidence, self.sign)
        self.standings = ArmStandings(self.evidence, self.sign, self.tolerance)
        self.adopt("standings", self.standings)

        rule, watch = parts.stopping(settings["stopping"], model, self.posterior, self.mixture)
        self.can_stop = rule is not None
        self.done = self.can_stop and self.n_arms == 1
        if self.can_stop and self.n_arms > 1:
            self.stopping = self.adopt("stopping", rule(self.standings, delta))
            if watch is not None:
                self.misfit = self.adopt("misfit", watch(self.posterior))
        self.keep_count("done", &self.done)
        self.keep_count("verdict", &self.verdict)
        self.laggard = -1
        self.keep_count("laggard", &self.laggard)
        self.changed, self.steered, self.scheduled = NONE, True, scheduled
        self.separable = True
        if scheduled:
            self.booked = self.keep("booked", self.n_arms, np.int64)
        self.every_arm = np.arange(self.n_arms, dtype=np.intp)
        self.scores = aligned(self.n_arms)

    cdef int begin(self) except -1 nogil:
        self.changed = NONE
        if self.rounds == 0:
            self.standings.salt = next_bits(&self.rng)
            self.standings.update(MANY)
        return 0

    cdef Py_ssize_t choose(self, const Offer *offer) except -1 nogil:
        cdef Py_ssize_t arm = FiniteAgent.choose(self, offer)
        if self.scheduled:
            self.booked[arm] += 1
        return arm

    cdef int learn(self, const Outcome *outcome) except -1 nogil:
        cdef Py_ssize_t arm = outcome.arm
        FiniteAgent.learn(self, outcome)
        self.changed = arm if self.changed == NONE or self.changed == arm else MANY
        if self.scheduled:
            self.booked[arm] = max(self.booked[arm], self.pulls[arm])
        if self.misfit is not None:
            self.misfit.watch(arm, outcome.reward, self.pulls[arm])
        return 0

    cdef int reassess(self) except -1:
        cdef Py_ssize_t arm
        for arm in range(self.n_arms):
            if self.scheduled:
                self.booked[arm] = max(self.booked[arm], self.pulls[arm])
            if self.misfit is not None and self.misfit.by_totals:
                self.misfit.watch(arm, NAN, self.pulls[arm])
        return FiniteAgent.reassess(self)

    cdef int conclude(self) except -1 nogil:
        cdef Py_ssize_t changed = MANY if self.posterior.shifted else self.changed
        FiniteAgent.conclude(self)
        self.changed, self.standings.rounds = NONE, self.rounds
        self.standings.update(changed)
        self.review()
        if self.stopping is None or self.done:
            return 0
        if self.misfit is None or self.misfit.arms.size == 0:
            if self.untried.size == 0 and self.stopping.holds():
                self.done, self.verdict = True, self.standings.leader
            self.laggard = self.stopping.blocker
            if self.fixated and self.laggard < 0:
                self.laggard = self.neglected()
            return 0
        self.laggard = -1
        if self.misfit.clear and not self.warned:
            self.warned = True
            with gil:
                warnings.warn(self.misfit.reason, UserWarning)
        return 0

    cdef permit(self, bint other_arms):
        FiniteAgent.permit(self, other_arms)
        if other_arms and self.can_stop and self.rounds > 0:
            raise ValueError(
                "the arms cannot change once a search has data: delta is shared out among the "
                "rivals of one fixed best arm. To rest an arm, use select(available=...); to "
                "change the arms, start a new search, or use stopping=None."
            )
        if not other_arms and self.misfit is not None and not self.misfit.by_totals:
            raise ValueError(
                "this search must see each reward, to check that its guarantee applies: "
                "use update_many, or a model such as Bounded(low, high)"
            )

    cdef void inherit(self, FiniteAgent old, const Py_ssize_t *targets) noexcept:
        cdef Py_ssize_t arm
        FiniteAgent.inherit(self, old, targets)
        self.standings.salt = (<BestArmAgent> old).standings.salt
        for arm in range(old.n_arms if self.scheduled else 0):
            if targets[arm] >= 0:
                self.booked[targets[arm]] = (<BestArmAgent> old).booked[arm]

    cdef Py_ssize_t neglected(self) noexcept nogil:
        """The nearest rival, if the runner-up is another arm and is amply beaten; else -1."""
        cdef Py_ssize_t arm, second = self.standings.nearest
        for arm in range(self.n_arms):
            if arm != self.standings.leader and self.standings.beats(arm, second):
                second = arm
        if second != self.standings.nearest:
            if self.standings.costs[second] > self.stopping.threshold() + AMPLE:
                return self.standings.nearest
        return -1

    cdef Py_ssize_t answer(self) except -1 nogil:
        return self.verdict if self.done else self.standings.leader

    cdef double planned(self) noexcept nogil:
        cdef Py_ssize_t arm
        cdef int64_t total = 0
        for arm in range(self.n_arms):
            total += self.booked[arm]
        return total

    cdef bint starved(
        self, const Py_ssize_t *arms, Py_ssize_t n, double enough, double *out
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef bint short = False, blind = False
        for i in range(n):
            out[i] = self.booked[arms[i]]
            short |= out[i] < enough
            blind |= self.pulls[arms[i]] < max(self.posterior.warmup, 1)
        return short or blind

    cdef bint urgent(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        """Whether the stopping rule needs certain arms; if so, set the chance of each."""
        cdef Py_ssize_t i, found = 0, leader = self.standings.leader
        cdef double both
        if self.stopping is None or self.done or not self.steered:
            return False
        if self.laggard >= 0:  # mostly the less sampled of it and the leader
            both = self.pulls[leader] + self.pulls[self.laggard]
            for i in range(n):
                out[i] = 0
                if arms[i] == leader or arms[i] == self.laggard:
                    out[i] = 1 - self.pulls[arms[i]] / both
                    found += 1
            return found == 2
        if self.misfit is None or self.misfit.arms.size == 0:
            return False
        # Equal rewards look like a tiny variance, for which a rule would write the arm off.
        for i in range(n):
            out[i] = (
                not self.misfit.arms.has(arms[i])
                or 2 * self.n_arms * self.pulls[arms[i]] >= self.rounds
            )
            found += out[i] == 0
        chances_least(out, n, out)
        return found > 0

    cdef Py_ssize_t pick(self) noexcept nogil:
        return BestArmAgent.pick_among(self, &self.every_arm[0], self.n_arms)

    cdef Py_ssize_t pick_among(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i, arm = arms[0]
        cdef double point
        if n == 1:
            return arm
        if n == self.n_arms:  # in order, so that the rule may take places for arms
            arms = &self.every_arm[0]
        if not BestArmAgent.urgent(self, arms, n, &self.scores[0]):
            return self.sample(arms, n)
        point = uniform(&self.rng)
        for i in range(n):
            if self.scores[i] > 0 and point >= 0:
                arm, point = arms[i], point - self.scores[i]
        return arm

    cdef int chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        out[0] = 1
        if n > 1 and not self.urgent(arms, n, out):
            self.sample_chances(arms, n, out)
        return 0

    cdef Py_ssize_t sample(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        return FiniteAgent.pick_among(self, arms, n)

    cdef int sample_chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        return FiniteAgent.chances(self, arms, n, out)

    cdef void review(self) noexcept nogil:
        pass

    @property
    def done(self):
        """Whether the answer is in. Once it is, it stands, whatever rewards follow."""
        require_built(self)
        return self.done != 0

    def recommend(self):
        """The answer if `done`; until then, the arm with the best mean reward so far."""
        require_built(self)
        return self.label(self.answer())

    def probability_best(self):
        """The posterior chance that each arm is the best."""
        require_built(self)
        with self.lock:
            return self.chances_of_being_best()

    cdef chances_of_being_best(self):
        # Under a flat prior, an arm with too few rewards is far above or far below the others.
        unknown = np.array(self.pulls) < self.posterior.warmup
        cdef const Py_ssize_t[::1] known = np.flatnonzero(~unknown)
        cdef double[::1] chances = np.empty(known.shape[0])
        cdef double left = 0.5 ** <double> unknown.sum() if known.shape[0] else 0
        out = unknown * ((1 - left) / max(unknown.sum(), 1))
        if known.shape[0]:
            chances_best(self.posterior, &known[0], known.shape[0], self.sign, &chances[0])
            out[known] = left * chances.base
        return out

    def _log_doubt(self, Py_ssize_t position):
        """The log of the posterior chance that the arm is not the best, however small."""
        require_built(self)
        if not 0 <= position < self.n_arms or np.min(self.pulls) < self.posterior.warmup:
            raise ValueError("there must be such an arm, and a posterior for every arm")
        if self.n_arms == 1:
            return -INFINITY
        logs = log_chances_of_rivals(
            self.posterior, &self.every_arm[0], self.n_arms, position, self.sign
        )
        return min(float(np.logaddexp.reduce(logs)), 0.0)

    def _position(self, arm):
        require_built(self)
        return self.names.position(arm)

    def _progress(self):
        """The nearest rival, its cost, the statistic, its threshold, and any bar to a verdict."""
        require_built(self)
        if self.stopping is None:
            raise ValueError("there is no stopping rule at work")
        cdef Py_ssize_t nearest = self.standings.nearest, least = np.argmin(self.pulls)
        cdef double cost = self.standings.costs[nearest]
        bar = None
        if self.pulls[least] == 0:
            bar = f"Not done: arm {checks.show(self.label(least))} has no rewards yet."
        return nearest, cost, self.stopping.statistic(), self.stopping.threshold(), bar

    def _objection(self):
        """Why the rewards bar a verdict, or None."""
        require_built(self)
        cdef Py_ssize_t i
        for i in range(0 if self.misfit is None else self.misfit.arms.size):
            if self.misfit.clear or self.pulls[self.misfit.arms.order[i]] > 1:
                return self.misfit.reason
        return None
