"""The calls that every agent for a reservoir has."""

import numpy as np

from fastbandit_core.base.component cimport BLANK, Component, require_built
from fastbandit_core.agent cimport Agent, Offer, Outcome, to_number
from fastbandit_core.base.arms cimport Arms
from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.infinite.pool cimport MAX_OPEN
from fastbandit_core.rng cimport next_bits, uniform
from fastbandit_core.base.state cimport all_arrays, copy_arrays

from fastbandit_core.base import checks

cdef Py_ssize_t FIRST_ROOM = 128
cdef Py_ssize_t FEW_ARMS = 4096  # room for fewer is made at once, not when the first is pulled


cdef inline double tally(
    ReservoirAgent agent, double *total, double *peak, double reward
) noexcept nogil:
    """Take one reward into an arm's raw record, and return it as a success or a failure."""
    total[0] += reward
    peak[0] = max(peak[0], reward)
    if agent.tosses and reward * (1 - reward) > 0:  # one branch, which 0 and 1 take alike
        return uniform(&agent.rng) < reward
    return reward


cdef learn_by_arm(
    ReservoirAgent agent, const Py_ssize_t *arms, const double *rewards, Py_ssize_t n,
    Py_ssize_t n_arms,
):
    """A batch with more rows than arms, in which each arm is settled just once."""
    cdef double[:, ::1] news = np.zeros((n_arms, 2))  # rewards, and successes
    agent.make_room(agent.form.n_options or n_arms)
    cdef double *totals = &agent.pool.totals[0]
    cdef double *peaks = &agent.pool.peaks[0]
    cdef Py_ssize_t row, arm
    for row in range(n):
        arm = arms[row]
        news[arm, 0] += 1
        news[arm, 1] += tally(agent, &totals[arm], &peaks[arm], rewards[row])
    for arm in range(n_arms):
        if news[arm, 0]:
            agent.settle(arm, <int64_t> news[arm, 0], news[arm, 1])


