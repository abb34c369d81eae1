"""The order of a batch's rows.

A table is often sorted by arm or by reward. An algorithm that takes one row at a time would then
believe mostly the last rows, so it takes them in an order that the table's cannot affect. An agent
that forgets must take them as they come, so it refuses a batch that is plainly not in time order.
"""

import math

import numpy as np

from libc.math cimport log2

from fastbandit_core.base.arrays cimport address
from fastbandit_core.base.interrupts cimport InterruptGuard, guard_reading

from fastbandit_core.base import checks

cdef double GOLDEN = (5**0.5 - 1) / 2  # The multiples of this ratio fill a circle most evenly.
# A log that starts with a warm-up has short runs, and may then stay with one arm for ever. So the
# runs before the last must have this many rows in all, and this many each on average. A piece of a
# log may end in a short visit to another arm, so the runs after the first need as many in all.
cdef Py_ssize_t MIN_ROWS = 20, MIN_MEAN_RUN = 3
cdef double MIN_FALL = 10  # Rewards have fallen if the log-likelihood ratio of that is this high.
cdef double MIN_PROBABILITY = 1e-3  # An agent would not play a run that is less likely than this.


cdef struct Row:
    Py_ssize_t arm
    double reward
    const double *values
    const Py_ssize_t *columns  # This is NULL if the row is dense.
    Py_ssize_t size


cdef inline bint precedes(const Row *a, const Row *b) noexcept nogil:
    """Compare by arm, then by reward, and then by each feature in turn."""
    cdef Py_ssize_t i = 0, j = 0
    if a.arm != b.arm:
        return a.arm < b.arm
    if a.reward != b.reward:
        return a.reward < b.reward
    if a.columns == NULL:
        while i < a.size and a.values[i] == b.values[i]:
            i += 1
        return i < a.size and a.values[i] < b.values[i]
    cdef bint in_a, in_b
    cdef double x, y
    while i < a.size or j < b.size:
        in_a = j == b.size or (i < a.size and a.columns[i] <= b.columns[j])
        in_b = i == a.size or (j < b.size and b.columns[j] <= a.columns[i])
        x, y = a.values[i] if in_a else 0, b.values[j] if in_b else 0
        if x != y:
            return x < y
        i, j = i + in_a, j + in_b
    return False


cdef Py_ssize_t[::1] sort_and_spread(const Row *rows, Py_ssize_t n, double mean_size):
    """Sort the rows, and then step through them in strides of the golden ratio.

    The C library's sort would not answer Ctrl-C, so this is a bottom-up merge sort.
    """
    cdef Py_ssize_t[::1] order = np.arange(n, dtype=np.intp), spare = np.empty(n, np.intp)
    cdef Py_ssize_t start, middle, end, i, j, k, width = 1
    cdef double cost = 30 + mean_size
    cdef InterruptGuard guard = guard_reading(cost * n * log2(n + 1))
    while width < n:
        end = 0
        while end < n:
            start, middle, end = end, min(end + width, n), min(end + 2 * width, n)
            i, j = start, middle
            for k in range(start, end):
                if i == middle or (j < end and precedes(&rows[order[j]], &rows[order[i]])):
                    spare[k], j = order[j], j + 1
                else:
                    spare[k], i = order[i], i + 1
            guard.poll(cost * (end - start))
        order, spare, width = spare, order, 2 * width
    cdef Py_ssize_t stride = <Py_ssize_t> (GOLDEN * n + 0.5)
    while n > 0 and math.gcd(stride, n) > 1:  # Otherwise the strides would miss some rows.
        stride += 1
    i = n // 2
    for k in range(n):
        spare[k], i = order[i], (i + stride) % n
    return spare


cdef Py_ssize_t[::1] mixed_order(
    const Py_ssize_t *arms, const double *X, Py_ssize_t n, Py_ssize_t dim, const double *rewards
):
    memory = np.empty(n * sizeof(Row), np.uint8)
    cdef Row *rows = <Row *> address(memory)
    cdef Py_ssize_t i
    for i in range(n):
        rows[i] = Row(0 if arms == NULL else arms[i], rewards[i], X + i * dim, NULL, dim)
    return sort_and_spread(rows, n, dim)


