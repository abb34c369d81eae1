"""The loops over the rows of a log."""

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
        """Learn from those of the rows where the choice is the logged arm. Return their rewards."""
        cdef const Py_ssize_t[::1] kept = rows
        cdef double[::1] earned = np.empty(len(rows))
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
                outcome.reward = earned[count] = rewards[row]
                outcome.features = self.offer.features
                if self.contexts is not None and not self.offer.shared:
                    outcome.features += outcome.arm * self.offer.dim
                self.agent.learn(&outcome)
                self.agent.conclude()
                outcome.arm, count = -1, count + 1
        return earned.base[:count]


def fold_totals(
    const Py_ssize_t[::1] arms not None, const double[::1] rewards not None,
    Py_ssize_t n_arms, Py_ssize_t n_folds,
):
    """Return the rewards' total and count for each fold and arm. Rows join the folds in turn."""
    cdef double[:, :, ::1] out = np.zeros((max(n_folds, 1), n_arms, 2))
    cdef Py_ssize_t row, fold = 0
    for row in range(min(arms.shape[0], rewards.shape[0])):
        if not 0 <= arms[row] < n_arms:
            raise IndexError(f"there is no arm {arms[row]}")
        out[fold, arms[row], 0] += rewards[row]
        out[fold, arms[row], 1] += 1
        fold = fold + 1 if fold + 1 < n_folds else 0
    return out.base


def moments(
    const double[:, :, ::1] predictions not None, const Py_ssize_t[::1] positions not None,
    const double[::1] probabilities not None, const double[::1] rewards not None, double centre,
):
    """Return the sums of a, b, c, a^2, a b, b^2 and c^2, which give each estimate and its error.

    For a weight w, a = w - 1, b = w (reward - centre), and c is the doubly robust term less centre.
    Rows join the folds in turn. `predictions[fold, position]` has the agent's probability of the
    logged arm, and the model's reward for that arm and for the agent's choices.
    """
    cdef Py_ssize_t row, fold = 0, n = rewards.shape[0]
    cdef const double *prediction
    cdef double a, b, c, weight
    cdef double sa = 0, sb = 0, sc = 0, aa = 0, ab = 0, bb = 0, cc = 0
    if not (n == len(positions) == len(probabilities) and predictions.shape[0] > 0) or (
        predictions.shape[2] != 3
    ):
        raise ValueError("the columns must be equally long, and a prediction three numbers")
    for row in range(n):
        if not 0 <= positions[row] < predictions.shape[1]:
            raise IndexError(f"there is no prediction {positions[row]}")
        prediction = &predictions[fold, positions[row], 0]
        fold = fold + 1 if fold + 1 < predictions.shape[0] else 0
        weight = prediction[0] / probabilities[row]
        a, b = weight - 1, weight * (rewards[row] - centre)
        c = prediction[2] - centre + weight * (rewards[row] - prediction[1])
        sa, sb, sc = sa + a, sb + b, sc + c
        aa, ab, bb, cc = aa + a * a, ab + a * b, bb + b * b, cc + c * c
    return np.array([sa, sb, sc, aa, ab, bb, cc])
