"""What every best-arm agent does besides choosing: weigh the evidence, stop and recommend."""

import numpy as np

from libc.math cimport INFINITY

from fastbandit_core.base.component cimport require_built
from fastbandit_core.agent cimport Outcome
from fastbandit_core.best_arm.tails cimport log_chances_of_rivals
from fastbandit_core.base.arrays cimport address
from fastbandit_core.finite.agent cimport FiniteAgent
from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.finite.quadrature cimport probabilities_best
from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.rng cimport next_bits

from fastbandit_core.base import checks
from fastbandit_core.best_arm import parts

cdef Py_ssize_t NONE = -2, MANY = -1


cdef Posterior refreshed(Posterior posterior):
    """A rule that reads only the means leaves the rest until it is asked for."""
    if posterior.statistics_only:
        posterior.refresh_all()
    return posterior


cdef class BestArmAgent(ArmSearch):
    cdef build_search(self, bint means_only):
        self.build_arms(0, means_only)
        settings, model = self.settings, self.settings["model"]
        self.build_goal()
        self.posterior = self.keep_part("posterior", parts.belief(model, self.posterior))
        self.likelihood = parts.likelihood(model, self.posterior)
        span = min((self.likelihood.greatest - self.likelihood.least) * self.likelihood.unit, 1e100)
        self.tolerance = checks.real("epsilon", settings["epsilon"], 0, span, "[)")
        settings["epsilon"] = self.tolerance
        self.mixture = MixtureMartingale(self.likelihood, self.sign)
        self.standings = ArmGLR(self.likelihood, self.sign, self.tolerance)
        self.keep_part("standings", self.standings)

        rule, watch = parts.stopping(settings["stopping"], model, self.posterior, self.mixture)
        self.can_stop = rule is not None
        self.done = self.can_stop and self.n_arms == 1
        if self.can_stop and self.n_arms > 1:
            self.stopping = self.keep_part("stopping", rule(self.standings, settings["delta"]))
            if watch is not None:
                self.misfit = self.keep_part("misfit", watch(self.posterior))
        self.changed, self.separable, self.additive = NONE, True, True

    cdef int validate_state(self) except -1:
        cdef Py_ssize_t arm
        ArmSearch.validate_state(self)
        for arm in range(self.n_arms):  # a posterior with too few rewards cannot be drawn from
            if self.posterior.weights[arm] != self.pulls[arm]:
                self.require("pulls", False)
            if self.untried.has(arm) != (self.pulls[arm] < self.warmup):
                self.require("untried", False)
        return 0

    cdef int begin(self) except -1 nogil:
        self.changed = NONE
        if self.rounds == 0:
            self.standings.open(next_bits(&self.rng))
        return 0

    cdef int learn(self, const Outcome *outcome) except -1 nogil:
        cdef Py_ssize_t arm = outcome.arm
        ArmSearch.learn(self, outcome)
        self.changed = arm if self.changed == NONE or self.changed == arm else MANY
        if self.misfit is not None:
            self.misfit.see(&arm, &outcome.reward, 1)
            self.misfit.judge(arm, self.pulls[arm])
        return 0

    cdef take_by_totals(self, ArmIndices arms, const double *rewards, bint coins):
        if self.misfit is not None:
            self.misfit.see(arms.at, rewards, arms.n)
        ArmSearch.take_by_totals(self, arms, rewards, coins)

    cdef void note_change(self, Py_ssize_t arm) noexcept nogil:
        """After totals, which `learn` does not see."""
        ArmSearch.note_change(self, arm)
        self.changed = MANY
        if self.misfit is not None:
            self.misfit.judge(arm, self.pulls[arm])

    cdef int reassess(self) except -1:
        cdef Py_ssize_t arm
        for arm in range(self.n_arms):
            self.note_change(arm)
        return ArmSearch.reassess(self)

    cdef int conclude(self) except -1 nogil:
        cdef Py_ssize_t changed = MANY if self.posterior.all_stale else self.changed
        ArmSearch.conclude(self)
        self.changed, self.standings.rounds = NONE, self.rounds
        self.standings.update(changed)
        cdef bint barred = False
        if self.stopping is not None and not self.done:
            barred = self.misfit is not None and self.misfit.bars(self.standings.leader)
            if not barred and self.untried.size == 0 and self.stopping.holds():
                barred = self.misfit is not None and self.misfit.doubts()
                if not barred:
                    self.done, self.verdict = True, self.standings.leader
            if barred:
                self.stopping.blocker = -1
        self.review()
        if barred and self.misfit.clear and not self.warned:
            with gil:
                self.warn(self.misfit.reason)
        return 0

    cdef void review(self) noexcept nogil:
        pass

    cdef permit(self, bint other_arms):
        ArmSearch.permit(self, other_arms)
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
        ArmSearch.inherit(self, old, targets)
        self.standings.salt = (<BestArmAgent> old).standings.salt

    cdef Py_ssize_t answer(self) except -1 nogil:
        return self.verdict if self.done else self.standings.leader

    def probability_best(self):
        """The posterior chance that each arm is the best."""
        require_built(self)
        with self.lock:
            return self.chances_of_being_best()

    cdef chances_of_being_best(self):
        cdef ArmIndices known = ArmIndices.__new__(ArmIndices, self.n_arms)
        cdef Py_ssize_t i, arm, n = 0
        for arm in range(self.n_arms):
            known.at[n] = arm
            n += self.pulls[arm] >= self.posterior.warmup
        chances = np.empty(self.n_arms)
        cdef double *out = <double *> address(chances)
        if n > 0:
            probabilities_best(refreshed(self.posterior), known.at, n, self.sign, out)
        # Under a flat prior, an arm with too few rewards is far above or far below the others.
        cdef double left = 0.5 ** (self.n_arms - n) if n > 0 else 0
        i = n - 1
        for arm in range(self.n_arms - 1, -1, -1):
            if i >= 0 and known.at[i] == arm:
                out[arm], i = left * out[i], i - 1
            else:
                out[arm] = (1 - left) / (self.n_arms - n)
        return chances

    def _log_doubt(self, Py_ssize_t position):
        """The log of the posterior chance that the arm is not the best, however small."""
        require_built(self)
        if not 0 <= position < self.n_arms or np.min(self.pulls) < self.posterior.warmup:
            raise ValueError("there must be such an arm, and a posterior for every arm")
        if self.n_arms == 1:
            return -INFINITY
        logs = log_chances_of_rivals(
            refreshed(self.posterior), &self.every_arm[0], self.n_arms, position, self.sign
        )
        return min(float(np.logaddexp.reduce(logs)), 0.0)

    def _progress(self):
        """The nearest rival, its cost, the statistic, its threshold, and any bar to a verdict."""
        require_built(self)
        if self.stopping is None:
            raise ValueError("there is no stopping rule at work")
        cdef Py_ssize_t nearest = self.standings.nearest, least = np.argmin(self.pulls)
        statistic, threshold, bar = self.stopping.statistic(), self.stopping.threshold(), None
        if self.pulls[least] == 0:
            bar = f"Not done: arm {checks.show(self.label(least))} has no rewards yet."
        elif statistic >= threshold and self.misfit is not None and self.misfit.doubts():
            bar = "Not done: it takes more rewards to check that their noise is within sigma."
        return nearest, self.standings.values[nearest], statistic, threshold, bar

    def _objection(self):
        """Why the rewards bar a verdict, or None."""
        require_built(self)
        return self.misfit.reason if self.misfit is not None and self.misfit.objects() else None
