"""A linear model for each arm, over a context that the arms share."""

import numpy as np

from fastbandit_core.agent cimport Offer, Outcome
from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.base.component cimport require_built
from fastbandit_core.base.features cimport ANY, Rows, SparseRows, is_sparse
from fastbandit_core.base.history cimport end_segment
from fastbandit_core.base.row_order cimport is_grouped, refuse_grouped
from fastbandit_core.base.state cimport all_arrays
from fastbandit_core.linear.action_distribution cimport ActionDistribution, apply_min_share
from fastbandit_core.linear.arm_scores cimport ArmDistribution
from fastbandit_core.linear.base cimport branch
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.numerics.stack cimport copy_members, pair_arrays

from fastbandit_core.base import checks


cdef check_time_order(PerArm agent, ArmIndices arms, rewards):
    cdef double memory = 1 / (1 - agent.posterior.discount)
    if is_grouped(arms, agent.names.n, memory):
        weights = agent.posterior.data_arrays["rewards.weight"].copy()
        refuse_grouped(agent.names, arms, rewards, memory, weights, 0)


cdef class PerArm(FeatureAgent):
    cdef build(self):
        agent = self.settings["agent"]
        if not isinstance(agent, LinearAgent):
            raise TypeError(f"agent must be one such as LinearTS(dim), got {checks.show(agent)}")
        if agent._overridden:
            raise TypeError(f"PerArm would not call {type(agent).__name__}'s own select and update")
        with agent._lock:
            end_segment(agent)  # `agent(arm)` hands out copies of its rows.
        cdef LinearAgent template = agent._exact_copy()
        template.seeded = True  # It never draws, so no fork or load has reason to change it.
        self.settings["agent"] = self.template = template
        self.set_parts(template.posterior, template.scorer)
        self.reader.adopt_names(template.reader)
        names = Arms(self.settings["arms"])
        self.set_arms(names, np.full(names.n, -1, np.intp))

    cdef set_arms(self, Arms names, const Py_ssize_t[::1] sources):
        size = sum([array.size for array in all_arrays(self.template.posterior)])
        checks.cells("the arms' posteriors", names.n * size)
        cdef LinearPosterior stack = self.template._make_parts(
            {**self.template.settings, "n_arms": names.n}
        )[0]
        cdef ArmScores scores = ArmScores(stack, self.scorer)
        min_share = max(self.settings["min_share"], self.template.min_share)
        apply_min_share(&scores.exploration, min_share, names.n)
        if self.template.posterior.pooled.count > 0:
            copy_members(pair_arrays(stack, self.template.posterior), np.zeros(names.n, np.intp))
            stack.pool_rewards()
        pairs = pair_arrays(stack, self.posterior) if self.built else None
        settings = {**self.settings, "arms": names.labels or names.n}
        _outgoing = self.names, self.settings, self.scores, self.posterior

        # No Python code runs from here on, so another thread's step comes before or after it all.
        self.names, self.settings, self.scores = names, settings, scores
        self.posterior = self.keep_part("arms", stack)
        self.form = Offer(names.n, NULL, NULL, self.dim, True, False)
        if self.built:
            copy_members(pairs, sources)
            stack.settle_arms(sources, &self.rng)

    cdef int begin(self) except -1 nogil:
        cdef Py_ssize_t arm
        for arm in range(self.posterior.n_members):
            self.posterior.seek(arm)
            if self.posterior.own.tally.count == 0:
                self.posterior.begin(&self.rng)
        return 0

    cdef accept(self, const Offer *offer):
        if offer.features == NULL or not offer.shared:
            raise ValueError("PerArm needs an environment with one context for all arms")
        if offer.n_options != self.names.n:
            raise ValueError(
                f"the agent has {self.names.n} arms, but the environment has {offer.n_options}"
            )
        FeatureAgent.accept(self, offer)

    cdef Py_ssize_t choose(self, const Offer *offer) except -1 nogil:
        self.scores.set_context(offer.features)
        return self.scores.choose(offer, &self.rng)

    cdef ActionDistribution distribution(self, context, available, k):
        cdef ArmDistribution found = ArmDistribution()
        cdef Rows rows
        found.offer(self.names, available, k)
        found.owner = self.read_batch("context", context, 1, &rows)
        found.context_offer = Offer(found.n, found.positions, rows.data, self.dim, True, False)
        found.source, found.exploration = self.scores, self.scores.exploration
        found.random_scores = self.scorer.random_scores
        found.cost = <double> found.n * self.posterior.cost
        return found

    def select(self, context, available=None):
        """Choose one arm for this context, from `available` if that is given."""
        require_built(self)
        cdef Rows rows
        if available is not None or is_sparse(context):
            with self.lock:
                return self.distribution(context, available, None).select(&self.rng)
        _owner = self.reader.read_rows("context", context, 1, &rows)
        cdef Offer offer = self.form
        offer.features = rows.data
        cdef Py_ssize_t arm = self.choose(&offer)
        return arm if self.names.labels is None else self.names.labels[arm]

    def decide(self, context, available=None, draws=256):
        """Choose as `select` does. Return the arm and the probability that it had.

        That is exact, but for Ensemble++ with an index that is not Gaussian. There it comes from
        `draws` samples, and leaves inverse propensity weighting unbiased.
        """
        return self.decision(context, available, draws)

    def select_top(self, context, k, available=None):
        """Choose k distinct arms at once, best first: for a rule that samples, by one draw."""
        return self.slate(context, available, k)

    def select_many(self, contexts):
        """Choose an arm for each row, with no feedback between them. Return them as an array."""
        require_built(self)
        cdef Rows rows
        batch = self.read_batch("contexts", contexts, ANY, &rows)
        with self.lock:
            return self.names.labels_at(self.scores.choose_many(batch, rows, &self.rng))

    def probabilities(self, context, available=None, draws=20_000):
        """The probability that `select(context, available)` returns each arm now.

        Where `decide` is not exact, it is estimated from `draws` samples, with a standard error of
        at most 0.5 / sqrt(draws). The agent's random stream does not move.
        """
        return self.choice_probabilities(context, available, draws)

    def update(self, arm, context, reward, probability=None):
        """Learn from one reward, for any arm and however late.

        `probability` is the one that `decide` gave. It is checked, and not needed.
        """
        require_built(self)
        cdef Outcome outcome = self.read_reward(reward, probability)
        cdef Arms names = self.names
        cdef Rows rows
        outcome.arm = names.position(arm)
        batch = self.read_batch("context", context, 1, &rows)
        outcome.features = rows.data
        # The arms may have changed while the arguments were being read.
        if names is self.names and rows.data != NULL and self.is_quick(&outcome):
            self.posterior.seek(outcome.arm)
            self.posterior.add(rows.data, outcome.reward, &self.rng)
            return
        with self.lock:
            outcome.arm = self.names.position(arm)
            self.learn_batch(&outcome.arm, batch, rows, &outcome.reward)

    def update_many(self, arms, contexts, rewards, probabilities=None):
        """Learn from a batch: all of it, or none if any row is bad. Rows match by position."""
        require_built(self)
        cdef const double[::1] values
        cdef ArmIndices positions
        cdef Rows rows
        with self.lock:
            positions = self.names.read("arms", arms)
            rewards = self.names.align("rewards", rewards, arms, positions)
            probabilities = self.names.align("probabilities", probabilities, arms, positions)
            values = self.read_rewards(rewards, probabilities)
            contexts = self.names.align_rows("contexts", contexts, arms, positions)
            if positions.n != len(values):
                raise ValueError(f"there are {positions.n} arms but {len(values)} rewards")
            if self.posterior.discount < 1:
                check_time_order(self, positions, values)
            batch = self.read_batch("contexts", contexts, len(values), &rows)
            if rows.n > 0:
                self.learn_batch(positions.at, batch, rows, &values[0])

    def predict(self, contexts):
        """The mean reward that each arm expects: one row per context, one column per arm."""
        require_built(self)
        cdef Rows rows
        batch = self.read_batch("contexts", contexts, ANY, &rows)
        with self.lock:
            if isinstance(batch, SparseRows):
                return self.posterior.inverse_link(self.posterior.predict_sparse(batch))
            return self.posterior.inverse_link(self.scores.linear_predictors(rows))

    def agent(self, arm):
        """A copy of one arm's agent."""
        require_built(self)
        cdef LinearAgent clone = self.template._exact_copy()
        cdef Py_ssize_t[::1] position
        with self.lock:
            position = np.array([self.names.position(arm)], np.intp)
            copy_members(pair_arrays(clone.posterior, self.posterior), position)
        branch(&self.rng, 3 + position[0], &clone.rng)
        clone.seeded = self.seeded
        branch(&clone.rng, 0, &clone.sampler)
        clone.renew_streams()
        clone.reader.adopt_names(self.reader)
        return clone

    def _learned(self):
        """Return the arrays that a History reads. The template's rows are never merged."""
        counts = self.counts
        taught = (counts > self.template.count).nonzero()[0]
        return ([counts[taught], self.means[taught]], [self.mean]) if len(taught) else None

    @property
    def arms(self):
        """The arms' labels, in order."""
        require_built(self)
        return self.names.listed()

    @property
    def counts(self):
        """How many rewards each arm has had."""
        require_built(self)
        return self.posterior.data_arrays["count"].copy()

    @property
    def means(self):
        """Each arm's mean reward, over those that it has not forgotten; NaN if there are none."""
        require_built(self)
        arrays = self.posterior.data_arrays
        return np.where(arrays["rewards.weight"] > 0, arrays["rewards.mean"], np.nan)

    @property
    def mean(self):
        """The posterior mean of the weights, one row per arm."""
        require_built(self)
        cdef double[:, ::1] means
        cdef Py_ssize_t arm
        with self.lock:
            means = np.empty((self.names.n, self.dim))
            for arm in range(self.names.n):
                self.posterior.seek(arm)
                self.posterior.mean_weights(&means[arm, 0])
        return means.base
