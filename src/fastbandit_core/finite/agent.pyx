"""The agent behind every rule over finitely many arms."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN, isfinite
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from fastbandit_core.agent cimport Outcome, check_probabilities, check_probability, to_number
from fastbandit_core.base.arrays cimport address
from fastbandit_core.base.component cimport require_built
from fastbandit_core.base.history cimport History, record_removals
from fastbandit_core.base.interrupts cimport InterruptGuard
from fastbandit_core.base.row_order cimport LONG_RUN, is_grouped, refuse_grouped
from fastbandit_core.base.whole_batches cimport ROW_COST, change_whole
from fastbandit_core.models.posterior cimport add_totals as add_to_posterior
from fastbandit_core.numerics.argmax cimport argmax
from fastbandit_core.numerics.top_k cimport top_k
from fastbandit_core.rng cimport below, uniform

from fastbandit_core.base import checks

cdef Py_ssize_t PART_ROWS = 1 << 16  # Ctrl-C is answered after this many rows of a batch.
# A probability becomes the divisor of a weight, so it must not be rounded to 0.
cdef double LEAST_PROBABILITY = 1e-15


cdef class FiniteAgent(Agent):
    cdef build(self):
        self.build_statistics()
        self.rule = self.keep_part("rule", <SamplingRule?> self._rule(self.stats, self.settings))

    cdef build_statistics(self):
        source = self.settings["arms"]
        self.names = Arms(source)
        self.n_arms = self.form.n_options = self.names.n
        self.settings["arms"] = self.names.labels or self.n_arms
        model = self.settings["model"]
        if isinstance(model, type) or not hasattr(model, "_in_order"):
            raise TypeError(
                f"model must be a reward model such as Bernoulli(), got {checks.show(model)}"
            )
        model = self.settings["model"] = model._in_order(self.names.as_sequence(), source)
        self.posterior = <Posterior?> model._posterior(self.n_arms)
        self.stats = self.keep_part("", ArmStatistics(self.posterior, self.settings))
        self.keep_part("history", History())

    cdef accept(self, const Offer *offer):
        if offer.n_options != self.n_arms:
            raise ValueError(
                f"the agent has {self.n_arms} arms, but the environment has {offer.n_options}"
            )

    cdef label(self, Py_ssize_t arm):
        return arm if self.names.labels is None else self.names.labels[arm]

    # Choosing.

    cdef Py_ssize_t choose(self, const Offer *offer) except -1 nogil:
        if offer.available != NULL or self.stats.warming.size > 0 or self.rule.explore > 0:
            return self.choose_slowly(offer)
        if self.rule.wants_probability:
            return self.choose_slowly(offer)
        return self.rule.select(&self.rng)

    cdef Py_ssize_t choose_slowly(self, const Offer *offer) except -1 nogil:
        cdef const Py_ssize_t *arms = offer.available or &self.stats.all_arms[0]
        cdef Py_ssize_t arm = -1, n = offer.n_options
        if self.rule.explore > 0 and uniform(&self.rng) < self.rule.explore:
            arm = arms[below(&self.rng, n)]
        elif self.stats.warming.size > 0:
            arm = self.stats.choose_warming(arms, n, &self.rng)
            if arm < 0:
                n = self.stats.list_ready(arms, n)
                arms = &self.stats.ready[0]
        if arm < 0 and n == self.n_arms:
            arm = self.rule.select(&self.rng)
        elif arm < 0:
            arm = self.rule.select_among(arms, n, &self.rng)
        if self.stats.warming.size > 0:
            self.stats.add_choice(arm)
        self.probability = 0
        if self.rule.wants_probability and n == self.n_arms and self.stats.warming.size == 0:
            self.probability = self.rule.probability(arms, n, arm, &self.rng)
            self.probability = self.rule.with_exploration(self.probability, n)
        return arm

    cdef Py_ssize_t choose_from(self, ArmIndices arms) except -1:
        cdef Offer offer = self.form
        if arms.n < self.n_arms:
            offer.n_options, offer.available = arms.n, arms.at
        return self.choose(&offer)

    cdef offer_probabilities(self, ArmIndices arms):
        """Return the probability of choosing each of these arms."""
        result = np.empty(arms.n)
        cdef double *out = <double *> address(result)
        cdef Py_ssize_t i
        if self.stats.warming.size == 0:
            self.rule.probabilities(arms.at, arms.n, &self.rng, out)
        else:
            probabilities_in_warmup(self, arms, result)
        for i in range(arms.n if self.rule.explore > 0 else 0):
            out[i] = self.rule.with_exploration(out[i], arms.n)
        return result

    cdef Py_ssize_t answer(self) except -1 nogil:
        cdef Py_ssize_t arm
        for arm in range(self.n_arms):
            self.rule.scratch[arm] = self.posterior.means[arm]
            if self.posterior.weights[arm] == 0:
                self.rule.scratch[arm] = -INFINITY
        return argmax(&self.rule.scratch[0], self.n_arms, &self.rng)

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
        if available is None and not (self.rule.counts_pending or self.stats.warming.size > 0):
            # The lock would take as long as the choice. This path needs none, because it holds on
            # to the rule and reads no field of the agent once the rule may have run Python code.
            arm = self.choose(&self.form)
            return decision(self, &self.stats.all_arms[0], self.n_arms, arm)
        cdef ArmIndices arms
        with self.lock:
            arms = self.names.on_offer(available)
            if self.rule.counts_pending or self.stats.warming.size > 0:
                before = self.offer_probabilities(arms)
                arm = self.choose_from(arms)
                return self.label(arm), max(before.item(arms.position_of(arm)), LEAST_PROBABILITY)
            return decision(self, arms.at, arms.n, arms.position_of(self.choose_from(arms)))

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
        if not self.rule.separable:
            raise ValueError(f"{type(self).__name__} chooses one arm at a time")
        cdef ArmIndices arms
        cdef double[::1] scores
        with self.lock:
            arms = self.names.on_offer(available)
            k, scores = checks.count("k", k, 0, arms.n), np.zeros(arms.n)
            self.rule.draw_scores(arms.at, arms.n, &self.rng, &scores[0])
            if self.stats.warming.size > 0:
                self.stats.score_warming(arms.at, arms.n, &self.rng, &scores[0])
            slate = arms.array()[top_k(&scores[0], arms.n, k, self.rule.explore, &self.rng)]
            for arm in slate if self.stats.warming.size > 0 else ():
                self.stats.add_choice(arm)
            return self.names.labels_at(slate)

    def probabilities(self, available=None):
        """The probability that `select(available)` returns each arm now."""
        require_built(self)
        cdef ArmIndices arms
        with self.lock:
            arms = self.names.on_offer(available)
            if arms.n == self.n_arms:
                return self.offer_probabilities(arms)
            out = np.zeros(self.n_arms)
            out[arms.array()] = self.offer_probabilities(arms)
            return out

    def _rule_probability(self, arm):
        """What `decide` would give for this arm, before exploration. Tests use it."""
        require_built(self)
        with self.lock:
            position = self.names.position(arm)
            return self.rule.probability(&self.stats.all_arms[0], self.n_arms, position, &self.rng)

    def _scores(self):
        require_built(self)
        cdef double[::1] out
        with self.lock:
            out = np.empty(self.n_arms)
            self.rule.draw_scores(&self.stats.all_arms[0], self.n_arms, &self.rng, &out[0])
        return out.base

    # Learning.

    cdef bint takes(self, double reward) noexcept nogil:
        return self.posterior.low <= reward <= self.posterior.high or (
            self.posterior.clip and isfinite(reward)
        )

    cdef double accepted(self, double reward, Py_ssize_t row) except? -1 nogil:
        cdef double low = self.posterior.low, high = self.posterior.high
        if self.takes(reward):
            return min(max(reward, low), high)
        with gil:
            name = "reward" if row < 0 else checks.place("rewards", (row,))
            if not isfinite(reward):
                raise ValueError(f"{name} must be finite, got {reward}")
            advice = self.posterior.advice and f": {self.posterior.advice}"
            raise ValueError(f"{name} must be in [{low:g}, {high:g}], got {reward}{advice}")

    cdef int learn(self, const Outcome *outcome) except -1 nogil:
        cdef Py_ssize_t arm = outcome.arm, other
        cdef double reward = outcome.reward
        if not self.posterior.low <= reward <= self.posterior.high:
            reward = self.accepted(reward, -1)
        if self.rule.sees_rewards:
            self.rule.update(arm, reward, outcome.probability)
        other = self.stats.add(arm, reward)
        self.rule.arm_changed(arm)
        if other >= 0:
            self.rule.arm_changed(other)
        return 0

    cdef void catch_up(self) noexcept nogil:
        cdef bint all_changed = self.stats.drift is not None and self.stats.drift.catch_up()
        if self.posterior.all_stale:
            self.posterior.refresh_all()
            all_changed = True
        if all_changed:
            self.rule.all_changed()

    cdef int conclude(self) except -1 nogil:
        FiniteAgent.catch_up(self)
        self.rule.conclude()
        return 0

    cdef void add_batch(self, ArmIndices arms, const double[::1] rewards) noexcept:
        self.stats.add_batch(arms.at, rewards)

    cdef void add_totals(self, Py_ssize_t arm, double count, double total, double m2) noexcept:
        add_to_posterior(self.posterior, arm, count, total, m2)
        self.stats.counts[arm] += <int64_t> count
        self.stats.rounds += <int64_t> count

    cdef void read_totals(self, Py_ssize_t arm, double *out) noexcept:
        out[0], out[2] = self.stats.counts[arm], self.posterior.m2[arm]
        out[1] = self.posterior.totals[arm] + self.posterior.compensation[arm]

    cdef int reassess(self) except -1:
        cdef Py_ssize_t arm
        cdef bint all_stale = self.posterior.all_stale
        if not self.posterior.statistics_only:
            self.posterior.refresh_all()
        for arm in range(self.n_arms):
            self.stats.check_warmup(arm)
            self.rule.arm_changed(arm)
        self.posterior.all_stale = all_stale
        return self.conclude()

    def update(self, arm, reward, probability=None):
        """Learn from one reward, for any arm and however late.

        `probability` is the one that `decide` gave. Only importance-weighted agents use it.
        """
        require_built(self)
        cdef Outcome outcome = Outcome(0, to_number("reward", reward), 0, NULL)
        cdef Arms names = None
        if probability is not None:
            outcome.probability = check_probability(probability)
        while names is not self.names:  # The arms may change while a label is being hashed.
            names = self.names
            outcome.arm = names.position(arm)
        self.learn(&outcome)
        self.conclude()

    def update_many(self, arms, rewards, probabilities=None):
        """Learn from a batch: all of it, or none if any row is bad. Rows match by position."""
        require_built(self)
        cdef ArmIndices indices
        with self.lock:
            indices = self.names.read("arms", arms)
            rewards = self.names.align("rewards", rewards, arms, indices)
            probabilities = self.names.align("probabilities", probabilities, arms, indices)
            rewards = read_rewards(self, rewards, indices.n)
            learn_batch(self, indices, rewards, check_probabilities(probabilities, indices.n))

    cdef permit_totals(self):
        if self.stats.drift is not None:
            raise ValueError("an agent that forgets needs its rewards in order: use update_many")
        name = type(self).__name__
        if not self.rule.separable:
            raise ValueError(f"{name} ties its arms together, so it cannot learn from totals")
        if self.rule.sees_rewards:
            raise ValueError(f"{name} needs each reward with its probability: use update_many")

    # Changing the arms.

    cdef permit_other_arms(self):
        if not self.rule.separable:
            raise ValueError(f"{type(self).__name__} ties its arms together, so its arms are fixed")

    cdef void inherit(self, FiniteAgent old, const Py_ssize_t[::1] targets) noexcept:
        self.stats.inherit(old.stats, targets)
        self.rule.inherit(old.rule, targets)

    cdef void swap_parts(self, FiniteAgent other) noexcept:
        """The other ends up with the old parts, so that freeing them runs no Python code here."""
        self.settings, other.settings = other.settings, self.settings
        self.parts, other.parts = other.parts, self.parts
        self.names, other.names = other.names, self.names
        self.stats, other.stats = other.stats, self.stats
        self.posterior, other.posterior = other.posterior, self.posterior
        self.rule, other.rule = other.rule, self.rule
        self.n_arms, self.form, self.done = other.n_arms, other.form, other.done

    def _change_arms(self, plan):
        """`plan()` returns the new settings, and each new arm's old position or -1."""
        require_built(self)
        cdef const Py_ssize_t[::1] targets
        cdef FiniteAgent clone
        with self.lock_for_change():
            self.permit_other_arms()
            settings, sources = plan()
            clone, kept = self.clone(settings), np.flatnonzero(sources >= 0)
            targets = moves = np.full(self.n_arms, -1, np.intp)
            moves[sources[kept]] = kept
            record_removals(self, sources)
            clone.parts["history"] = self.parts["history"]
            # No Python code runs from here on, so another thread's update lands before or after.
            self.permit_other_arms()
            clone.inherit(self, targets)
            clone.posterior.all_stale = True
            clone.reassess()
            self.swap_parts(clone)

    def _learned(self):
        """Return the arrays that a History reads."""
        require_built(self)
        # Every fork asks this of every live agent, and NumPy would take most of the time.
        cdef ArmStatistics stats = self.stats
        cdef Py_ssize_t arm, n = 0
        for arm in range(stats.n_arms):
            n += stats.counts[arm] > 0
        if n == 0:
            return None
        cdef bytearray learned = bytearray(n * 2 * sizeof(double))
        cdef char *counts = learned
        cdef char *means = counts + n * sizeof(double)
        cdef double mean
        for arm in range(stats.n_arms):
            if stats.counts[arm] > 0 and n > 0:  # Another thread may have given an arm its first.
                mean = stats.posterior.means[arm] if stats.posterior.weights[arm] else NAN
                memcpy(counts, &stats.counts[arm], sizeof(double))
                memcpy(means, &mean, sizeof(double))
                counts, means, n = counts + sizeof(double), means + sizeof(double), n - 1
        return [learned], []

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
        with self.lock:
            return self.stats.array("counts").copy()

    @property
    def means(self):
        """Each arm's mean reward, over those that it has not forgotten; NaN if there are none."""
        require_built(self)
        with self.lock:
            return np.where(self.posterior.array("weights"), self.posterior.array("means"), np.nan)


