"""A search of recent rounds for those like the present one."""

from libc.math cimport INFINITY
from libc.string cimport memset

from fastbandit_core.contextual.history cimport on_grid
from fastbandit_core.contextual.tokens cimport NUMBER
from fastbandit_core.numerics.kernels.table cimport kernels

cdef enum:
    N_GROUPS = 128  # Row i is in group i mod N_GROUPS.
    N_NEAREST = 28  # At least this many rows are kept.


cdef void find_products(Neighbours near, History history) noexcept:
    """Find the term of each squared distance that depends on both the row and the context."""
    cdef Py_ssize_t row, j, column
    cdef double *out = near.all_distances
    cdef const float *scores
    cdef double coefficient
    memset(near.coefficients, 0, history.n_columns * sizeof(double))
    for j in range(near.n_numbers):
        column = near.columns[j]
        near.coefficients[column] = -2 * history.weights[column] * near.scores[j]
    if 4 * near.n_numbers > history.n_columns:
        kernels.table_dots(
            &history.standardised[0, 0], True, True, history.standardised.shape[1],
            history.n_columns, near.coefficients, out,
        )
        return
    memset(out, 0, history.n_rows * sizeof(double))
    for j in range(near.n_numbers):
        column = near.columns[j]
        scores, coefficient = &history.standardised[column, 0], near.coefficients[column]
        for row in range(history.n_rows):
            out[row] += coefficient * scores[row]


cdef double order_statistic(const double *x, Py_ssize_t n, Py_ssize_t rank) noexcept:
    """Return the value with `rank` smaller ones, by a quickselect that has no branch to miss."""
    cdef double below[N_GROUPS]
    cdef double above[N_GROUPS]
    cdef Py_ssize_t i, n_below, n_above
    cdef double value, pivot
    while True:
        pivot, n_below, n_above = x[n // 2], 0, 0
        for i in range(n):
            value = below[n_below] = above[n_above] = x[i]
            n_below += value < pivot
            n_above += value > pivot
        if rank < n_below:
            x, n = below, n_below
        elif rank >= n - n_above:
            x, rank, n = above, rank - (n - n_above), n_above
        else:
            return pivot


cdef void keep_nearest(Neighbours near, History history) noexcept:
    """Keep the rows that are as near as the nearest of enough groups. That saves a sort."""
    cdef double least[N_GROUPS]
    cdef double *distances = near.all_distances
    cdef const double *norms = &history.norms[0]
    cdef Py_ssize_t group, block, first, row, n_rows = history.n_rows
    cdef Py_ssize_t n_groups = min(n_rows, N_GROUPS), n = 0
    cdef double distance
    for group in range(N_GROUPS):
        least[group] = INFINITY
    for block in range((n_rows + N_GROUPS - 1) // N_GROUPS):
        first = block * N_GROUPS
        for group in range(min(N_GROUPS, n_rows - first)):
            distance = distances[first + group] + norms[first + group]
            least[group] = least[group] if least[group] < distance else distance
    cdef double limit = order_statistic(least, n_groups, min(n_groups, N_NEAREST) - 1)
    cdef Py_ssize_t ties[MAX_NEIGHBOURS]
    cdef Py_ssize_t n_ties = 0
    for group in range(n_groups):
        row = group if least[group] <= limit else n_rows
        while row < n_rows and n < MAX_NEIGHBOURS:
            distance = distances[row] + norms[row]
            near.rows[n], near.distances[n], ties[n_ties] = row, distance, row
            n += distance < limit
            n_ties += distance == limit and n_ties < MAX_NEIGHBOURS - 1
            row += N_GROUPS
    for row in range(min(n_ties, MAX_NEIGHBOURS - n)):
        near.rows[n], near.distances[n] = ties[row], limit
        n += 1
    near.n = n


cdef class Neighbours:
    cdef void search(self, History history, Tokens context) noexcept:
        cdef Py_ssize_t i, column, n = 0
        for i in range(context.n):
            column = history.find(context.at[i].name) if context.at[i].kind >= NUMBER else -1
            if column >= 0 and history.scales[column] > 0 and n < MAX_COLUMNS:
                self.columns[n] = column
                self.scores[n] = on_grid(history.standardise(column, context.at[i].value))
                n += 1
        self.n_numbers, self.n = n, 0
        if n > 0 and history.n_rows > 0:
            find_products(self, history)
            keep_nearest(self, history)