cdef Py_ssize_t[::1] mixed_sparse_order(
    const Py_ssize_t *arms, SparseRows sparse, const double *rewards
):
    memory = np.empty(sparse.n * sizeof(Row), np.uint8)
    cdef Row *rows = <Row *> address(memory)
    cdef const double *values = &sparse.values[0] if sparse.n_entries else NULL
    cdef const Py_ssize_t *columns = &sparse.columns[0] if sparse.n_entries else NULL
    cdef Py_ssize_t i, start, arm
    for i in range(sparse.n):
        start, arm = sparse.starts[i], 0 if arms == NULL else arms[i]
        rows[i] = Row(arm, rewards[i], values + start, columns + start, sparse.ends[i] - start)
    return sort_and_spread(rows, sparse.n, sparse.n_entries / (sparse.n + 1.0))


def order_of(const double[:, ::1] X not None, const double[::1] rewards not None):
    """Return the positions of the rows, in an order that depends only on their values."""
    if X.shape[0] != rewards.shape[0]:
        raise ValueError(f"there are {X.shape[0]} rows but {rewards.shape[0]} rewards")
    if X.size == 0:
        return np.arange(X.shape[0])
    return np.asarray(mixed_order(NULL, &X[0, 0], X.shape[0], X.shape[1], &rewards[0]))


cdef bint is_grouped(ArmIndices arms, Py_ssize_t n_arms, double memory) except -1:
    if arms.n <= max(memory, <double> MIN_ROWS):
        return False
    cdef bytearray ended = bytearray(n_arms)
    cdef Py_ssize_t row, n_ended = 0, second_start = 0, last_start = 0
    for row in range(1, arms.n):
        if arms.at[row] != arms.at[row - 1]:
            if ended[arms.at[row]]:
                return False
            ended[arms.at[row - 1]], n_ended, last_start = True, n_ended + 1, row
            second_start = second_start or row
    if arms.n - second_start < min(<double> MIN_ROWS, memory / 10):
        return False
    return last_start >= max(MIN_ROWS, MIN_MEAN_RUN * n_ended)


cdef bint ends_in_fall(run, double memory) except -1:
    """Return whether the last rewards of a run are plainly lower than those before them.

    An agent that forgets leaves soon after a fall, so an early one does not explain a switch.
    """
    cdef Py_ssize_t n = <Py_ssize_t> min(<double> len(run), max(len(run) / 2.0, 4 * memory + 100))
    run = run[len(run) - n:]
    # Rewards count only as high or low. A normal test would take one early click for a fall.
    highs, before = (run > run.mean()).cumsum(), np.arange(1, n)
    total, highs = highs[n - 1], highs[:n - 1]
    split = log_likelihood(highs, before) + log_likelihood(total - highs, n - before)
    return ((split - log_likelihood(total, n) > MIN_FALL) & (highs / before > total / n)).any()


cdef log_likelihood(successes, n):
    """Return that of n Bernoulli trials at their own rate."""
    return sum([k * np.log(np.maximum(k, 1) / n) for k in (successes, n - successes)])


cdef refuse_grouped(
    Arms names, ArmIndices arms, rewards, double memory, weights, double probability,
    probability_at=None,
):
    positions = arms.array()
    starts = np.flatnonzero(np.diff(positions)) + 1
    runs = np.split(np.asarray(rewards), starts)
    total, own = weights.sum(), weights[positions[0]]
    # A piece of a live log goes on from the piece before. Either the agent would itself play the
    # first run, or that run began earlier, as it did if it is all that the agent remembers.
    if total >= min(<double> MIN_ROWS, memory / 2) and (
        probability ** len(runs[0]) > MIN_PROBABILITY or own > total - min(0.5, total / 100)
    ):
        # It would also play the later runs, wherever the rest of the batch fills its memory.
        for start, run in zip(starts, runs[1:]) if probability_at is not None else ():
            if len(run) >= LONG_RUN and arms.n - start > memory:
                if probability_at(start) ** len(run) <= MIN_PROBABILITY:
                    break
        else:
            return
    # An agent also leaves an arm for good when its rewards fall. A table that is sorted by falling
    # reward looks like that too, but falls in its last run as well.
    last = runs.pop()
    is_sorted = last[0] > last[len(last) - 1] and (np.diff(last) <= 0).all()
    if not is_sorted and all([ends_in_fall(run, memory) for run in runs]):
        return
    first, second = names.labels_at(positions[[0, len(runs[0])]]).tolist()
    raise ValueError(
        f"the batch is grouped by arm: all {len(runs[0]):,} rows of arm {checks.show(first)} come "
        f"first, and then all those of arm {checks.show(second)}. This agent remembers only about "
        f"the last {memory:,.0f} rewards, so it would forget the arms that come first. Put the "
        "rows in time order, or shuffle them. If the arms really were played one after another, "
        "give each arm's rows as a batch of their own."
    )