cdef probabilities_in_warmup(FiniteAgent agent, ArmIndices arms, double[::1] out):
    cdef double rest = agent.stats.warming_probabilities(arms.at, arms.n, &out[0])
    if rest == 0:
        return
    # The list is copied, since the rule may run Python code and so let another thread select.
    cdef Py_ssize_t i, n = agent.stats.list_ready(arms.at, arms.n)
    cdef Py_ssize_t[::1] ready = agent.stats.ready[:n].copy()
    cdef double[::1] found = np.empty(n)
    agent.rule.probabilities(&ready[0], n, &agent.rng, &found[0])
    for i in range(arms.n - 1, -1, -1):
        if n > 0 and arms.at[i] == ready[n - 1]:
            n -= 1
            out[i] = rest * found[n]


cdef tuple decision(FiniteAgent agent, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t position):
    """Return the label and the probability of the choice that has just been made."""
    cdef SamplingRule rule = agent.rule
    label = agent.label(arms[position])
    cdef double probability = rule.probability(arms, n, position, &agent.rng)
    return label, max(rule.with_exploration(probability, n), LEAST_PROBABILITY)


cdef read_rewards(FiniteAgent agent, rewards, Py_ssize_t n):
    given = rewards = checks.numbers("rewards", rewards, 1)
    if len(rewards) != n:
        raise ValueError(f"there are {n} arms but {len(rewards)} rewards")
    cdef const double[::1] values = rewards
    cdef double low = agent.posterior.low, high = agent.posterior.high
    cdef Py_ssize_t row
    for row in range(n):
        if not low <= values[row] <= high:
            rewards = given.copy() if rewards is given else rewards
            rewards[row] = agent.accepted(values[row], row)
    return rewards


