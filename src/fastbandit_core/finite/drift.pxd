from fastbandit_core.base.state cimport Stateful
from fastbandit_core.models.posterior cimport Posterior


# A way to forget old rewards. Rewards reach the posterior through it.
cdef class Drift(Stateful):
    cdef Posterior posterior
    cdef bint drops_rewards  # This is true if an arm can be left with no rewards at all.
    cdef Py_ssize_t length   # If so, it holds at most this many.
    cdef double weight       # This is the total weight of the rewards that are held.
    cdef double inflation    # The posterior's weights are too large by this factor.

    cdef require_room(self, Py_ssize_t n_rewards)  # This raises unless it can hold more than that.
    # A rule that reads only the means, or that allows for `inflation`, may call this when built.
    cdef void allow_inflation(self) noexcept
    # A rule that will call `age_arms` before it reads any arm may call this instead. It returns
    # whether arms will lag.
    cdef bint allow_lag(self) noexcept
    cdef void age_arms(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil
    # A lagging arm keeps at least this share of its weight until it, or every arm, is changed.
    cdef double kept(self, Py_ssize_t arm) noexcept nogil
    # This adds a reward. It returns another arm whose statistics changed, or -1.
    cdef Py_ssize_t add(self, Py_ssize_t arm, double reward) noexcept nogil
    # This finishes what `add` put off. It returns whether every arm may have changed.
    cdef bint catch_up(self) noexcept nogil
    cdef void inherit(self, Drift old, const Py_ssize_t[::1] targets) noexcept


# This copies the statistics of each old arm i to targets[i], unless that is -1, and the range of
# their rewards.
cdef void copy_arms(Posterior new, Posterior old, const Py_ssize_t[::1] targets) noexcept
cdef Drift make_drift(Posterior posterior, dict settings)  # It is None if nothing is forgotten.
