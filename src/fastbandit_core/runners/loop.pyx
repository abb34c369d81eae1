"""The one run loop, behind simulate, identify and compare."""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.time cimport monotonic
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from fastbandit_core.base.component cimport require_built
from fastbandit_core.agent cimport Agent, Offer, Outcome
from fastbandit_core.base.arrays cimport address, aligned
from fastbandit_core.environment cimport Environment
from fastbandit_core.base.state cimport Snapshot

cdef double REPORT_SECONDS = 0.05
cdef int64_t MAX_STRIDE = 256  # The clock, which costs about a round, is read at least this often.


@cython.final
cdef class FeedbackQueue:
    """A ring buffer of delayed outcomes. After each batch, the agent gets those that are due."""

    cdef int64_t batch, delay, size, waiting, oldest, until_delivery
    cdef Py_ssize_t dim
    cdef Outcome *slots
    cdef object memory
    cdef double[:, ::1] rows  # Features are copied here, as the environment overwrites its own.

    def __cinit__(self, int64_t batch, int64_t delay, int64_t horizon, Py_ssize_t dim):
        self.batch, self.delay, self.dim = batch, delay, dim
        self.size = min(batch + delay, horizon)
        self.rows = aligned((self.size, max(dim, 1)))
        self.memory = aligned(self.size * sizeof(Outcome) // 8)
        self.slots = <Outcome *> address(self.memory)

    cdef void clear(self) noexcept nogil:
        self.waiting, self.oldest, self.until_delivery = 0, 0, self.batch

    cdef int push(self, const Outcome *outcome, Agent agent) except -1 nogil:
        cdef int64_t slot = self.oldest + self.waiting
        slot -= self.size if slot >= self.size else 0
        self.slots[slot] = outcome[0]
        if outcome.features != NULL:
            memcpy(&self.rows[slot, 0], outcome.features, self.dim * sizeof(double))
            self.slots[slot].features = &self.rows[slot, 0]
        self.waiting += 1
        self.until_delivery -= 1
        if self.until_delivery == 0:
            self.until_delivery = self.batch
            self.deliver(agent, self.delay)
        return 0

    cdef int deliver(self, Agent agent, int64_t held_back) except -1 nogil:
        if self.waiting <= held_back:
            return 0
        while self.waiting > held_back:
            agent.learn(&self.slots[self.oldest])
            self.waiting -= 1
            self.oldest = self.oldest + 1 if self.oldest + 1 < self.size else 0
        return agent.conclude()


@cython.final
cdef class Loop:
    cdef Agent agent
    cdef Environment env
    cdef FeedbackQueue queue  # This is None if each reward arrives at once.
    cdef bint identify, trace
    cdef const int64_t[::1] times
    cdef int64_t[:, ::1] counts, arms
    cdef double[:, ::1] curve, rewards
    cdef double[::1] reward, simple_regret
    cdef int64_t[::1] samples, recommended
    cdef unsigned char[::1] stopped, correct
    cdef object report
    cdef double polled_at, reported_at
    cdef int64_t stride, until_poll

    cdef int play(self, Py_ssize_t run) except -1 nogil:
        cdef const Offer *offer = &self.env.offer
        cdef int64_t *counts = &self.counts[run, 0]
        cdef int64_t rounds = 0, horizon = self.times[self.times.shape[0] - 1]
        cdef Py_ssize_t arm, point = 0
        cdef double regret = 0, reward = 0
        cdef Outcome outcome
        outcome.features = NULL
        while rounds < horizon and not (self.identify and self.agent.done):
            arm = self.agent.choose(offer)
            outcome.arm, outcome.probability = arm, self.agent.probability
            outcome.reward = self.env.reward(arm)
            if offer.features != NULL:
                outcome.features = offer.features + (0 if offer.shared else arm * offer.dim)
            if self.queue is None:
                self.agent.learn(&outcome)
                self.agent.conclude()
            else:
                self.queue.push(&outcome, self.agent)

            counts[arm] += 1
            reward += outcome.reward
            regret += self.gap(arm)
            if self.trace:
                self.arms[run, rounds], self.rewards[run, rounds] = arm, outcome.reward
            rounds += 1
            if rounds == self.times[point]:
                self.curve[run, point] = regret
                point += 1

            if self.env.changes:
                self.env.advance()
            self.until_poll -= 1
            if self.until_poll == 0:
                self.poll(run + <double> rounds / horizon)
        self.reward[run], self.samples[run] = reward, rounds
        return 0

    cdef inline double gap(self, Py_ssize_t arm) noexcept nogil:
        cdef double mean = self.env.truth[arm]
        return self.env.highest - mean if self.agent.sign > 0 else mean - self.env.lowest

    cdef int record_answer(self, Py_ssize_t run) except -1 nogil:
        if self.queue is not None:
            self.queue.deliver(self.agent, 0)
        cdef Py_ssize_t arm = self.agent.answer()
        self.stopped[run], self.recommended[run] = self.agent.done != 0, arm
        self.simple_regret[run] = self.gap(arm)
        # A gap of epsilon itself is good enough, however the subtraction rounds.
        self.correct[run] = self.simple_regret[run] <= self.agent.tolerance * (1 + 1e-9)
        return 0

    cdef int poll(self, double runs_done) except -1 nogil:
        """Now and then, take the GIL to answer Ctrl-C and report progress."""
        cdef double now = monotonic()
        self.stride = min(2 * self.stride, MAX_STRIDE) if now - self.polled_at < 1e-3 else 1
        self.polled_at, self.until_poll = now, self.stride
        if now - self.reported_at > REPORT_SECONDS:
            self.reported_at = now
            with gil:
                PyErr_CheckSignals()
                self.report(runs_done)
        return 0


def run(Agent agent not None, Environment env not None, plan, runs, report):
    """Play the given range of runs of a `Plan`, and return the results by name.

    The agent and the environment must be the caller's private copies: the GIL is released.
    `report` is called now and then with the number of runs done, and may raise to end them.
    """
    require_built(agent)
    require_built(env)
    cdef Py_ssize_t i, n = len(runs), horizon = plan.times[len(plan.times) - 1]
    env.reserve(agent.form.n_options or horizon)
    agent.accept(&env.offer)
    if hasattr(agent, "_simulate"):
        agent._simulate()
    cdef uint64_t first = runs.start
    cdef const uint64_t[::1] key = np.array(plan.key)  # A cluster may deliver it unaligned.
    # Each run reseeds these random streams, so restoring them would be wasted work.
    cdef Snapshot agent_as_given = Snapshot(agent, leave_out=("rng", "rng_stock"))
    cdef Snapshot env_as_given = Snapshot(env, ("rng", "rng_stock", "noise", "noise_stock"))

    cdef Loop loop = Loop()
    loop.agent, loop.env, loop.report = agent, env, report
    loop.times, loop.identify, loop.trace = np.array(plan.times), plan.identify, plan.trace
    if plan.batch > 1 or plan.delay > 0:
        loop.queue = FeedbackQueue(plan.batch, plan.delay, horizon, env.offer.dim)
    loop.polled_at = loop.reported_at = monotonic()
    loop.stride = loop.until_poll = 1

    out = {}
    loop.counts = out["counts"] = aligned((n, env.offer.n_options), np.int64)
    loop.curve = out["curve"] = np.empty((n, len(plan.times)))
    loop.reward = out["reward"] = np.empty(n)
    loop.samples = out["samples"] = np.empty(n, np.int64)
    if plan.trace:
        loop.arms = out["arms"] = np.empty((n, horizon), np.int64)
        loop.rewards = out["rewards"] = np.empty((n, horizon))
    if plan.identify:
        loop.stopped = out["stopped"] = np.empty(n, bool)
        loop.correct = out["correct"] = np.empty(n, bool)
        loop.recommended = out["recommended"] = np.empty(n, np.int64)
        loop.simple_regret = out["simple_regret"] = np.empty(n)

    with nogil:
        for i in range(n):
            env_as_given.restore()
            env.start(&key[0], first + i)
            agent_as_given.restore()
            agent.start(&key[0], first + i)
            if loop.queue is not None:
                loop.queue.clear()
            loop.play(i)
            if loop.identify:
                loop.record_answer(i)
                loop.poll(i + 1)  # An agent that is already done plays no round.
    return out
