"""One linear agent for each arm, over a context that they share."""

import copy

import numpy as np

from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.stdint cimport uint64_t

from fastbandit_core.actor cimport require_built
from fastbandit_core.agent cimport Offer, Outcome, check_probabilities, check_probability, to_number
from fastbandit_core.linear.agent cimport branch, with_share
from fastbandit_core.linear.arm_ballot cimport ArmBallot, score_arms
from fastbandit_core.linear.ballot cimport pick
from fastbandit_core.linear.batch cimport Batch, begin_reading
from fastbandit_core.linear.features cimport ANY
from fastbandit_core.linear.scales cimport (
    DOUBT, add_moments, has_outgrown, noise_guess, note_reward
)
from fastbandit_core.linear.teaching cimport SLOW, stall_of, take_batch
from fastbandit_core.rng cimport Rng, next_bits
from fastbandit_core.state cimport Part, aligned

from fastbandit_core import checks

cdef Py_ssize_t TILE = 64  # contexts scored together, while an arm's factor is in the cache


cdef class PerArm(Agent):
    cdef build(self):
        agent = self.settings["agent"]
        if not isinstance(agent, LinearAgent):
            raise TypeError(f"agent must be one such as LinearTS(dim), got {checks.show(agent)}")
        if agent._overridden:
            raise TypeError(f"PerArm would not call {type(agent).__name__}'s own select and update")
        self.model = self.settings["agent"] = copy.copy(agent)
        self.settings["min_share"] = checks.real("min_share", self.settings["min_share"], 0, 1)
        self.dim = self.model.dim
        self.reader = self.adopt("reader", Reader(self.dim))
        self.reader.learn_names(self.model.reader)
        self.keep_fields("rewards", &self.pool.rewards, 3, float)
        self.keep_fields("scaled_to", &self.scaled_to, 3, float)
        names = Arms(self.settings["arms"])
        self.seat(names, [-1] * names.n)

    cdef seat(self, Arms names, sources):
        cdef Py_ssize_t i, n = names.n
        cdef Rule rule = self.model.rule
        with_share(&rule, max(self.settings["min_share"], self.model.min_share), n)
        size = sum([array.size + 100 for array in self.model.state.values()])
        checks.cells("the arms' agents", n * size)
        cdef tuple agents = tuple(
            [copy.copy(self.model) if old < 0 else self.agents[old] for old in sources]
        )
        cdef Part whole = Part()
        whole.state = {name: array for name, array in self.state.items() if not name[0].isdigit()}
        for i in range(n):
            whole.adopt(str(i), agents[i])
        settings = {**self.settings, "arms": names.labels or n}
        cdef double[::1] scores = aligned(n)
        cdef double[:, ::1] tile = aligned((n, TILE))
        laws, _outgoing = NormalPosterior(n, 1, 0.0, 1.0), (self.names, self.agents, self.settings)

        # No Python code runs from here on, so another thread's step comes before or after it all.
        self.names, self.n_arms, self.agents, self.rule = names, n, agents, rule
        self.members = PySequence_Fast_ITEMS(agents)
        self.state, self.settings = whole.state, settings
        self.scores, self.tile, self.laws = scores, tile, laws
        self.form = Offer(n, NULL, NULL, self.dim, True, False)
        self.pool.rewards = Moments(0, 0, 0)
        cdef LinearAgent member
        for i in range(n):
            member = agents[i]
            member.posterior.pool = &self.pool
            add_moments(&self.pool.rewards, member.posterior.own.rewards)
        if not self.built:
            self.scaled_to = self.pool.rewards
            return
        cdef uint64_t key[4]
        for i in range(n):
            if sources[i] < 0:
                member = agents[i]
                key[:] = [next_bits(&self.rng), next_bits(&self.rng), 0, 0]
                member.start(key, 0)
                if self.pool.rewards.weight > 0:
                    member.posterior.rescale(&member.rng)
        self.follow_scale()

    cdef void follow_scale(self) noexcept:
        cdef Moments *now = &self.pool.rewards
        if has_outgrown(now, &self.scaled_to) or has_outgrown(&self.scaled_to, now):
            self.rescale()

    cdef int begin(self) except -1 nogil:
        cdef Py_ssize_t arm
        for arm in range(self.n_arms):
            branch(&self.rng, 2 + arm, &(<LinearAgent> self.members[arm]).rng)
            (<LinearAgent> self.members[arm]).begin()
        return 0

    cdef accept(self, const Offer *offer):
        if offer.features == NULL or not offer.shared:
            raise ValueError("PerArm needs an environment with one context for all arms")
        if offer.n_options != self.n_arms or offer.dim != self.dim:
            raise ValueError(
                f"the agent has {self.n_arms} arms and dim {self.dim}, "
                f"but the environment has {offer.n_options} and {offer.dim}"
            )

    cdef bint takes(self, double reward) noexcept nogil:
        return self.model.takes(reward)

    cdef void pool_noise(self) noexcept nogil:
        cdef double freedom = DOUBT, squares = freedom * noise_guess(&self.pool.rewards)
        cdef Py_ssize_t arm
        for arm in range(self.n_arms):
            (<LinearAgent> self.members[arm]).posterior.tally(&squares, &freedom)
        self.pool.noise = squares / freedom

    cdef Py_ssize_t pick_arm(self, Py_ssize_t n) except -1 nogil:
        cdef Py_ssize_t choice = pick(&self.rule, &self.scores[0], n, &self.rng)
        if choice < 0:
            raise ValueError("the context and the weights are too large to multiply")
        return choice

    cdef Py_ssize_t choose(self, const Offer *offer) except -1 nogil:
        self.pool_noise()
        score_arms(self.members, offer, &self.rng, &self.scores[0])
        cdef Py_ssize_t i = self.pick_arm(offer.n_options)
        return i if offer.available == NULL else offer.available[i]

    cdef int learn(self, const Outcome *outcome) except -1 nogil:
        cdef Py_ssize_t arm
        self.model.check_reward(outcome.reward, -1)
        note_reward(&self.pool.rewards, outcome.reward, self.model.posterior.discount)
        (<LinearAgent> self.members[outcome.arm]).learn(outcome)
        for arm in range(self.n_arms if self.model.posterior.discount < 1 else 0):
            if arm != outcome.arm:
                (<LinearAgent> self.members[arm]).posterior.age(&self.rng)
        if has_outgrown(&self.pool.rewards, &self.scaled_to):
            self.rescale()
        return 0

    cdef void rescale(self) noexcept nogil:
        cdef Py_ssize_t arm
        self.scaled_to = self.pool.rewards
        for arm in range(self.n_arms):
            (<LinearAgent> self.members[arm]).posterior.rescale(&self.rng)

    cdef double shared_stall(self, Py_ssize_t n, const double *rewards) noexcept:
        """The cost of the refits that n rewards would bring on all arms, if that may be high."""
        cdef double cost = self.n_arms * self.model.posterior.refit_cost
        cdef Moments pooled = self.pool.rewards
        cdef Py_ssize_t i
        if cost <= SLOW:
            return 0
        for i in range(n):
            note_reward(&pooled, rewards[i], self.model.posterior.discount)
            if has_outgrown(&pooled, &self.scaled_to):
                return cost
        for i in range(self.n_arms if self.model.posterior.discount < 1 else 0):
            if (<LinearAgent> self.members[i]).posterior.nears_refit(NULL, 0, n):
                return cost
        return 0

    cdef take(self, const Py_ssize_t *arms, Rows rows, const double *rewards):
        posteriors = [(<LinearAgent> agent).posterior for agent in self.agents]
        stall = self.shared_stall(rows.n, rewards)
        take_batch(self, &self.pool, posteriors, arms, rows, rewards, stall)

    cdef Ballot ballot(self, context, available, k=1):
        cdef ArmBallot ballot = ArmBallot()
        cdef Rows rows
        ballot.open(self.names, available, k)
        cdef const Py_ssize_t[::1] arms = ballot.positions
        ballot.context = self.reader.read("context", context, 1, &rows)
        ballot.offer = Offer(ballot.n, &arms[0], rows.data, self.dim, True, False)
        ballot.members, ballot.laws = self.members, self.laws
        ballot.rule, ballot.draws = self.rule, self.model.draws
        ballot.cost = <double> ballot.n * self.model.posterior.cost
        self.pool_noise()
        return ballot

    cdef label(self, Py_ssize_t arm):
        return arm if self.names.labels is None else self.names.labels[arm]

    def select(self, context, available=None):
        """Choose one arm for this context, from `available` if that is given."""
        require_built(self)
        cdef Rows rows
        if available is not None:
            with self.lock:
                return self.label(self.ballot(context, available).select(&self.rng))
        _held = self.reader.read("context", context, 1, &rows)
        cdef Offer offer = self.form
        offer.features = rows.data
        return self.label(self.choose(&offer))

    def decide(self, context, available=None, draws=256):
        """Choose as `select` does. Return the arm and the probability that it had.

        That is exact, but for Ensemble++ with an index that is not Gaussian. There it comes from
        `draws` samples, and leaves inverse propensity weighting unbiased.
        """
        require_built(self)
        draws = checks.count("draws", draws)
        with self.lock:
            arm, probability = self.ballot(context, available).decide(draws, &self.rng)
            return self.label(arm), probability

    def select_top(self, context, k, available=None):
        """Choose k distinct arms at once, best first: for a rule that samples, by one draw."""
        require_built(self)
        with self.lock:
            return self.names.named(self.ballot(context, available, k).top(&self.rng))

    def select_many(self, contexts):
        """Choose an arm for each row, with no feedback between them. Return them as an array."""
        require_built(self)
        cdef Rows rows
        _held = self.reader.read("contexts", contexts, ANY, &rows)
        cdef Py_ssize_t[::1] out = np.empty(rows.n, np.intp)
        cdef Py_ssize_t arm, i, n, done = 0
        cdef double cost
        cdef Batch batch
        with self.lock:
            cost = <double> self.n_arms * self.model.posterior.cost
            batch = begin_reading(rows.n * cost)
            self.pool_noise()
            while done < rows.n:
                n = min(TILE, rows.n - done)
                for arm in range(self.n_arms):
                    (<LinearAgent> self.members[arm]).score_each(
                        rows.data + done * self.dim, n, &self.rng, &self.tile[arm, 0]
                    )
                for i in range(n):
                    for arm in range(self.n_arms):
                        self.scores[arm] = self.tile[arm, i]
                    out[done + i] = self.pick_arm(self.n_arms)
                done += n
                batch.spend(n * cost)
            return self.names.named(out.base)

    def probabilities(self, context, available=None, draws=20_000):
        """The chance that `select(context, available)` returns each arm now.

        Where `decide` is not exact, it is estimated from `draws` samples, with a standard error of
        at most 0.5 / sqrt(draws). The agent's random stream does not move.
        """
        require_built(self)
        draws = checks.count("draws", draws)
        cdef Rng rng
        branch(&self.rng, 1, &rng)
        with self.lock:
            return self.ballot(context, available).chances(draws, &rng)

    def update(self, arm, context, reward, probability=None):
        """Learn from one reward, for any arm and however late.

        `probability` is the one that `decide` gave. It is checked, and not needed.
        """
        require_built(self)
        cdef Outcome outcome = Outcome(0, to_number("reward", reward), 0, NULL)
        cdef Arms names = self.names
        cdef Rows rows
        self.model.check_reward(outcome.reward, -1)
        if probability is not None:
            check_probability(probability)
        outcome.arm = names.position(arm)
        _held = self.reader.read("context", context, 1, &rows)
        outcome.features = rows.data
        # The arms may have changed while the arguments were being read.
        if names is self.names and self.pool.batch == NULL and not (
            self.shared_stall(1, &outcome.reward)
            or stall_of(
                (<LinearAgent> self.members[outcome.arm]).posterior, rows.data, outcome.reward, 1
            )
        ):
            self.learn(&outcome)
            return
        with self.lock:
            outcome.arm = self.names.position(arm)
            self.take(&outcome.arm, rows, &outcome.reward)

    def update_many(self, arms, contexts, rewards, probabilities=None):
        """Learn from a batch: all of it, or none if any row is bad. Rows match by position."""
        require_built(self)
        cdef const double[::1] values = self.model.check_rewards(rewards)
        cdef const Py_ssize_t[::1] positions
        cdef Rows rows
        check_probabilities(probabilities, values.shape[0])
        with self.lock:
            positions = self.names.positions("arms", arms)
            if len(positions) != len(values):
                raise ValueError(f"there are {len(positions)} arms but {len(values)} rewards")
            _held = self.reader.read("contexts", contexts, len(values), &rows)
            if rows.n > 0:
                self.take(&positions[0], rows, &values[0])

    def predict(self, contexts):
        """The mean reward that each arm expects: one row per context, one column per arm."""
        require_built(self)
        held = self._ordered(contexts)
        return np.column_stack([agent.predict(held) for agent in self.agents])

    def _ordered(self, contexts):
        """The contexts as a clean array, with named columns in this agent's order."""
        require_built(self)
        cdef Rows rows
        return self.reader.read("contexts", contexts, ANY, &rows)

    def agent(self, arm):
        """A copy of one arm's agent."""
        require_built(self)
        cdef LinearAgent member
        with self.lock:
            member = copy.copy(self.agents[self.names.position(arm)])
        member.reader.learn_names(self.reader)
        return member

    @property
    def arms(self):
        """The arms' labels, in order."""
        require_built(self)
        return self.names.listed()

    @property
    def counts(self):
        """How many rewards each arm has had."""
        require_built(self)
        return np.array([agent.count for agent in self.agents], np.int64)

    @property
    def means(self):
        """Each arm's mean reward, over those that it has not forgotten; NaN if there are none."""
        require_built(self)
        rewards = [(<LinearAgent> agent).posterior.own.rewards for agent in self.agents]
        return np.array([seen["mean"] if seen["weight"] else np.nan for seen in rewards])

    @property
    def mean(self):
        """The posterior mean of the weights, one row per arm."""
        require_built(self)
        return np.array([agent.mean for agent in self.agents])
