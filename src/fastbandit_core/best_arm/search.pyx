"""The agent behind every search for the best of finitely many arms."""

import warnings

import numpy as np

from fastbandit_core.agent cimport Offer, Outcome
from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.base.component cimport require_built
from fastbandit_core.base.state cimport DERIVED
from fastbandit_core.best_arm.rule cimport SearchRule
from fastbandit_core.rng cimport next_bits

from fastbandit_core.base import checks


cdef class Search(FiniteAgent):
    cdef build(self):
        settings = self.settings
        self.build_statistics()
        direction = checks.option("direction", settings["direction"], ("maximize", "minimize"))
        self.sign = 1 if direction == "maximize" else -1
        if "delta" in settings:
            delta = checks.real("delta", settings["delta"], 0, 1, "()")
            settings["delta"] = checks.real("delta", delta, 1e-300, 1, "[)")
        self.test = self.keep_part("test", self.make_test())
        rule = <SearchRule?> self._rule(self.stats, settings, self.test)
        self.rule = self.keep_part("rule", rule)
        self.can_stop, self.tolerance = self.test.can_stop, self.test.glr.epsilon
        self.done = self.test.verdict >= 0
        self.keep_count("done", &self.done, DERIVED)

    cdef SequentialTest make_test(self):
        raise NotImplementedError

    cdef int rebuild_caches(self) except -1:
        self.done = self.test.verdict >= 0
        return 0

    cdef int draw_salt(self) except -1 nogil:
        if self.stats.rounds == 0:
            self.test.glr.salt = next_bits(&self.rng)
            self.test.glr.all_changed()
            self.test.glr.update()
            self.rule.all_changed()
        return 0

    cdef Py_ssize_t choose(self, const Offer *offer) except -1 nogil:
        cdef Py_ssize_t arm = FiniteAgent.choose(self, offer)
        if self.rule.counts_pending:
            (<SearchRule> self.rule).add_choice(arm)
        return arm

    cdef int learn(self, const Outcome *outcome) except -1 nogil:
        FiniteAgent.learn(self, outcome)
        self.test.add(outcome.arm, outcome.reward)
        return 0

    cdef void add_batch(self, ArmIndices arms, const double[::1] rewards) noexcept:
        cdef Py_ssize_t i, row
        cdef Py_ssize_t[::1] order
        FiniteAgent.add_batch(self, arms, rewards)
        if self.test.check is not None and self.test.check.sees_rewards:
            # A summary of frequent values depends on their order, so they go in a fixed one.
            order = np.asarray(rewards).argsort()
            for i in range(arms.n):
                row = order[i]
                self.test.check.see(arms.at[row], rewards[row])

    cdef int reassess(self) except -1:
        self.test.all_changed()
        return FiniteAgent.reassess(self)

    cdef int conclude(self) except -1 nogil:
        if self.posterior.all_stale:
            self.test.glr.all_changed()
            FiniteAgent.catch_up(self)
        cdef bint warns = self.test.conclude()
        self.done = self.test.verdict >= 0
        self.rule.conclude()
        if warns:  # This comes last, since the user may have made warnings raise.
            self.test.warned = True
            with gil:
                warnings.warn(self.test.check.reason, UserWarning)
        return 0

    cdef Py_ssize_t answer(self) except -1 nogil:
        return self.test.recommend()

    cdef permit_totals(self):
        FiniteAgent.permit_totals(self)
        if self.test.check is not None and self.test.check.sees_rewards:
            raise ValueError(
                "this search must see each reward, to check that its guarantee applies: "
                "use update_many, or a model such as Bounded(low, high)"
            )

    cdef permit_other_arms(self):
        FiniteAgent.permit_other_arms(self)
        if self.can_stop and self.stats.rounds > 0:
            raise ValueError(
                "the arms cannot change once a search has data: delta is shared out among the "
                "rivals of one fixed best arm. To rest an arm, use select(available=...); to "
                "change the arms, start a new search, or use stopping=None."
            )

    cdef void inherit(self, FiniteAgent old, const Py_ssize_t[::1] targets) noexcept:
        FiniteAgent.inherit(self, old, targets)
        self.test.glr.salt = (<Search> old).test.glr.salt

    cdef void swap_parts(self, FiniteAgent other) noexcept:
        FiniteAgent.swap_parts(self, other)
        self.test, (<Search> other).test = (<Search> other).test, self.test

    def decide(self, available=None):
        """Choose as `select` does. Return the arm and the probability that it had."""
        require_built(self)
        with self.lock:  # A search's rule runs Python code while its scratch space is in use.
            return FiniteAgent.decide(self, available)

    @property
    def done(self):
        """Whether the answer is in. Once it is, it stands, whatever rewards follow."""
        require_built(self)
        return self.done != 0

    def recommend(self):
        """The answer if `done`; until then, the arm with the best estimated mean."""
        require_built(self)
        return self.label(self.answer())

    def _position(self, arm, str name="arm"):
        require_built(self)
        return self.names.search(arm, name)

    def _progress(self):
        """The nearest rival, its GLR, the statistic, its threshold, and what else is awaited."""
        require_built(self)
        cdef SequentialTest test = self.test
        if test.stopping is None:
            raise ValueError("there is no stopping rule at work")
        statistic, threshold, awaited = test.stopping.statistic(), test.stopping.threshold(), None
        unseen = np.flatnonzero(np.equal(test.glr.stats.counts, 0))
        if len(unseen):
            others = f" and {len(unseen) - 1:,} more have" if len(unseen) > 1 else " has"
            awaited = f"Not done: arm {checks.show(self.label(unseen[0]))}{others} no rewards yet."
        elif statistic >= threshold and test.check is not None and test.check.fails():
            reason = "Not done: it takes more rewards to check that their noise is within sigma."
            awaited = None if test.check.should_report() else reason
        return test.glr.nearest, test.glr.values[test.glr.nearest], statistic, threshold, awaited
