"""The loops that play an agent on the rows of a log."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals

from fastbandit_core.base.component cimport require_built
from fastbandit_core.agent cimport Agent, Offer, Outcome
from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.linear.agent cimport LinearAgent
from fastbandit_core.linear.row_distribution cimport lanes_work_size
from fastbandit_core.numerics.joint_normal cimport LANES


cdef class Player:
    """Plays an agent, which is the caller's private copy, on the rows of a log.

    `contexts` has a matrix for each row: one context for all arms if `shared`, else the options.
    """

    cdef Agent agent
    cdef Offer offer
    cdef const double[:, :, ::1] contexts

    def __cinit__(self, Agent agent not None, Py_ssize_t n_arms, contexts, bint shared, seed):
        require_built(agent)
        self.agent, self.contexts = agent, contexts
        self.offer = Offer(n_arms, NULL, NULL, 0, shared, False)
        if contexts is not None:
            if contexts.size == 0 or contexts.shape[1] != (1 if shared else n_arms):
                raise ValueError(f"contexts of shape {contexts.shape} offer nothing to choose by")
            self.offer.features, self.offer.dim = &self.contexts[0, 0, 0], contexts.shape[2]
        agent.accept(&self.offer)
        agent.reseed(seed)

    cdef int go_to(self, Py_ssize_t row) except -1:
        PyErr_CheckSignals()
        if self.contexts is not None:
            if not 0 <= row < self.contexts.shape[0]:
                raise IndexError(f"there is no row {row}")
            self.offer.features = &self.contexts[row, 0, 0]
        return 0

    def choices(self, Py_ssize_t first, Py_ssize_t n, Py_ssize_t draws):
        """Return draws x n independent choices, for n rows. Nothing is learned."""
        cdef Py_ssize_t[:, ::1] out = np.empty((draws, n), np.intp)
        cdef Py_ssize_t row, draw, n_options = self.offer.n_options
        cdef Py_ssize_t choices[LANES]
        cdef LinearAgent linear = self.agent if isinstance(self.agent, LinearAgent) else None
        cdef bint together = linear is not None and linear.scorer.random_scores and draws >= LANES
        cdef double[::1] work = aligned(lanes_work_size(self.offer.dim, n_options) * together)
        for row in range(n):
            self.go_to(first + row)
            for draw in range(draws):
                if not together:
                    choices[draw % LANES] = self.agent.choose(&self.offer)
                elif draw % LANES == 0:
                    linear.choose_lanes(self.offer.features, n_options, &work[0], choices)
                out[draw, row] = choices[draw % LANES]
        return out.base

    def replay(self, rows, const Py_ssize_t[::1] arms not None, const double[::1] rewards not None):
        """Learn from those of the rows where the choice is the logged arm, and return them."""
        cdef const Py_ssize_t[::1] kept = rows
        cdef Py_ssize_t[::1] used = np.empty(len(rows), np.intp)
        cdef Py_ssize_t i, row, count = 0, end = min(arms.shape[0], rewards.shape[0])
        cdef Outcome outcome = Outcome(-1, 0, 0, NULL)
        for i in range(kept.shape[0]):
            row = kept[i]
            if not 0 <= row < end:
                raise IndexError(f"there is no row {row}")
            # With no context, a choice stands until a row shows its reward: it is made only once.
            if outcome.arm < 0 or self.contexts is not None:
                self.go_to(row)
                outcome.arm = self.agent.choose(&self.offer)
                outcome.probability = self.agent.probability
            if outcome.arm == arms[row]:
                outcome.reward, used[count] = rewards[row], row
                outcome.features = self.offer.features
                if self.contexts is not None and not self.offer.shared:
                    outcome.features += outcome.arm * self.offer.dim
                self.agent.learn(&outcome)
                self.agent.conclude()
                outcome.arm, count = -1, count + 1
        return used.base[:count]