cdef class ReservoirAgent(Agent):
    cdef build_pool(self, n_arms, budget):
        # Only a saved agent has a room, which is kept out of the settings so that they stay true.
        room = 1 << n_arms.bit_length() if 0 < n_arms < FEW_ARMS else FIRST_ROOM
        room = checks.count("room", self.settings.pop("room", room), 1, 2 * MAX_OPEN)
        if room & (room - 1):
            raise ValueError("the saved state is damaged: room is not a power of two")
        self.form.n_options, self.budget, self.can_stop = min(n_arms, 2**62), budget, budget > 0
        self.move_to(self.new_pool(room))
        self.keep_count("opened", &self.opened)
        self.keep_count("rounds", &self.rounds)
        self.keep_count("done", &self.done)
        self.keep_count("verdict", &self.verdict)
        self.keep_fields("salt", &self.salt, 1, np.uint64)

    cdef int validate_state(self) except -1:
        Agent.validate_state(self)
        self.require_range("opened", 0, min(self.pool.room - 1, self.form.n_options or MAX_OPEN + 1))
        self.require_range("verdict", 0, max(self.opened - 1, 0))
        self.require_range("done", 0, self.can_stop)
        pulls = np.asarray(self.pool.pulls)
        self.require("pulls", not pulls[self.opened:].any())
        return self.require("rounds", pulls.sum(dtype=float) == self.rounds)

    cdef move_to(self, Pool pool):
        self.pool = self.keep_part("pool", pool)

    cdef Pool new_pool(self, Py_ssize_t room):
        raise NotImplementedError

    cdef make_room(self, Py_ssize_t n_arms):
        """One place is kept spare, for a pseudo-arm."""
        cdef Pool old, larger
        if n_arms > MAX_OPEN:
            raise ValueError(f"this would take {n_arms:,} arms; the limit is {MAX_OPEN:,}")
        while self.pool.room <= n_arms:
            old, larger = self.pool, self.new_pool(1 << int(n_arms).bit_length())
            targets, sources = all_arrays(larger), all_arrays(old)
            if self.pool is old:
                copy_arrays(targets, sources)
                larger.mend(old)
                self.move_to(larger)

    cdef int begin(self) except -1 nogil:
        if self.rounds == 0:
            self.salt = next_bits(&self.rng)
        return 0

    cdef accept(self, const Offer *offer):
        self.make_room(self.form.n_options or min(offer.n_options + 1, <Py_ssize_t> MAX_OPEN))
        if offer.sphere or offer.n_options < self.form.n_options:
            raise ValueError(
                f"the agent needs {max(self.form.n_options, self.opened):,} arms, but the "
                f"environment has {offer.n_options:,}: use a ReservoirBandit"
            )
        if offer.n_options < self.opened:
            raise ValueError(
                f"the agent has already taken {self.opened:,} arms, but each run offers "
                f"{offer.n_options:,}: use a new agent"
            )

    cdef bint takes(self, double reward) noexcept nogil:
        return 0 <= reward <= 1

    cdef Py_ssize_t choose(self, const Offer *offer) except -1 nogil:
        if self.done:
            return self.verdict
        # A loop, since other threads may open more arms while room is made.
        while (self.form.n_options or self.opened + 1) >= self.pool.room:
            with gil:
                self.make_room(self.form.n_options or self.opened + 1)
        cdef Py_ssize_t arm = self.pick()
        if 0 < offer.n_options <= arm:
            with gil:
                raise ValueError(f"the agent wants more than the {offer.n_options:,} arms on offer")
        return arm

    cdef int learn(self, const Outcome *outcome) except -1 nogil:
        cdef Py_ssize_t arm = outcome.arm
        cdef double reward = outcome.reward
        if not self.takes(reward):
            with gil:
                checks.real("reward", reward, 0, 1)
        if (self.form.n_options or arm + 1) >= self.pool.room:
            with gil:
                self.make_room(self.form.n_options or arm + 1)
        self.settle(arm, 1, tally(self, &self.pool.totals[arm], &self.pool.peaks[arm], reward))
        return 0

    cdef void settle(self, Py_ssize_t arm, int64_t n, double wins) noexcept nogil:
        cdef int64_t pulls = self.pool.pulls[arm] + n
        self.pool.pulls[arm] = pulls
        self.pool.means[arm] = self.pool.totals[arm] / pulls  # so that equal records tie exactly
        self.rounds += n
        self.note(arm, n, wins)

    cdef int conclude(self) except -1 nogil:
        return self.finish() if 0 < self.budget <= self.rounds else 0

    cdef int finish(self) except -1 nogil:
        if not self.done:
            self.verdict = self.favourite()
            self.done = True
        return 0

    cdef Py_ssize_t answer(self) except -1 nogil:
        return self.verdict if self.done else self.favourite() if self.rounds > 0 else 0

    cdef Py_ssize_t pick(self) except -1 nogil:
        raise NotImplementedError

    cdef void note(self, Py_ssize_t arm, int64_t n, double wins) noexcept nogil:
        pass

    cdef Py_ssize_t favourite(self) except -1 nogil:
        return self.most_pulled(self.rounds)

    cdef Py_ssize_t most_pulled(self, int64_t enough) noexcept nogil:
        cdef const int64_t *pulls = &self.pool.pulls[0]
        cdef Lead lead = Lead(0, -1)
        cdef Py_ssize_t arm
        cdef int64_t most = 1
        for arm in range(self.opened):
            if pulls[arm] >= most:
                if min(pulls[arm], enough) > most:
                    most, lead.merit = min(pulls[arm], enough), -1
                compare(&lead, arm, self.pool.means[arm], self.salt)
        return lead.arm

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
        cdef const double[::1] values = checks.numbers("rewards", rewards, 1)
        cdef Py_ssize_t row, last = 0
        cdef Outcome outcome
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
        if last < listed.n:
            learn_by_arm(self, listed.at, &values[0], listed.n, last + 1)
        else:
            self.make_room(self.form.n_options or last + 1)
            for row in range(listed.n):
                outcome = Outcome(listed.at[row], values[row], 0, NULL)
                self.learn(&outcome)
        self.conclude()

    def recommend(self):
        """The arm to name as the best now."""
        require_built(self)
        if self.rounds == 0:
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
        return np.array(self.pool.pulls[:self.opened])

    @property
    def means(self):
        """The mean reward of each arm taken so far; NaN if it has had none."""
        counts = self.counts
        return np.where(counts > 0, self.pool.means[:len(counts)], np.nan)

    def reset(self, seed=None):
        """Forget all data, and start the random stream that `seed` gives a new object."""
        require_built(self)
        cdef ReservoirAgent fresh = type(self).__new__(type(self))
        Component.__init__(fresh, seed, **self.settings)
        copy_arrays(list(self.state_arrays.values()), list(fresh.state_arrays.values()))
        self.move_to(fresh.pool)

    cdef Component blank(self):
        return self.clone({"seed": BLANK, "room": self.pool.room})

    def __getstate__(self):
        saved = Component.__getstate__(self)
        saved["settings"]["room"] = len(saved["data"]["pool.pulls"])
        return saved
