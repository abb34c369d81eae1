"""The agent behind every search for the best of finitely many arms."""

import warnings

import numpy as np

from libc.math cimport INFINITY

from fastbandit_core.agent cimport Offer, Outcome
from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.base.component cimport require_built
from fastbandit_core.base.state cimport DERIVED, copy_state
from fastbandit_core.best_arm.rule cimport SearchRule
from fastbandit_core.rng cimport next_bits

from fastbandit_core.base import checks


cdef str MOVED = "The means have moved, or some rewards are reported later than others. "
cdef str RACING = (
    "The search has set its evidence aside and goes on as a race, which stays valid while all "
    "the means move together."
)
cdef str RESTARTED = (
    "The search has set its evidence aside and started again, at half the delta. If the rewards "
    "have a known range, use Race with model=Bounded(low, high)."
)
cdef str PARTIAL = (
    "A choice that leaves a live arm out of `available` gives no evidence, since the arms would be "
    "compared on different visitors. Nor do the rewards that could be taken for its own."
)


cdef void skip_pending(Search search) noexcept nogil:
    """Rewards do not say which choice they answer, and may overtake one another. So it sets aside
    twice as many as are awaited, unless all of those come sooner."""
    search.aside.n_coming = max(search.aside.n_coming, 2 * search.test.pending - 1)
    search.skipping = search.aside.n_coming > 0


