cimport cython

from fastbandit_core.finite.subset cimport Subset
from fastbandit_core.finite.sum_tree cimport SumTree
from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.rng cimport Rng
from fastbandit_core.state cimport Part


# How the threshold has done since it was last set. Work is in nanoseconds, as reckoned.
cdef struct Stretch:
    double rounds   # behind the next two, counting a few for earlier stretches
    double usual    # the mean winning draw
    double spread   # the mean distance from it
    double work
    double misses   # rounds in which no draw passed the threshold
    double budget   # the work after which the threshold is set again
    double margin   # how many spreads below the usual winner it lies


# The best arm of one draw from every posterior, exactly, without drawing every arm.
@cython.final
cdef class Screen(Part):
    cdef Posterior posterior
    cdef double threshold   # -inf while every arm is drawn
    cdef Subset hot         # the arms drawn every round
    cdef SumTree rates      # for the others, -ln(1 - chance of being proposed)
    cdef Stretch stretch
    cdef bint plain         # there are too few arms for skipping any to pay
    cdef double[::1] values  # scratch

    # Every arm must be past the model's warm-up.
    cdef Py_ssize_t best(self, Rng *rng) noexcept nogil
    # The same among the n >= 1 arms listed, by plain draws.
    cdef Py_ssize_t best_among(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil
    # Call after the arm's posterior changes, or `revise_all` after any number have.
    cdef void revise(self, Py_ssize_t arm) noexcept nogil
    cdef void revise_all(self) noexcept nogil

    cdef Py_ssize_t best_of_hot(self, double *best, Rng *rng) noexcept nogil
    cdef Py_ssize_t best_of_cold(self, Py_ssize_t winner, double *best, Rng *rng) noexcept nogil
    cdef double classify(self, Py_ssize_t arm) noexcept nogil
    cdef void record(self, double winning) noexcept nogil
    cdef void set_threshold(self, double threshold) noexcept nogil
