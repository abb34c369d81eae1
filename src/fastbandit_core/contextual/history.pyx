"""Recent rounds, and the scales of their numbers."""

import numpy as np

from libc.math cimport NAN, exp, isnan, sqrt

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.base.saved_data cimport SavedData
from fastbandit_core.contextual.tokens cimport NUMBER

cdef enum:
    SAMPLE = 256   # A column's scale comes from at most about this many of its values.
    MAX_TRIMMED = 5

cdef Py_ssize_t MIN_ROWS = 16
cdef int64_t MAX_PERIOD = 1024  # A column is rescaled at least once in this many values.
cdef double FAR = 5  # A value this many trimmed standard deviations out does not set the scale.
cdef dict BY_COLUMN = {
    "names": np.uint64, "counts": np.int64, "last_added": np.int64,
    "centres": float, "scales": float, "weights": float, "relevance": float,
}


cdef grown(array, shape, fill=0):
    out = np.full(shape, fill, array.dtype)
    out[tuple([slice(length) for length in array.shape])] = array
    return out


cdef void clipped_moments(
    const double *x, Py_ssize_t n, double low, double high, double *mean, double *sd
) noexcept:
    cdef Py_ssize_t i
    cdef double origin = min(max(x[0], low), high), total = 0, m2 = 0
    for i in range(n):
        total += min(max(x[i], low), high) - origin
    mean[0] = origin + total / n
    for i in range(n):
        m2 += (min(max(x[i], low), high) - mean[0]) ** 2
    sd[0] = sqrt(m2 / n)


cdef double extreme(const double *x, Py_ssize_t n, Py_ssize_t rank, double sign) noexcept:
    """Return the value with `rank` others above it, or below it if `sign` is -1."""
    cdef double top[MAX_TRIMMED + 1]
    cdef Py_ssize_t i, j
    for i in range(n):
        j = min(i, rank)
        if i <= rank or sign * x[i] > top[rank]:
            while j > 0 and top[j - 1] < sign * x[i]:
                top[j] = top[j - 1]
                j -= 1
            top[j] = sign * x[i]
    return sign * top[rank]