cdef class Replay:
    """A copy of an agent that learns a batch a piece at a time, to show what it would choose."""

    cdef FiniteAgent agent
    cdef ArmIndices arms
    cdef const double[::1] rewards
    cdef Py_ssize_t row

    def __cinit__(self, FiniteAgent agent not None, ArmIndices arms not None, rewards):
        self.agent, self.arms, self.rewards = agent.duplicate(), arms, rewards

    def probability_at(self, Py_ssize_t row):
        cdef FiniteAgent agent = self.agent
        cdef Py_ssize_t arm = self.arms.array()[row]
        cdef Outcome outcome = Outcome(0, 0, 0, NULL)
        while self.row < row:
            outcome.arm, outcome.reward = self.arms.at[self.row], self.rewards[self.row]
            agent.learn(&outcome)
            self.row += 1
            PyErr_CheckSignals()
        agent.conclude()
        if agent.stats.warming.has(arm):  # A warm-up takes only a few pulls.
            return 0
        return agent.offer_probabilities(agent.names.on_offer(None))[arm]


cdef check_time_order(FiniteAgent agent, ArmIndices arms, rewards):
    memory = agent.settings.get("window") or 1 / (1 - agent.settings["discount"])
    cdef Py_ssize_t row
    cdef Py_ssize_t *open_run = <Py_ssize_t *> address(agent.stats.drift.array("open_run"))
    if is_grouped(arms, agent.n_arms, memory):
        first = agent.offer_probabilities(agent.names.on_offer(None))[arms.at[0]]
        first = 1 if arms.at[0] == open_run[0] else first
        weights, replay = agent.posterior.array("weights"), Replay(agent, arms, rewards)
        refuse_grouped(agent.names, arms, rewards, memory, weights, first, replay.probability_at)
    open_run[0] = arms.at[arms.n - 1] if arms.n >= LONG_RUN else -1
    for row in range(max(arms.n - LONG_RUN, 0), arms.n):
        if arms.at[row] != open_run[0]:
            open_run[0] = -1


