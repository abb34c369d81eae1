"""A linear model for each arm, over a context that the arms share."""

import numpy as np

from cpython.object cimport PyObject
from libc.math cimport NAN

from fastbandit_core.agent cimport Offer, Outcome
from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.base.component cimport require_built
from fastbandit_core.base.features cimport ANY, Rows
from fastbandit_core.base.history cimport end_segment
from fastbandit_core.base.row_order cimport is_grouped, refuse_grouped
from fastbandit_core.base.state cimport copy_state
from fastbandit_core.linear.action_distribution cimport ActionDistribution, apply_min_share
from fastbandit_core.linear.agent cimport LinearAgent
from fastbandit_core.linear.arm_posteriors cimport Arm, posterior_at
from fastbandit_core.linear.arm_scores cimport ArmDistribution
from fastbandit_core.linear.base cimport branch
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.linear.scales cimport keep_moments

from fastbandit_core.base import checks


cdef check_time_order(PerArm agent, ArmIndices arms, rewards):
    cdef double memory = 1 / (1 - agent.posterior.discount)
    if is_grouped(arms, agent.names.n, memory):
        weights = [(<Arm> arm).posterior.own.rewards.weight for arm in agent.posteriors.arms]
        refuse_grouped(agent.names, arms, rewards, memory, np.array(weights), 0)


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
        self.settings["agent"] = template
        self.set_parts(template.posterior, template.scorer)
        self.reader.adopt_names(template.reader)
        self.posteriors = self.keep_part("arms", ArmPosteriors(template))
        self.pooled = &self.posteriors.pooled
        keep_moments(self, "rewards", &self.pooled.rewards)
        keep_moments(self, "rescaled_at", &self.posteriors.rescaled_at)
        names = Arms(self.settings["arms"])
        self.set_arms(names, np.full(names.n, -1, np.intp))

    cdef set_arms(self, Arms names, const Py_ssize_t[::1] sources):
        cdef ArmScores scores = ArmScores(self.posteriors, names.n)
        min_share = max(self.settings["min_share"], self.posteriors.template.min_share)
        apply_min_share(&scores.exploration, min_share, names.n)
        plan = self.posteriors.plan_arms(sources)
        settings = {**self.settings, "arms": names.labels or names.n}
        _outgoing = self.names, self.settings, self.scores, self.posteriors.parts

        # No Python code runs from here on, so another thread's step comes before or after it all.
        self.names, self.settings, self.scores, self.n_posteriors = names, settings, scores, names.n
        self.form = Offer(names.n, NULL, NULL, self.dim, True, False)
        self.posteriors.set_arms(plan, sources, &self.rng if self.built else NULL)

    cdef int begin(self) except -1 nogil:
        self.posteriors.begin(&self.rng)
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
        return self.scores.choose(offer, &self.rng)

    cdef PyObject *posterior_of(self, Py_ssize_t arm) noexcept nogil:
        return posterior_at(self.posteriors, arm)

    cdef void learn_unchecked(self, const Outcome *outcome) noexcept nogil:
        self.posteriors.add(outcome.arm, outcome.features, outcome.reward, &self.rng)

    cdef bint all_will_refit(self, Py_ssize_t n, const double *rewards) noexcept:
        return self.posteriors.all_will_refit(n, rewards)

    cdef void refit_all(self) noexcept:
        self.posteriors.rescale(&self.rng)

    cdef ActionDistribution distribution(self, context, available, k):
        cdef ArmDistribution found = ArmDistribution()
        cdef Rows rows
        found.offer(self.names, available, k)
        found.owner = self.reader.read_rows("context", context, 1, &rows)
        found.context_offer = Offer(found.n, found.positions, rows.data, self.dim, True, False)
        found.source, found.exploration = self.scores, self.scores.exploration
        found.random_scores = self.scorer.random_scores
        found.cost = <double> found.n * self.posterior.cost
        self.posteriors.pool_noise()
        return found

    def select(self, context, available=None):
        """Choose one arm for this context, from `available` if that is given."""
        require_built(self)
        cdef Rows rows
        if available is not None:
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
        _owner = self.reader.read_rows("contexts", contexts, ANY, &rows)
        with self.lock:
            return self.names.labels_at(self.scores.choose_many(rows, &self.rng))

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
        _owner = self.reader.read_rows("context", context, 1, &rows)
        outcome.features = rows.data
        # The arms may have changed while the arguments were being read.
        if names is self.names and self.is_quick(&outcome):
            self.learn_unchecked(&outcome)
            return
        with self.lock:
            outcome.arm = self.names.position(arm)
            self.learn_batch(&outcome.arm, rows, &outcome.reward)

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
            _owner = self.reader.read_rows("contexts", contexts, len(values), &rows)
            if rows.n > 0:
                self.learn_batch(positions.at, rows, &values[0])

    def predict(self, contexts):
        """The mean reward that each arm expects: one row per context, one column per arm."""
        require_built(self)
        cdef Rows rows
        _owner = self.reader.read_rows("contexts", contexts, ANY, &rows)
        with self.lock:
            return self.posterior.inverse_link(self.scores.linear_predictors(rows))

    def agent(self, arm):
        """A copy of one arm's agent."""
        require_built(self)
        cdef LinearAgent clone = self.posteriors.template._exact_copy()
        cdef Arm source
        with self.lock:
            source = self.posteriors.arms[self.names.position(arm)]
            copy_state(clone.posterior, source.posterior)
        clone.rng, clone.seeded = source.rng, self.seeded
        branch(&clone.rng, 0, &clone.sampler)
        clone.renew_streams()
        clone.reader.adopt_names(self.reader)
        return clone

    def _learned(self):
        """Return the arrays that a History reads. The template's rows are never merged."""
        counts = self.counts
        taught = (counts > self.posterior.count).nonzero()[0]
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
        return np.array([(<Arm> arm).posterior.count for arm in self.posteriors.arms], np.int64)

    @property
    def means(self):
        """Each arm's mean reward, over those that it has not forgotten; NaN if there are none."""
        require_built(self)
        cdef Arm arm
        return np.array([
            arm.posterior.own.rewards.mean if arm.posterior.own.rewards.weight else NAN
            for arm in self.posteriors.arms
        ])

    @property
    def mean(self):
        """The posterior mean of the weights, one row per arm."""
        require_built(self)
        cdef double[:, ::1] means
        cdef Py_ssize_t arm
        with self.lock:
            means = np.empty((self.names.n, self.dim))
            for arm in range(self.names.n):
                (<LinearPosterior> self.posterior_of(arm)).mean_weights(&means[arm, 0])
        return means.base
