"""One linear agent for each arm, over a context that they share."""

import copy

import numpy as np

from cpython.object cimport PyObject
from cpython.sequence cimport PySequence_Fast_ITEMS

from fastbandit_core.actor cimport require_built
from fastbandit_core.agent cimport Agent, Offer, Outcome, to_number
from fastbandit_core.finite.arms cimport Arms
from fastbandit_core.linear.agent cimport LinearAgent, branch
from fastbandit_core.linear.batch cimport Batch, begin_batch
from fastbandit_core.linear.features cimport ANY, Reader, Rows
from fastbandit_core.linear.scales cimport (
    DOUBT, Moments, Pool, has_outgrown, noise_guess, note_reward
)
from fastbandit_core.rng cimport Rng
from fastbandit_core.state cimport aligned

from fastbandit_core import checks

cdef Py_ssize_t TILE = 64  # contexts scored together, while an arm's factor is in the cache


cdef class PerArm(Agent):
    cdef Arms names
    cdef tuple agents
    cdef PyObject **members   # the same, for use without the GIL
    cdef LinearAgent first    # lends its rule for picking, and its checks
    cdef Reader reader
    cdef Py_ssize_t n_arms, dim
    cdef Pool pool            # lent to every arm
    cdef Moments scaled_to    # the rewards when all arms last took their scale from them
    cdef double[::1] scores
    cdef double[:, ::1] tile  # arms x contexts

    cdef build(self):
        agent = self.settings["agent"]
        if not isinstance(agent, LinearAgent):
            raise TypeError(f"agent must be one such as LinearTS(dim), got {checks.show(agent)}")
        if agent._overridden:
            raise TypeError(f"PerArm would not call {type(agent).__name__}'s own select and update")
        cdef LinearAgent model = copy.copy(agent)
        self.names = Arms(self.settings["arms"])
        self.n_arms, self.dim = self.names.n, model.dim
        self.pool.rewards = self.scaled_to = model.posterior.own.rewards
        self.settings.update(agent=model, arms=self.names.labels or self.n_arms)
        size = sum([array.size + 100 for array in model.state.values()])
        checks.cells("the arms' agents", self.n_arms * size)
        self.agents = tuple([self.adopt(str(i), copy.copy(model)) for i in range(self.n_arms)])
        self.members, self.first = PySequence_Fast_ITEMS(self.agents), self.agents[0]
        self.reader = self.first.reader
        self.form = Offer(self.n_arms, NULL, NULL, self.dim, True, False)
        self.keep_fields("rewards", &self.pool.rewards, 3, float)
        self.keep_fields("scaled_to", &self.scaled_to, 3, float)
        for model in self.agents:
            model.posterior.pool = &self.pool
        self.scores, self.tile = aligned(self.n_arms), aligned((self.n_arms, TILE))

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
        return self.first.takes(reward)

    cdef void pool_noise(self) noexcept nogil:
        """Call this before scoring."""
        cdef double freedom = DOUBT, squares = freedom * noise_guess(&self.pool.rewards)
        cdef Py_ssize_t arm
        for arm in range(self.n_arms):
            (<LinearAgent> self.members[arm]).posterior.tally(&squares, &freedom)
        self.pool.noise = squares / freedom

    cdef void score(
        self, Py_ssize_t arm, const double *contexts, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        (<LinearAgent> self.members[arm]).score_each(contexts, n, rng, out)

    cdef Py_ssize_t pick(self, Py_ssize_t n) except -1 nogil:
        cdef Py_ssize_t choice = self.first.pick(&self.scores[0], n, &self.rng)
        if choice < 0:
            raise ValueError("the context and the weights are too large to multiply")
        return choice

    cdef Py_ssize_t choose(self, const Offer *offer) except -1 nogil:
        cdef Py_ssize_t i, arm
        self.pool_noise()
        for i in range(offer.n_options):
            arm = i if offer.available == NULL else offer.available[i]
            self.score(arm, offer.features, 1, &self.rng, &self.scores[i])
        i = self.pick(offer.n_options)
        return i if offer.available == NULL else offer.available[i]

    cdef int learn(self, const Outcome *outcome) except -1 nogil:
        cdef Py_ssize_t arm
        self.first.check_reward(outcome.reward, -1)
        note_reward(&self.pool.rewards, outcome.reward, self.first.posterior.discount)
        (<LinearAgent> self.members[outcome.arm]).learn(outcome)
        for arm in range(self.n_arms if self.first.posterior.discount < 1 else 0):
            if arm != outcome.arm:
                (<LinearAgent> self.members[arm]).posterior.age(&self.rng)
        if has_outgrown(&self.pool.rewards, &self.scaled_to):
            self.scaled_to = self.pool.rewards
            for arm in range(self.n_arms):
                (<LinearAgent> self.members[arm]).posterior.rescale(&self.rng)
        return 0

    cdef offered(self, available):
        if available is None:
            return np.arange(self.n_arms, dtype=np.intp)
        positions = np.unique(self.names.positions("available", available))
        if positions.size == 0:
            raise ValueError("available must hold at least one arm")
        return positions

    def select(self, context, available=None):
        """Choose one arm for this context, from `available` if that is given."""
        require_built(self)
        cdef Offer offer = self.form
        cdef const Py_ssize_t[::1] arms
        cdef Rows rows
        if available is not None:
            arms = self.offered(available)
            offer.n_options, offer.available = arms.shape[0], &arms[0]
        _held = self.reader.read("context", context, 1, &rows)
        offer.features = rows.data
        cdef Py_ssize_t arm = self.choose(&offer)
        return arm if self.names.labels is None else self.names.labels[arm]

    def select_many(self, contexts):
        """Choose an arm for each row, with no feedback between them. Return them as an array."""
        require_built(self)
        cdef Rows rows
        _held = self.reader.read("contexts", contexts, ANY, &rows)
        cdef Py_ssize_t[::1] out = np.empty(rows.n, np.intp)
        cdef Py_ssize_t arm, i, n, done = 0
        cdef double cost = self.n_arms * self.first.posterior.cost
        cdef Batch batch = begin_batch(None, rows.n * cost)
        self.pool_noise()
        while done < rows.n:
            n = min(TILE, rows.n - done)
            for arm in range(self.n_arms):
                self.score(arm, rows.data + done * self.dim, n, &self.rng, &self.tile[arm, 0])
            for i in range(n):
                for arm in range(self.n_arms):
                    self.scores[arm] = self.tile[arm, i]
                out[done + i] = self.pick(self.n_arms)
            done += n
            batch.spend(n * cost)
        return self.names.named(out.base)

    def probabilities(self, context, available=None, draws=20_000):
        """The chance that `select(context, available)` returns each arm now.

        For a rule that samples, it is estimated from `draws` samples, with a standard error of at
        most 0.5 / sqrt(draws). The agent's random stream does not move.
        """
        require_built(self)
        cdef const Py_ssize_t[::1] arms = self.offered(available)
        cdef Py_ssize_t _, i, n = arms.shape[0], n_draws = checks.count("draws", draws)
        cdef Rows rows
        held = self.reader.read("context", context, 1, &rows)
        cdef double[::1] chances = np.zeros(n)
        cdef Rng rng
        branch(&self.rng, 1, &rng)
        cdef double cost = n * self.first.posterior.cost
        n_draws = n_draws if self.first.draws else 1
        cdef Batch batch = begin_batch(None, n_draws * cost)
        self.pool_noise()
        for _ in range(n_draws):
            for i in range(n):
                self.score(arms[i], rows.data, 1, &rng, &self.scores[i])
            if self.first.add_chances(&self.scores[0], n, &chances[0]) < 0:
                self.reader.refuse("context", held)
            batch.spend(cost)
        return np.bincount(arms, chances, self.n_arms) / n_draws

    def update(self, arm, context, reward):
        """Learn from one reward, for any arm and however late."""
        require_built(self)
        cdef Outcome outcome
        cdef Rows rows
        outcome.arm, outcome.reward = self.names.position(arm), to_number("reward", reward)
        self.first.check_reward(outcome.reward, -1)
        _held = self.reader.read("context", context, 1, &rows)
        outcome.features, outcome.probability = rows.data, 0
        self.learn(&outcome)

    def update_many(self, arms, contexts, rewards):
        """Learn from a batch: all of it, or none if any row is bad. Rows match by position."""
        require_built(self)
        cdef const Py_ssize_t[::1] positions = self.names.positions("arms", arms)
        cdef const double[::1] values = self.first.check_rewards(rewards)
        cdef Py_ssize_t i, n = positions.shape[0], cost = self.first.posterior.cost
        if values.shape[0] != n:
            raise ValueError(f"there are {n} arms but {values.shape[0]} rewards")
        cdef Rows rows
        _held = self.reader.read("contexts", contexts, n, &rows)
        cdef LinearAgent agent
        cdef Py_ssize_t[::1] sizes = np.zeros(self.n_arms, np.intp)
        for i in range(n):
            sizes[positions[i]] += 1
        prepared = [agent.posterior.prepare(sizes[i]) for i, agent in enumerate(self.agents)]
        cdef Batch batch = begin_batch(self, <double> n * cost)
        for i, agent in enumerate(self.agents):
            agent.posterior.defer(prepared[i])
        cdef Outcome outcome = Outcome(0, 0, 0, NULL)
        try:
            try:
                for i in range(n):
                    outcome.arm, outcome.reward = positions[i], values[i]
                    outcome.features = rows.data + i * self.dim
                    self.learn(&outcome)
                    batch.spend(cost)
            finally:
                for agent in self.agents:
                    agent.posterior.settle(&agent.rng)
        except BaseException:
            batch.undo()
            raise

    def predict(self, contexts):
        """The mean reward that each arm expects: one row per context, one column per arm."""
        require_built(self)
        cdef Rows rows
        held = self.reader.read("contexts", contexts, ANY, &rows)
        return np.column_stack([agent.predict(held) for agent in self.agents])

    def _ordered(self, contexts):
        """The contexts as a clean array, with named columns in this agent's order."""
        require_built(self)
        cdef Rows rows
        return self.reader.read("contexts", contexts, ANY, &rows)

    def agent(self, arm):
        """A copy of one arm's agent."""
        require_built(self)
        return copy.copy(self.agents[self.names.position(arm)])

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
    def mean(self):
        """The posterior mean of the weights, one row per arm."""
        require_built(self)
        return np.array([agent.mean for agent in self.agents])