cdef current_probabilities(FiniteAgent agent, ArmIndices arms):
    """Return the rows' probabilities before any is learned, so that order does not matter."""
    cdef double[::1] out = np.empty(arms.n)
    cdef Py_ssize_t row, n = agent.n_arms
    for row in range(arms.n):
        out[row] = agent.rule.probability(&agent.stats.all_arms[0], n, arms.at[row], &agent.rng)
        out[row] = agent.rule.with_exploration(out[row], n)
    return out


cdef learn_batch(FiniteAgent agent, ArmIndices arms, rewards, probabilities):
    change_whole(
        agent, arms.n, &agent.stats.rounds,
        lambda learner, guard: learn_rows(learner, arms, rewards, probabilities, guard),
    )


cdef learn_rows(
    FiniteAgent agent, ArmIndices arms, const double[::1] rewards, const double[::1] probabilities,
    InterruptGuard guard,
):
    if agent.stats.drift is not None and arms.n > 0:
        check_time_order(agent, arms, rewards)
    if agent.rule.wants_probability and probabilities is None:
        probabilities = current_probabilities(agent, arms)
    cdef bint by_row = agent.rule.sees_rewards or agent.stats.drift is not None
    cdef ArmIndices part
    cdef Py_ssize_t row = 0
    if arms.n >= 2 * agent.n_arms and not by_row:  # Each arm's caches are then updated only once.
        while row < arms.n:
            part = arms
            if arms.n > PART_ROWS:
                part = ArmIndices(min(arms.n - row, PART_ROWS))
                memcpy(part.at, arms.at + row, part.n * sizeof(Py_ssize_t))
            agent.add_batch(part, rewards[row:row + part.n])
            guard.poll(part.n * ROW_COST)
            row += part.n
        agent.reassess()
        return
    cdef Outcome outcome = Outcome(0, 0, 0, NULL)
    for row in range(arms.n):
        outcome.arm, outcome.reward = arms.at[row], rewards[row]
        if probabilities is not None:
            outcome.probability = probabilities[row]
        agent.learn(&outcome)
        if row % 1024 == 0:
            guard.poll(1024 * ROW_COST)
    if arms.n > 0:
        agent.conclude()
