"""Merging: the rows' triangle, the rewards' moments and the features' units all add up."""

import numpy as np

from libc.float cimport DBL_MAX
from libc.string cimport memcpy, memset

from fastbandit_core.base.arrays cimport address
from fastbandit_core.numerics.kernels.table cimport FOLDED_ROWS, kernels
from fastbandit_core.numerics.ud_covariance cimport UDCovariance
from fastbandit_core.linear.ridge cimport Ridge
from fastbandit_core.numerics.moments cimport add_moments, subtract_moments
from fastbandit_core.linear.subtraction cimport difference
from fastbandit_core.base.state cimport copy_state

from fastbandit_core.linear.subtraction import NOT_EARLIER


cdef check_additive(LinearPosterior posterior):
    if posterior.not_additive is not None:
        raise ValueError(f"these statistics do not add up: {posterior.not_additive}")


cdef check_pupil(LinearPosterior pupil, LinearPosterior teacher):
    check_additive(teacher)
    if teacher.dim != pupil.dim:
        raise ValueError(f"this agent has dim {pupil.dim}, but the other has {teacher.dim}")
    if pupil.scales.learned and not teacher.scales.learned:
        raise ValueError(
            "this agent learns its prior from the features' units, "
            "which the other, having a prior_variance, has not kept"
        )


cdef triangle_of(UDCovariance factor, Py_ssize_t dim, double misfit):
    """Rows with the fit of a factor's data and prior together, for a noise of 1."""
    rows = np.zeros((dim + 1, dim + 1))
    inverse = np.linalg.inv(factor.array("columns")[:dim, :dim].T)
    rows[:dim, :dim] = inverse / np.sqrt(factor.array("d")[:dim])[:, None]
    rows[:dim, dim] = rows[:dim, :dim] @ factor.array("mean")[:dim]
    rows[dim, dim] = misfit ** 0.5
    return rows


cdef SufficientStats lesson_of(LinearPosterior teacher):
    cdef Ridge ridge = <Ridge> teacher
    cdef SufficientStats lesson = SufficientStats.__new__(SufficientStats)
    cdef Py_ssize_t n = ridge.dim + 1, width = ridge.dim + 1
    table = np.empty((2 + width + FOLDED_ROWS, width))
    cdef double *out = <double *> address(table)
    cdef UDCovariance factor = None if ridge.refits else UDCovariance(ridge.dim)

    # No Python code runs until all is read: other threads may go on updating the teacher.
    lesson.count, lesson.rewards = ridge.count, ridge.own.rewards
    lesson.nonzero_rows, lesson.entries = ridge.scales.rows, ridge.scales.entries
    memset(out, 0, 2 * width * sizeof(double))
    if ridge.scales.learned:
        memcpy(out, &ridge.scales.squares[0], ridge.dim * sizeof(double))
        memcpy(out + width, &ridge.scales.counts[0], ridge.dim * sizeof(double))
    if ridge.refits:
        n = ridge.evidence.copy_to(out + 2 * width)
    else:
        copy_state(factor, ridge.factor)
        table[2:2 + n] = triangle_of(factor, ridge.dim, ridge.fit.misfit) * ridge.sigma
    if not kernels.all_within(out + 2 * width, n * width, DBL_MAX):
        raise ValueError("the other agent's features are too large for its noise to be merged")
    lesson.table, lesson.cost = table[:2 + n], <double> ridge.dim * ridge.cost
    return lesson


cdef class SufficientStats:
    cdef take_out(self, SufficientStats earlier):
        if len(earlier.table) == 2 and earlier.count == 0:
            return
        (squares, counts), rows = self.table[:2], self.table[2:]
        self.count, counts = self.count - earlier.count, counts - earlier.table[1]
        if self.count < 0 or counts.min() < 0:
            raise ValueError(NOT_EARLIER)
        squares = np.maximum(squares - earlier.table[0], 1e-16 * squares * (counts > 0))
        if earlier.table[2:].any():
            rows, self.blur = difference(rows, earlier.table[2:], self.count)
        self.table = np.ascontiguousarray(np.vstack([squares, counts, rows]))
        self.rewards = subtract_moments(self.rewards, earlier.rewards)
        self.nonzero_rows -= earlier.nonzero_rows
        self.entries -= earlier.entries

    cdef reorder(self, list order):
        if order is not None:
            self.table = self.table.take([*order, len(order)], 1)
            self.blur = None if self.blur is None else self.blur[order]

    cdef teach(self, LinearPosterior pupil, Rng *rng, InterruptGuard batch):
        cdef Ridge ridge = <Ridge> pupil
        cdef Py_ssize_t _, j, dim = ridge.dim
        cdef double *blur = NULL
        cdef const double *row = <double *> address(self.table)
        if self.count == 0:
            return
        ridge.count += self.count
        add_moments(&ridge.own.rewards, self.rewards)
        if ridge.scales.learned:
            ridge.scales.add(row, row + dim + 1, self.nonzero_rows, self.entries)
        if ridge.refits and self.blur is not None:
            blur = <double *> address(self.blur)
            ridge.evidence.flush()
            for j in range(dim):  # a column known to be independent stays so
                blur[j] *= ridge.evidence.triangle[j, j] == 0
        row += dim + 1
        for _ in range(len(self.table) - 2):
            row += dim + 1
            if ridge.refits:
                ridge.evidence.add(row, row[dim], 1)
            else:
                ridge.absorb(row, row[dim], 1, rng)
            batch.poll(ridge.cost)
        if blur != NULL:
            ridge.evidence.flush()
            ridge.evidence.prune(blur)
        if ridge.refits:
            ridge.refit(rng)
