"""From tokens to the features that have weights."""

from cpython.mem cimport PyMem_Free
from libc.math cimport floor, frexp, log, sqrt
from libc.stdint cimport int64_t

from fastbandit_core.contextual.buffer cimport resized
from fastbandit_core.contextual.tokens cimport CATEGORY, ENTRY, NUMBER, WHOLE, WORD, Token, combine

CONSTANT, EVERY_ARM = combine(0, 0), combine(0, 1)

cdef enum:
    FEATURES_PER_TOKEN = 5
    MAX_PAIRED = 6  # If a context has at most this many categories, each pair is a feature too.

# A category has the value 1, and these are relative to it. They were chosen on bench/contexts.
cdef double LINE = 0.6, KNOT = 0.7, WHOLE_NUMBER = 0.5, PAIR = 0.5
cdef double MAX_TEXT_LENGTH = 2, MAX_EMBEDDING_LENGTH = 3
cdef double FINE = 3  # The fine curve has this many knots in a standard deviation.
# With more numbers than this, the neighbours do the fine work. A whole number is then a category
# only if its standard deviation is large, as that of an id is.
cdef Py_ssize_t MAX_DETAILED = 12
cdef double ID_SCALE = 50


cdef inline void add_knots(Features features, uint64_t name, double z) noexcept:
    """Share one feature between the two whole numbers around z."""
    cdef double left = floor(z)
    features.add(combine(name, <int64_t> left), KNOT * (left + 1 - z))
    features.add(combine(name, <int64_t> left + 1), KNOT * (z - left))


cdef void add_unscaled(Features features, const Token *token) noexcept:
    """A number with no known scale counts as a category: its sign and its power of two."""
    cdef int exponent
    frexp(token.value, &exponent)
    if token.value != 0:
        features.add(combine(~token.name, 2 * exponent + (token.value > 0)), 1)


cdef void add_pairs(Features features, Tokens tokens) noexcept:
    cdef uint64_t names[MAX_PAIRED]
    cdef Py_ssize_t i, j, n = 0
    for i in range(tokens.n):
        if tokens.at[i].kind <= WHOLE:
            if n == MAX_PAIRED:
                return
            names[n] = tokens.at[i].name
            n += 1
    for i in range(n):
        for j in range(i):
            features.add(combine(names[i], names[j]), PAIR / sqrt(n - 1))


cdef inline void add_scaled(Features features, const Token *token, History history) noexcept:
    cdef bint in_detail = history.n_columns <= MAX_DETAILED
    cdef Py_ssize_t column = history.find(token.name if token.kind == ENTRY else token.key)
    cdef double scale = history.scales[column] if column >= 0 else 0
    if token.kind == WHOLE:
        if in_detail or not 0 < scale < ID_SCALE:
            features.add(token.name, WHOLE_NUMBER)
    elif scale == 0:
        add_unscaled(features, token)
    elif token.kind == NUMBER:
        features.add_number(token.name, history.standardise(column, token.value), in_detail)
    else:
        features.add(token.name, history.standardise(column, token.value))


cdef class Features:
    def __dealloc__(self):
        PyMem_Free(self.at)

    cdef int clear(self, Tokens tokens) except -1:
        cdef Py_ssize_t needed = FEATURES_PER_TOKEN * tokens.n + MAX_PAIRED * MAX_PAIRED
        if needed > self.capacity:
            self.at, self.capacity = <Feature *> resized(self.at, needed * sizeof(Feature)), needed
        self.n = 0
        return 0

    cdef void add(self, uint64_t name, double value) noexcept:
        self.at[self.n] = Feature(name, value)
        self.n += value != 0

    cdef void add_number(self, uint64_t name, double z, bint in_detail) noexcept:
        self.add(name, LINE * z)
        add_knots(self, name + 1, z)
        if in_detail:
            add_knots(self, name + 2, FINE * z)

    cdef void scale(self, Py_ssize_t first, double factor) noexcept:
        cdef Py_ssize_t i
        for i in range(first, self.n):
            self.at[i].value *= factor

    cdef void limit_run(self, Py_ssize_t first, Kind kind, Py_ssize_t n_tokens) noexcept:
        cdef Py_ssize_t i
        cdef double square = 0
        if kind == ENTRY:  # Dividing by the usual length, not its own, keeps its effect linear.
            self.scale(first, min(1, MAX_EMBEDDING_LENGTH / sqrt(n_tokens)))
        elif kind == WORD:
            for i in range(first, self.n):
                square += self.at[i].value ** 2
            self.scale(first, min(sqrt(n_tokens), MAX_TEXT_LENGTH) / sqrt(square))

    cdef int read_context(
        self, Tokens tokens, History history, WeightTable table, double n_updates
    ) except -1:
        cdef Py_ssize_t i, end, first, slot, start = 0
        cdef const Token *token
        cdef double seen
        self.clear(tokens)
        while start < tokens.n:
            end, first = tokens.end_of_run(start), self.n
            for i in range(start, end):
                token = &tokens.at[i]
                if token.kind == CATEGORY:
                    self.add(token.name, 1)
                elif token.kind == WORD:
                    slot = table.find(token.name ^ EVERY_ARM)
                    seen = min(table.updates[slot], n_updates) if slot >= 0 else 0
                    # The root keeps some weight on common words, which often mark a style.
                    self.add(token.name, sqrt(log((n_updates + 2) / (seen + 1))))
                else:
                    add_scaled(self, token, history)
            self.limit_run(first, tokens.at[start].kind, end - start)
            start = end
        add_pairs(self, tokens)
        self.scale(0, 1 / sqrt(max(tokens.count_keys(), 1)))
        return 0
