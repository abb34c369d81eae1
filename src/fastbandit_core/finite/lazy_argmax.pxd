cimport cython
from libc.math cimport INFINITY

from fastbandit_core.finite.drift cimport Drift
from fastbandit_core.numerics.subset cimport Subset
from fastbandit_core.numerics.sum_tree cimport SumTree
from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.numerics.argmax cimport maximum, random_match
from fastbandit_core.rng cimport Rng
from fastbandit_core.base.state cimport Stateful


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
cdef class LazyArgmaxSampler(Stateful):
    cdef Posterior posterior
    cdef Drift lagging      # None unless arms must be reached before they are read
    cdef double threshold   # -inf while every arm is drawn
    cdef Subset hot         # the arms drawn every round
    cdef SumTree rates      # for the others, -ln(1 - chance of being proposed)
    cdef Stretch stretch
    cdef bint plain         # there are too few arms for skipping any to pay
    cdef double[::1] values  # scratch

    # Every arm must be past the model's warm-up.
    cdef inline Py_ssize_t best(self, Rng *rng) noexcept nogil:
        cdef double best
        return self.best_of_hot(&best, rng) if self.plain else self.best_screened(rng)

    # The same among the n >= 1 arms listed, by plain draws.
    cdef Py_ssize_t best_among(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil
    # Call after the arm's posterior changes, or `all_changed` after any number have.
    cdef inline void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        if self.threshold > -INFINITY:
            self.reclassify(arm)

    cdef void all_changed(self) noexcept nogil

    cdef inline void reach(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        if self.lagging is not None:
            self.lagging.reach(arms, n)

    cdef inline double mass(self, Py_ssize_t arm) noexcept nogil:
        """The chance with which the arm must be proposed, if it is cold."""
        if self.lagging is None:
            return self.posterior.tail_mass(arm, self.threshold)
        return self.posterior.discounted_tail_mass(arm, self.threshold, self.lagging.kept(arm))

    cdef inline Py_ssize_t best_of_hot(self, double *best, Rng *rng) noexcept nogil:
        cdef Py_ssize_t n = self.hot.size, winner = self.hot.order[0]
        cdef double *values = &self.values[0]
        self.posterior.draw(&self.hot.order[0], n, rng, values)
        best[0] = maximum(values + 1, n - 1) if n > 1 else -INFINITY
        # The last winner is kept first and usually wins again. As a branch, that lets the
        # processor go on to the update without waiting for the draws.
        if values[0] > best[0]:
            best[0] = values[0]
        else:
            winner = self.hot.order[random_match(values, n, best[0], rng)]
            self.hot.move(winner, 0)
        return winner

    cdef Py_ssize_t best_screened(self, Rng *rng) noexcept nogil
    cdef bint survives(self, Py_ssize_t arm, Rng *rng) noexcept nogil
    cdef void reclassify(self, Py_ssize_t arm) noexcept nogil
    cdef Py_ssize_t best_of_cold(self, Py_ssize_t winner, double *best, Rng *rng) noexcept nogil
    cdef double classify(self, Py_ssize_t arm) noexcept nogil
    cdef void start_over(self) noexcept nogil
    cdef void record(self, double winning) noexcept nogil
    cdef void set_threshold(self, double threshold) noexcept nogil
