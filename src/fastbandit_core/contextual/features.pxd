cimport cython
from libc.stdint cimport uint64_t

from fastbandit_core.contextual.history cimport History
from fastbandit_core.contextual.tokens cimport Kind, Tokens
from fastbandit_core.contextual.weight_table cimport WeightTable

# The constant feature of a context, and the one that all arms share. A weight's name is the
# exclusive or of its two features' names.
cdef uint64_t CONSTANT, EVERY_ARM


cdef struct Feature:
    uint64_t name
    double value


# A sparse vector of length about 1, made from tokens.
@cython.final
cdef class Features:
    cdef Feature *at
    cdef Py_ssize_t n, capacity

    cdef int clear(self, Tokens tokens) except -1  # This also makes room for the tokens' features.
    cdef void add(self, uint64_t name, double value) noexcept
    # This adds a line and a piecewise-linear curve in the standard score z, and maybe a finer one.
    cdef void add_number(self, uint64_t name, double z, bint in_detail) noexcept
    cdef void scale(self, Py_ssize_t first, double factor) noexcept  # This goes on to the end.
    # This keeps a long text or embedding, whose features come last, from swamping the others.
    cdef void limit_run(self, Py_ssize_t first, Kind kind, Py_ssize_t n_tokens) noexcept
    # Words are weighed by their rarity in the n_updates so far.
    cdef int read_context(
        self, Tokens tokens, History history, WeightTable table, double n_updates
    ) except -1
