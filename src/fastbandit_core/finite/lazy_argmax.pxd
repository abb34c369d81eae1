cimport cython
from libc.math cimport INFINITY

from fastbandit_core.finite.drift cimport Drift
from fastbandit_core.numerics.subset cimport Subset
from fastbandit_core.numerics.sum_tree cimport SumTree
from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.numerics.argmax cimport locate, maximum
from fastbandit_core.rng cimport Rng
from fastbandit_core.base.state cimport Stateful


# What the rounds since the threshold was last set have shown. Work is in estimated nanoseconds.
cdef struct ThresholdStats:
    double rounds     # The next two average this many rounds, a few of them from earlier.
    double mean       # This is the mean of the winning draws.
    double deviation  # This is their mean absolute deviation.
    double work
    double misses     # In this many rounds no draw passed the threshold.
    double budget     # The threshold is set again after this much work.
    double margin     # The threshold lies this many deviations below the mean.


# Finds the argmax of one draw from every posterior, exactly, without drawing from most of them.
@cython.final
cdef class LazyArgmaxSampler(Stateful):
    cdef Posterior posterior
    cdef Drift lagging       # If this is not None, it must discount an arm before the arm is read.
    cdef double threshold    # This is -inf while every arm is drawn.
    cdef Subset hot          # These arms are drawn every round. The others are cold.
    cdef SumTree rates       # A cold arm proposed with probability q has the rate -ln(1 - q).
    cdef ThresholdStats stretch  # This covers the rounds since the threshold was last set.
    cdef bint plain          # True if there are too few arms for skipping any to pay.
    cdef double[::1] values  # This is scratch space for draws.

    # Every arm must be past the model's warm-up.
    cdef inline Py_ssize_t best(self, Rng *rng) noexcept nogil:
        cdef double best
        return self.best_of_hot(&best, rng) if self.plain else self.best_lazily(rng)

    # This draws from each of the n >= 1 arms listed, and returns the best.
    cdef Py_ssize_t best_among(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil
    # Call this after the arm's posterior changes, or `all_changed` after any number have.
    cdef inline void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        if self.threshold > -INFINITY:
            self.reclassify(arm)

    cdef void all_changed(self) noexcept nogil

    cdef inline void age_arms(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        """Apply any discount that these arms are owed."""
        if self.lagging is not None:
            self.lagging.age_arms(arms, n)

    cdef inline double mass(self, Py_ssize_t arm) noexcept nogil:
        """Return the probability with which the arm must be proposed if it is cold."""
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
            winner = self.hot.order[locate(values, n, best[0], True, rng)]
            self.hot.move(winner, 0)
        return winner

    cdef Py_ssize_t best_lazily(self, Rng *rng) noexcept nogil
    cdef bint passes_thinning(self, Py_ssize_t arm, Rng *rng) noexcept nogil
    cdef void reclassify(self, Py_ssize_t arm) noexcept nogil
    cdef Py_ssize_t best_of_cold(self, Py_ssize_t winner, double *best, Rng *rng) noexcept nogil
    cdef double classify(self, Py_ssize_t arm) noexcept nogil
    cdef void start_over(self) noexcept nogil
    cdef void record(self, double winning) noexcept nogil
    cdef void set_threshold(self, double threshold) noexcept nogil