cdef void rescale(History history, Py_ssize_t column) noexcept:
    """Take the mean and the standard deviation of a sample, with its wild values clipped."""
    cdef double sample[2 * SAMPLE]
    cdef const double *values = &history.values[column, 0]
    cdef Py_ssize_t row, n = 0, n_present = 0, seen = 0
    for row in range(history.n_rows):
        n_present += not isnan(values[row])
    if n_present == 0:
        return
    for row in range(history.n_rows):
        if not isnan(values[row]):
            # Steps by the golden ratio spread the sample evenly, and follow no cycle in the data.
            seen = (seen + 40503) & 0xFFFF
            if n < 2 * SAMPLE and (n == 0 or seen * n_present < SAMPLE << 16):
                sample[n] = values[row]
                n += 1
    cdef Py_ssize_t trimmed = min(1 + n // 50, MAX_TRIMMED) if n > 4 else 0
    cdef double low = extreme(sample, n, trimmed, -1), high = extreme(sample, n, trimmed, 1)
    cdef double mean, sd
    clipped_moments(sample, n, low, high, &mean, &sd)
    if sd > 0:
        clipped_moments(sample, n, mean - FAR * sd, mean + FAR * sd, &mean, &sd)
    else:  # Nearly all the values are equal, so the few others are what matters.
        for row in range(history.n_rows):
            sd += 0 if isnan(values[row]) else (values[row] - mean) ** 2
        sd = sqrt(sd / n_present)
    history.centres[column], history.scales[column] = mean, sd
    restandardise(history, column, on_grid(exp(history.relevance[column])))


cdef void restandardise(History history, Py_ssize_t column, double weight) noexcept:
    cdef Py_ssize_t row
    cdef float *scores = &history.standardised[column, 0]
    cdef const double *values = &history.values[column, 0]
    cdef double *norms = &history.norms[0]
    cdef double old, new, old_weight = history.weights[column]
    cdef double centre = history.centres[column], scale = history.scales[column]
    for row in range(history.n_rows):
        old, new = scores[row], on_grid(standard_score(values[row], centre, scale))
        scores[row] = new
        norms[row] += weight * new * new - old_weight * old * old
    history.weights[column] = weight


cdef Py_ssize_t free_column(History history) noexcept:
    """Return an unused column, or one with no value left in the ring, or -1."""
    cdef Py_ssize_t column, place, later
    if history.n_columns < history.names.shape[0]:
        history.by_name[history.n_columns] = history.n_columns
        history.n_columns += 1
        return history.n_columns - 1
    for place in range(history.n_columns):
        column = history.by_name[place]
        if history.n_added - history.last_added[column] >= MAX_ROWS:
            for later in range(place + 1, history.n_columns):
                history.by_name[later - 1] = history.by_name[later]
            history.by_name[history.n_columns - 1] = column
            return column
    return -1


cdef Py_ssize_t open_column(History history, uint64_t name) noexcept:
    cdef Py_ssize_t column = free_column(history), place = history.n_columns - 1
    if column < 0:
        return -1
    while place > 0 and history.names[history.by_name[place - 1]] > name:
        history.by_name[place] = history.by_name[place - 1]
        place -= 1
    history.by_name[place], history.names[column] = column, name
    history.counts[column], history.relevance[column], history.scales[column] = 0, 0, 0
    return column


cdef class History(Stateful):
    def __cinit__(self):
        self.keep_count("added", &self.n_added)
        self.state = {name: np.zeros(0, dtype) for name, dtype in BY_COLUMN.items()}
        self.state.update(arms=np.zeros(0, np.int64), rewards=np.zeros(0), values=np.zeros((0, 0)))
        self.resize(0, 0)

    cdef resize(self, Py_ssize_t n_columns, Py_ssize_t n_rows):
        state = {name: grown(self.state[name], n_columns) for name in BY_COLUMN}
        state.update({name: grown(self.state[name], n_rows) for name in ("arms", "rewards")})
        state["values"] = grown(self.state["values"], (n_columns, n_rows), NAN)
        by_name = grown(np.argsort(state["names"][:self.n_columns]), n_columns)
        standardised, norms = aligned((n_columns, n_rows), np.float32), aligned(n_rows)
        self.standardised, self.norms = standardised, norms
        self.state, self.by_name, self.values = state, by_name, state["values"]
        self.arms, self.rewards, self.names = state["arms"], state["rewards"], state["names"]
        self.counts, self.last_added = state["counts"], state["last_added"]
        self.centres, self.scales = state["centres"], state["scales"]
        self.weights, self.relevance = state["weights"], state["relevance"]
        cdef Py_ssize_t column
        for column in range(self.n_columns):
            restandardise(self, column, self.weights[column])

    cdef Py_ssize_t find(self, uint64_t name) noexcept:
        cdef Py_ssize_t half, first = 0, n = self.n_columns
        while n > 1:
            half = n >> 1
            first += half if self.names[self.by_name[first + half]] <= name else 0
            n -= half
        return self.by_name[first] if n and self.names[self.by_name[first]] == name else -1

    cdef int reserve(self, Tokens context) except -1:
        cdef Py_ssize_t i, n_numbers = 0, wanted = self.n_columns
        cdef Py_ssize_t n_columns = self.values.shape[0], n_rows = self.values.shape[1]
        for i in range(context.n):
            if context.at[i].kind >= NUMBER:
                n_numbers += 1
                wanted += self.find(context.at[i].name) < 0
        if wanted > n_columns:
            n_columns = min(max(wanted, n_columns + n_columns // 2), MAX_COLUMNS)
        if n_numbers and self.n_rows == n_rows:
            n_rows = min(max(2 * n_rows, MIN_ROWS), MAX_ROWS)
        if n_columns > self.values.shape[0] or n_rows > self.values.shape[1]:
            self.resize(n_columns, n_rows)
        return 0

    cdef void add(self, Tokens context, int64_t arm, double reward) noexcept:
        cdef Py_ssize_t i, column, row = self.n_added % MAX_ROWS
        cdef int64_t period
        cdef double score
        cdef bint has_numbers = False, has_room = True
        for i in range(context.n):
            has_numbers |= context.at[i].kind >= NUMBER
        if not has_numbers:
            return
        self.arms[row], self.rewards[row], self.norms[row] = arm, reward, 0
        self.n_added += 1
        self.n_rows = min(self.n_added, MAX_ROWS)
        for column in range(self.n_columns):
            self.values[column, row], self.standardised[column, row] = NAN, 0
        for i in range(context.n):
            if context.at[i].kind < NUMBER:
                continue
            column = self.find(context.at[i].name)
            if column < 0 and has_room:
                column = open_column(self, context.at[i].name)
                has_room = column >= 0
            if column < 0:
                continue
            self.values[column, row], self.last_added[column] = context.at[i].value, self.n_added
            score = on_grid(self.standardise(column, context.at[i].value))
            self.standardised[column, row] = score
            self.norms[row] += self.weights[column] * score * score
            self.counts[column] += 1
            period = 1
            while 4 * period <= self.counts[column] and period < MAX_PERIOD:
                period *= 2
            # Each column takes its turn in another round, so that no one update is slow.
            if (self.counts[column] + column) & (period - 1) == 0 or (
                self.scales[column] == 0 and context.at[i].value != self.centres[column]
            ):
                rescale(self, column)

    cdef export_data(self, SavedData saved):
        Stateful.export_data(self, saved)
        for name in BY_COLUMN:
            saved.put(name, self.state[name][:self.n_columns])
        for name in ("arms", "rewards"):
            saved.put(name, self.state[name][:self.n_rows])
        saved.put("values", self.state["values"][:self.n_columns, :self.n_rows].T)

    cdef import_data(self, SavedData saved):
        Stateful.import_data(self, saved)
        self.require_range("added", 0, 2.0**61)
        n_columns, n_rows = len(saved.get("names", (-1,), np.uint64)), min(self.n_added, MAX_ROWS)
        self.require("names", n_columns <= MAX_COLUMNS)
        try:
            state = {name: saved.get(name, (n_columns,), kind) for name, kind in BY_COLUMN.items()}
            state["arms"] = saved.get("arms", (n_rows,), np.int64)
        except ValueError:
            self.require("added", False)
        state["rewards"] = saved.get("rewards", (n_rows,))
        state["values"] = saved.get("values", (n_rows, n_columns)).T
        for name in ("counts", "last_added"):
            self.require(name, ((state[name] >= 0) & (state[name] <= self.n_added)).all())
        for name in ("centres", "scales", "rewards"):
            self.require(name, np.isfinite(state[name]).all())
        self.require("weights", ((state["weights"] >= 0) & (state["weights"] < 1000)).all())
        self.require("relevance", (np.abs(state["relevance"]) <= MAX_RELEVANCE).all())
        self.state, self.n_columns, self.n_rows = state, n_columns, n_rows
        self.resize(n_columns, n_rows and max(n_rows, MIN_ROWS))
