"""Merging: the rows' triangle, the rewards' moments and the features' units all add up."""

import numpy as np

from fastbandit_core.linear.ridge cimport Ridge
from fastbandit_core.linear.scales cimport add_moments

NOT_EARLIER = "since must be an earlier state of the other agent"


cdef check_additive(LinearPosterior posterior):
    if posterior.not_additive is not None:
        raise ValueError(f"these statistics do not add up: {posterior.not_additive}")


cdef triangle_of(Ridge ridge):
    """Rows with the fit of all its data. Without evidence, the prior is among them."""
    cdef Py_ssize_t dim = ridge.dim
    if ridge.refits:
        ridge.evidence.flush()
        return np.array(ridge.evidence.triangle[:, :dim + 1])
    rows = np.zeros((dim + 1, dim + 1))
    inverse = np.linalg.inv(np.asarray(ridge.factor.columns)[:dim, :dim].T)
    rows[:dim, :dim] = inverse / np.sqrt(ridge.factor.diagonal[:dim])[:, None]
    rows[:dim, dim] = rows[:dim, :dim] @ ridge.factor.mean[:dim]
    rows[dim, dim] = ridge.fit.misfit ** 0.5
    return ridge.sigma * rows


cdef difference(whole, part, Py_ssize_t most):
    """At most `most` rows whose Gram matrix is that of `whole` less that of `part`.

    Subtracting those would square the condition number, so both are first whitened by `whole`.
    A little is added to it, to keep the rounding in dependent columns small.
    """
    lengths = np.linalg.norm(whole, axis=0)
    basis = np.linalg.qr(np.vstack([whole, np.diag(np.where(lengths, 1e-7 * lengths, 1))]), "r")
    inverse = np.linalg.inv(basis)
    whole, part = whole @ inverse, part @ inverse
    values, vectors = np.linalg.eigh(whole.T @ whole - part.T @ part)
    if values[0] < -1e-3:
        raise ValueError(NOT_EARLIER)
    kept = np.flatnonzero(values > 1e-14)[::-1][:most]
    return (vectors[:, kept] * np.sqrt(values[kept])).T @ basis * (lengths > 0)


cdef Lesson lesson_for(LinearPosterior pupil, LinearPosterior other, LinearPosterior since):
    check_additive(other)
    if other.dim != pupil.dim:
        raise ValueError(f"this agent has dim {pupil.dim}, but the other has {other.dim}")
    if pupil.scales.learned and not other.scales.learned:
        raise ValueError(
            "this agent learns its prior from the features' units, "
            "which the other, having a prior_variance, has not kept"
        )
    cdef Lesson lesson = Lesson.__new__(Lesson)
    lesson.count, lesson.counts = other.count - since.count, None
    if lesson.count < 0:
        raise ValueError(NOT_EARLIER)
    rows, known = triangle_of(other), triangle_of(since)
    if not (np.isfinite(rows).all() and np.isfinite(known).all()):
        raise ValueError("the other agent's features are too large for its noise to be merged")
    lesson.rows = np.ascontiguousarray(
        difference(rows, known, lesson.count) if known.any() else rows[rows.any(axis=1)]
    )
    lesson.cost = 2.0 * pupil.dim * pupil.cost
    cdef Moments earlier = since.own.rewards
    lesson.rewards = other.own.rewards
    add_moments(&lesson.rewards, Moments(-earlier.weight, earlier.mean, -earlier.squares))
    if pupil.scales.learned:
        squares = np.asarray(other.scales.squares)
        counts = np.subtract(other.scales.counts, since.scales.counts)
        if counts.min() < 0:
            raise ValueError(NOT_EARLIER)
        lesson.counts = counts
        lesson.squares = np.maximum(squares - since.scales.squares, 1e-16 * squares * (counts > 0))
        lesson.nonzero_rows = other.scales.rows - since.scales.rows
        lesson.entries = other.scales.entries - since.scales.entries
    return lesson


cdef class Lesson:
    cdef reorder(self, list order):
        self.rows = np.take(self.rows, [*order, len(order)], 1)
        if self.counts is not None:
            self.squares, self.counts = np.take(self.squares, order), np.take(self.counts, order)

    cdef teach(self, LinearPosterior pupil, Rng *rng, Batch batch):
        cdef Ridge ridge = <Ridge> pupil
        cdef Py_ssize_t i, dim = ridge.dim
        if self.count == 0:
            return
        ridge.count += self.count
        add_moments(&ridge.own.rewards, self.rewards)
        if ridge.scales.learned:
            ridge.scales.add(&self.squares[0], &self.counts[0], self.nonzero_rows, self.entries)
        for i in range(self.rows.shape[0]):
            if ridge.refits:
                ridge.evidence.add(&self.rows[i, 0], self.rows[i, dim], 1)
            else:
                ridge.absorb(&self.rows[i, 0], self.rows[i, dim], 1, rng)
            batch.spend(ridge.cost)
        if ridge.refits:
            ridge.refit(rng)
