"""The calls that every agent for a reservoir has."""

import numpy as np

from fastbandit_core.agent cimport Agent, Offer, Outcome, to_number
from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.base.arms cimport Arms
from fastbandit_core.base.component cimport Component, require_built
from fastbandit_core.base.interrupts cimport InterruptGuard
from fastbandit_core.base.saved_data cimport SavedData
from fastbandit_core.base.state cimport DERIVED
from fastbandit_core.base.whole_batches cimport ROW_COST, change_whole
from fastbandit_core.infinite.storage cimport MAX_OPEN
from fastbandit_core.rng cimport next_bits, uniform

from fastbandit_core.base import checks

cdef Py_ssize_t FEW_ARMS = 4096  # Space for fewer is allocated when the agent is built.
cdef double MAX_PULLS = 1e15


cdef inline double add_reward(
    ReservoirAgent agent, double *total, double *max_reward, double reward
) noexcept nogil:
    """Add a reward to an arm's total and maximum, and return the successes that it counts as."""
    total[0] += reward
    max_reward[0] = max(max_reward[0], reward)
    if agent.binarizes and reward * (1 - reward) > 0:  # Rewards of 0 and 1 take the same branch.
        return uniform(&agent.rng) < reward
    return reward


cdef inline void count_rewards(
    ReservoirAgent agent, Py_ssize_t arm, int64_t n, double successes
) noexcept nogil:
    """Count n rewards that `add_reward` has seen."""
    cdef int64_t pulls = agent.storage.pulls[arm] + n
    agent.storage.pulls[arm] = pulls
    agent.storage.means[arm] = agent.storage.totals[arm] / pulls  # Equal totals then tie exactly.
    agent.n_rewards += n
    agent.on_rewards(arm, n, successes)


cdef learn_by_arm(
    ReservoirAgent agent, const Py_ssize_t *arms, const double *rewards, Py_ssize_t n,
    Py_ssize_t n_arms, InterruptGuard guard,
):
    """Learn from a batch with more rows than arms, updating each arm's posterior only once."""
    cdef double[:, ::1] counts = np.zeros((n_arms, 2))  # The columns are rewards and successes.
    cdef double[::1] totals = agent.storage.totals, max_rewards = agent.storage.max_rewards
    cdef Py_ssize_t row, arm
    for row in range(n):
        arm = arms[row]
        counts[arm, 0] += 1
        counts[arm, 1] += add_reward(agent, &totals[arm], &max_rewards[arm], rewards[row])
        if row % 1024 == 0:
            guard.poll(1024 * ROW_COST)
    for arm in range(n_arms):
        if counts[arm, 0]:
            count_rewards(agent, arm, <int64_t> counts[arm, 0], counts[arm, 1])


cdef learn_rows(
    ReservoirAgent agent, ArmIndices arms, const double[::1] rewards, Py_ssize_t n_arms,
    InterruptGuard guard,
):
    cdef Py_ssize_t row
    cdef Outcome outcome
    if n_arms <= arms.n:
        learn_by_arm(agent, arms.at, &rewards[0], arms.n, n_arms, guard)
    else:
        for row in range(arms.n):
            outcome = Outcome(arms.at[row], rewards[row], 0, NULL)
            agent.learn(&outcome)
            guard.poll(ROW_COST)
    agent.conclude()


cdef learn_batch(ReservoirAgent agent, ArmIndices arms, rewards, Py_ssize_t n_arms):
    with agent.lock:
        agent.reserve(n_arms)
        change_whole(
            agent, arms.n, &agent.n_rewards,
            lambda learner, guard: learn_rows(learner, arms, rewards, n_arms, guard),
        )


cdef Py_ssize_t least_capacity(ReservoirAgent agent) except -1:
    planned = agent.form.n_options if 0 < agent.form.n_options < FEW_ARMS else 127
    return 1 << int(max(planned, agent.n_opened)).bit_length()