cdef void note_offer(Search search, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, n_missing = search.n_arms - n
    if search.aside is None or search.done:
        return
    if search.test.racing:
        n_missing = search.test.race.live.size
        for i in range(n):
            n_missing -= search.test.race.live.has(arms[i])
    if n_missing > 0:
        search.aside.n_partial += 1
        skip_pending(search)


cdef void forget_choices(SearchRule rule, Py_ssize_t arm, double count) noexcept nogil:
    count = min(count, rule.planned[arm] - rule.stats.counts[arm])
    rule.planned[arm] -= count
    rule.n_planned -= count


cdef void set_aside(
    Search search, Py_ssize_t arm, double count, double total, double m2
) noexcept nogil:
    search.aside.add(arm, count, total, m2)
    if search.rule.counts_pending:  # The rule must not go on counting on these pulls.
        forget_choices(<SearchRule> search.rule, arm, count)
    search.aside.n_coming = max(search.aside.n_coming - <int64_t> count, 0)
    search.test.pending = max(search.test.pending - <int64_t> count, 0)


cdef int stop_skipping(Search search) except -1 nogil:
    if search.rule.counts_pending:
        search.rule.all_changed()
    if search.test.pending == 0:
        search.aside.n_coming = 0
    search.skipping = search.aside.n_coming > 0
    if search.aside.n_partial > 0 and not search.warned_of_offers:
        if search.aside.n_rewards > 1000 + 10 * search.stats.rounds:
            search.warned_of_offers = True
            with gil:
                warnings.warn(f"Few of the rewards count towards a verdict. {PARTIAL}", UserWarning)
    return 0


cdef start_again(Search search):
    """Set all the rewards aside, and go back to the state of a new search."""
    cdef SequentialTest test = search.test
    cdef int64_t n_alarms = test.n_alarms
    cdef Search new = search.blank()
    new.test.n_alarms = n_alarms + 1
    new.test.follow_alarms()
    # No Python code runs from here on. While it did, another thread may have seen to the alarm.
    if test.n_alarms == n_alarms and test.verdict < 0:
        search.aside.add_all(search.posterior)
        new.test.pending = test.pending
        copy_state(search.stats, new.stats)
        copy_state(search.rule, new.rule)
        copy_state(test, new.test)
        search.draw_salt()


cdef answer_alarm(Search search):
    search.test.has_moved = False
    if search.test.race is None:
        start_again(search)
    else:
        search.test.n_alarms = 1
        search.test.follow_alarms()
        skip_pending(search)  # Those choices did not give the arms equal probabilities.
    if search.test.n_alarms == 1 and not search.is_simulated:
        warnings.warn(MOVED + (RACING if search.test.racing else RESTARTED), UserWarning)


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
        self.keep_count("skipping", &self.skipping, DERIVED)
        if self.can_stop and "delta" in settings:
            self.aside = self.keep_part("aside", SetAside(self.n_arms))

    cdef SequentialTest make_test(self):
        raise NotImplementedError

    cdef int rebuild_caches(self) except -1:
        self.done = self.test.verdict >= 0
        self.skipping = self.aside is not None and self.aside.n_coming > 0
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
        self.test.pending, self.test.last_choice = self.test.pending + 1, arm
        if offer.available != NULL:
            note_offer(self, offer.available, offer.n_options)
        return arm

    cdef int learn(self, const Outcome *outcome) except -1 nogil:
        if self.skipping:
            set_aside(self, outcome.arm, 1, self.accepted(outcome.reward, -1), 0)
            return 0
        FiniteAgent.learn(self, outcome)
        self.test.add(outcome.arm, outcome.reward)
        self.test.pending -= self.test.pending > 0
        return 0

    cdef void add_batch(self, ArmIndices arms, const double[::1] rewards) noexcept:
        cdef Py_ssize_t i, row
        cdef Py_ssize_t[::1] order
        if self.skipping:
            for row in range(arms.n):
                set_aside(self, arms.at[row], 1, rewards[row], 0)
            return
        FiniteAgent.add_batch(self, arms, rewards)
        if self.test.racing:
            for row in range(arms.n):
                self.test.add_to_race(arms.at[row], rewards[row])
                self.test.pending -= self.test.pending > 0
        else:
            self.test.pending = max(self.test.pending - arms.n, 0)
        if self.test.check is not None and self.test.check.sees_rewards:
            # A summary of frequent values depends on their order, so they go in a fixed one.
            order = np.asarray(rewards).argsort()
            for i in range(arms.n):
                row = order[i]
                self.test.check.see(arms.at[row], rewards[row])

    cdef void add_totals(self, Py_ssize_t arm, double count, double total, double m2) noexcept:
        if self.skipping:
            set_aside(self, arm, count, total, m2)
            return
        FiniteAgent.add_totals(self, arm, count, total, m2)
        self.test.pending = max(self.test.pending - <int64_t> count, 0)
        if self.test.racing:
            self.test.race.add_totals(arm, count, total, m2)

    cdef void read_totals(self, Py_ssize_t arm, double *out) noexcept:
        if self.aside is None:
            FiniteAgent.read_totals(self, arm, out)
        else:
            self.aside.join(self.posterior, arm, out)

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
        if self.skipping:  # What may warn comes last, since the user may have made warnings raise.
            stop_skipping(self)
        if warns:
            with gil:
                if self.test.has_moved:
                    answer_alarm(self)
                else:
                    self.test.warned = True
                    warnings.warn(self.test.check.reason, UserWarning)
        return 0

    cdef Py_ssize_t answer(self) except -1 nogil:
        """While most rewards are set aside, the best guess is the best mean of them all."""
        cdef Py_ssize_t arm, best = self.test.recommend()
        cdef double top = -INFINITY
        cdef double totals[3]
        if self.done or self.aside is None or self.aside.n_rewards <= self.stats.rounds:
            return best
        if self.test.racing and self.test.race.n_closed > 0:
            return best
        for arm in range(self.n_arms):
            self.aside.join(self.posterior, arm, totals)
            if totals[0] > 0 and self.sign * totals[1] / totals[0] > top:
                best, top = arm, self.sign * totals[1] / totals[0]
        return best

    cdef Search with_all_rewards(self):
        cdef Search twin = self.duplicate()
        cdef Py_ssize_t arm
        if twin.aside is None or twin.aside.n_rewards == 0:
            return twin
        moments = twin.aside.moments
        for arm in np.flatnonzero(moments.array("weights")):
            FiniteAgent.add_totals(
                twin, arm, moments.weights[arm], moments.totals[arm] + moments.compensation[arm],
                moments.m2[arm],
            )
        twin.test.glr.all_changed()
        twin.test.glr.update()
        return twin

    cdef permit_totals(self):
        FiniteAgent.permit_totals(self)
        if self.test.check is not None and self.test.check.sees_rewards:
            raise ValueError(
                "this search must see each reward, to check that its guarantee applies: "
                "use update_many, or a model such as Bounded(low, high)"
            )

    cdef permit_other_arms(self):
        FiniteAgent.permit_other_arms(self)
        if self.can_stop and self.stats.rounds + (self.aside is not None and self.aside.n_rewards):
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
        self.aside, (<Search> other).aside = (<Search> other).aside, self.aside
        self.skipping = self.aside is not None and self.aside.n_coming > 0

    def select_top(self, k, available=None):
        """Choose k distinct arms at once, best first: for Thompson sampling, those of one draw."""
        require_built(self)
        cdef ArmIndices arms
        with self.lock:
            arms = self.names.on_offer(available)
            if available is not None:
                available = self.names.labels_at(arms.array())
            chosen = FiniteAgent.select_top(self, k, available)
            self.test.pending += len(chosen)
            self.test.last_choice = -1
            note_offer(self, arms.at, arms.n)
        return chosen

    def _totals(self):
        require_built(self)
        cdef double[:, ::1] out
        cdef Py_ssize_t arm
        with self.lock:
            out = np.empty((self.n_arms, 3))
            for arm in range(self.n_arms):
                self.read_totals(arm, &out[arm, 0])
        return out.base.T

    @property
    def counts(self):
        """How many rewards each arm has had."""
        return self._totals()[0].astype(np.int64)

    @property
    def means(self):
        """Each arm's mean reward; NaN if it has none."""
        counts, totals, _ = self._totals()
        return totals / np.where(counts, counts, np.nan)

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

    def _simulate(self):
        """A false alarm in one of many simulated runs is nothing to warn of."""
        self.is_simulated = True

    @property
    def _evidence(self):
        """The counts and means of the rewards that are not set aside, and the delta in force."""
        require_built(self)
        delta = max(self.settings.get("delta", 0.05) * 0.5 ** self.test.n_alarms, 1e-300)
        return FiniteAgent.counts.__get__(self), FiniteAgent.means.__get__(self), delta

    @property
    def _race(self):
        """The race, if one is being run, and otherwise None."""
        require_built(self)
        return self.test.race if self.test.racing else None

    def _cautions(self):
        """What a summary should say of the audit, and of rewards that are set aside."""
        require_built(self)
        notes = []
        if self.test.n_alarms > 0:
            notes.append(MOVED + (RACING if self.test.racing else RESTARTED))
        if self.aside is not None and self.aside.n_partial > 0:
            notes.append(f"{PARTIAL} In all, {self.aside.n_rewards:,} rewards are set aside.")
        return notes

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
            what = "is Gaussian" if self.posterior.learns_noise else "is within sigma"
            reason = f"Not done: it takes more rewards to check that their noise {what}."
            awaited = None if test.check.should_report() else reason
        return test.glr.nearest, test.glr.values[test.glr.nearest], statistic, threshold, awaited
