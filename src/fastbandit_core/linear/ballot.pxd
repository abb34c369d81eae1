from fastbandit_core.finite.arms cimport Arms
from fastbandit_core.rng cimport Rng


# How scores become a choice: uniformly with chance `explore`; else by softmax, or at temperature 0
# the highest, with ties broken at random.
cdef struct Rule:
    double explore, temperature


# The position chosen, or -1 if a score is not finite. It may overwrite the scores.
cdef Py_ssize_t pick(const Rule *rule, double *scores, Py_ssize_t n, Rng *rng) noexcept nogil


# One offer, for the calls that need more than a plain choice. A subclass fills in the first group.
cdef class Ballot:
    cdef Rule rule
    cdef Py_ssize_t n, total    # options on offer, and in all
    cdef Py_ssize_t wanted      # by `top`
    cdef object positions       # of those on offer
    cdef double[::1] scores
    cdef bint draws             # whether scores are random
    cdef double cost            # of scoring once

    cdef void score(self, Rng *rng) noexcept
    # Set each random score's chance of being the highest, or return False if it is not known.
    cdef bint integrate(self, double[::1] out) except -1

    cdef open(self, Arms names, available, k)
    cdef Py_ssize_t vote(self, const Rule *rule, Rng *rng) except -1
    cdef bint weigh(self, Py_ssize_t draws, Rng *rng, double[::1] out) except -1

    cdef select(self, Rng *rng)
    cdef tuple decide(self, Py_ssize_t draws, Rng *rng)
    cdef top(self, Rng *rng)
    cdef chances(self, Py_ssize_t draws, Rng *rng)