cdef class ReservoirAgent(Agent):
    cdef build_arms(self, n_arms, budget):
        self.form.n_options, self.budget, self.can_stop = min(n_arms, 2**62), budget, budget > 0
        self.storage = self.keep_part("storage", self.new_storage(least_capacity(self)))
        self.keep_count("n_opened", &self.n_opened, DERIVED)
        self.keep_count("n_rewards", &self.n_rewards, DERIVED)
        self.keep_count("done", &self.done)
        self.keep_count("verdict", &self.verdict)
        self.keep_fields("salt", &self.salt, (), np.uint64)

    cdef reserve(self, Py_ssize_t n_arms):
        """The storage always has one entry to spare, for a pseudo-arm."""
        n_arms = self.form.n_options or n_arms
        if n_arms > MAX_OPEN:
            raise ValueError(f"this would take {n_arms:,} arms; the limit is {MAX_OPEN:,}")
        if self.storage.capacity <= n_arms:
            with self.lock:
                self.resize(max(self.storage.capacity, 1 << int(n_arms).bit_length()))

    cdef resize(self, Py_ssize_t capacity):
        if capacity != self.storage.capacity:
            storage = self.new_storage(capacity)
            storage.copy_from(self.storage)
            self.storage = self.keep_part("storage", storage)

    cdef Component clone(self, dict settings):
        cdef ReservoirAgent clone = Component.clone(self, settings)
        clone.resize(self.storage.capacity)
        return clone

    cdef export_data(self, SavedData saved):
        # Only a private copy is exported. This gives its caches the sizes that loading allocates.
        self.resize(least_capacity(self))
        Agent.export_data(self, saved)
        for name in ("pulls", "totals", "max_rewards"):
            saved.put(name, self.storage.array(name)[:self.n_opened])

    cdef import_data(self, SavedData saved):
        Agent.import_data(self, saved)
        pulls = saved.get("pulls", (-1,), np.int64)
        totals, max_rewards = [saved.get(name, pulls.shape) for name in ("totals", "max_rewards")]
        n = self.n_opened = len(pulls)
        self.require("pulls", n <= min(self.form.n_options or MAX_OPEN + 1, MAX_OPEN + 1))
        self.require("pulls", (pulls >= 0).all() and pulls.sum(dtype=float) <= MAX_PULLS)
        self.require("totals", ((totals >= 0) & (totals <= pulls)).all())
        self.require("max_rewards", ((max_rewards >= 0) & (max_rewards <= 1)).all())
        self.resize(least_capacity(self))
        self.n_rewards = pulls.sum()
        self.storage.array("pulls")[:n], self.storage.array("totals")[:n] = pulls, totals
        self.storage.array("means")[:n] = totals / np.maximum(pulls, 1)
        self.storage.array("max_rewards")[:n] = max_rewards

    cdef int validate_state(self) except -1:
        self.require_range("verdict", 0, max(self.n_opened - 1, 0))
        return self.require_range("done", 0, self.can_stop)

    cdef int draw_salt(self) except -1 nogil:
        if self.n_rewards == 0:
            self.salt = next_bits(&self.rng)
        return 0

    cdef accept(self, const Offer *offer):
        self.reserve(min(offer.n_options + 1, <Py_ssize_t> MAX_OPEN))
        if offer.sphere or offer.n_options < self.form.n_options:
            raise ValueError(
                f"the agent needs {max(self.form.n_options, self.n_opened):,} arms, but the "
                f"environment has {offer.n_options:,}: use a ReservoirBandit"
            )
        if offer.n_options < self.n_opened:
            raise ValueError(
                f"the agent has already taken {self.n_opened:,} arms, but each run offers "
                f"{offer.n_options:,}: use a new agent"
            )

    cdef bint takes(self, double reward) noexcept nogil:
        return 0 <= reward <= 1

    cdef Py_ssize_t choose(self, const Offer *offer) except -1 nogil:
        if self.done:
            return self.verdict
        # Other threads may open more arms while the storage grows, so this is a loop.
        while (self.form.n_options or self.n_opened + 1) >= self.storage.capacity:
            with gil:
                self.reserve(self.n_opened + 1)
        cdef Py_ssize_t arm = self.next_arm()
        if 0 < offer.n_options <= arm:
            with gil:
                raise ValueError(f"the agent wants more than the {offer.n_options:,} arms on offer")
        return arm

    cdef int learn(self, const Outcome *outcome) except -1 nogil:
        cdef Py_ssize_t arm = outcome.arm
        if not self.takes(outcome.reward):
            with gil:
                checks.real("reward", outcome.reward, 0, 1)
        if (self.form.n_options or arm + 1) >= self.storage.capacity:
            with gil:
                self.reserve(arm + 1)
        cdef double successes = add_reward(
            self, &self.storage.totals[arm], &self.storage.max_rewards[arm], outcome.reward
        )
        count_rewards(self, arm, 1, successes)
        return 0

    cdef int conclude(self) except -1 nogil:
        return self.finish() if 0 < self.budget <= self.n_rewards else 0

    cdef int finish(self) except -1 nogil:
        if not self.done:
            self.verdict = self.best_arm()
            self.done = True
        return 0

    cdef Py_ssize_t answer(self) except -1 nogil:
        return self.verdict if self.done else self.best_arm() if self.n_rewards > 0 else 0

    cdef ArmStorage new_storage(self, Py_ssize_t capacity):
        raise NotImplementedError

    cdef Py_ssize_t next_arm(self) except -1 nogil:
        raise NotImplementedError

    cdef void on_rewards(self, Py_ssize_t arm, int64_t n, double successes) noexcept nogil:
        pass

    cdef Py_ssize_t best_arm(self) except -1 nogil:
        raise NotImplementedError

    def select(self):
        """The number of the arm to pull. One that has not come up before means a new arm."""
        require_built(self)
        return self.choose(&self.form)

    def update(self, arm, reward):
        """Learn from one reward, for any arm and however late."""
        require_built(self)
        cdef Py_ssize_t last = (self.form.n_options or MAX_OPEN) - 1
        if type(arm) is not int or not 0 <= arm <= last:
            arm = checks.count("arm", arm, 0, last)
        cdef Outcome outcome = Outcome(arm, to_number("reward", reward), 0, NULL)
        self.learn(&outcome)
        self.conclude()

    def update_many(self, arms, rewards):
        """Learn from a batch: all of it, or none if any row is bad. Rows match by position."""
        require_built(self)
        cdef Arms names = Arms(min(self.form.n_options or MAX_OPEN, MAX_OPEN))
        cdef ArmIndices listed = names.read("arms", arms)
        rewards = names.align("rewards", rewards, arms, listed)
        cdef const double[::1] values = checks.numbers("rewards", rewards, 1)
        cdef Py_ssize_t row, last = 0
        if values.shape[0] != listed.n:
            raise ValueError(f"there are {listed.n} arms but {values.shape[0]} rewards")
        if listed.n == 0:
            return
        cdef bint valid = True
        for row in range(listed.n):
            last = max(last, listed.at[row])
            valid &= 0 <= values[row] <= 1
        if not valid:
            checks.reals("rewards", np.asarray(values), 1, 0, 1)
        learn_batch(self, listed, values, last + 1)

    def recommend(self):
        """The arm to name as the best now."""
        require_built(self)
        if self.n_rewards == 0:
            raise RuntimeError("no arm has had a reward yet")
        return self.answer()

    @property
    def done(self):
        """Whether the budget is spent. From then on `select` returns the recommended arm."""
        require_built(self)
        return self.done != 0

    @property
    def counts(self):
        """How many rewards each arm taken so far has had."""
        require_built(self)
        return np.array(self.storage.pulls[:self.n_opened])

    @property
    def means(self):
        """The mean reward of each arm taken so far; NaN if it has had none."""
        counts = self.counts
        return np.where(counts > 0, self.storage.means[:len(counts)], np.nan)
