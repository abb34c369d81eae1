from fastbandit_core.finite.rule cimport SamplingRule
from fastbandit_core.rng cimport Rng
from fastbandit_core.stopping.sequential_test cimport SequentialTest


# How a search chooses. A choice is `forced` if the sequential test needs certain arms, and is
# otherwise the subclass's. As it stands, this class pulls the arm with the fewest planned pulls.
cdef class SearchRule(SamplingRule):
    cdef SequentialTest test
    cdef bint yields_to_test  # If false, the test never forces a choice.
    # These are each arm's rewards and, if the rule `counts_pending`, its choices that await one.
    cdef double[::1] planned
    cdef double n_planned     # This is their sum, if it does.

    # If it counts pending pulls, these follow each choice, and each reward that no choice awaited.
    cdef void add_choice(self, Py_ssize_t arm) noexcept nogil
    cdef void add_unplanned(self, Py_ssize_t arm) noexcept nogil
    # If the choice is not the rule's, this writes each listed arm's probability and returns True.
    cdef bint forced(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil
    # This writes the listed arms' planned pulls. It returns whether one of them has fewer than
    # `enough`, or has too few rewards for a posterior.
    cdef bint starved(
        self, const Py_ssize_t *arms, Py_ssize_t n, double enough, double *out
    ) noexcept nogil

    # A subclass overrides `rank`, or else the two after it. All three get n >= 2 arms.
    # This writes a rank for each arm, changing no state. The lowest is pulled.
    cdef void rank(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil
    # This returns the position of its choice in the list, and the next gives its distribution.
    cdef Py_ssize_t sample(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil
    cdef int sample_probabilities(
        self, const Py_ssize_t *arms, Py_ssize_t n, const Rng *rng, double *out
    ) except -1

    cdef inline bint has_pending(self) noexcept nogil:
        return self.n_planned > self.stats.rounds
