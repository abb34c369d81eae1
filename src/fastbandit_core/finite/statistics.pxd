cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.base.state cimport Stateful
from fastbandit_core.finite.drift cimport Drift
from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.numerics.subset cimport Subset
from fastbandit_core.rng cimport Rng


# What an agent has seen of its arms. The agent writes it; its rule and its test read it.
@cython.final
cdef class ArmStatistics(Stateful):
    cdef Py_ssize_t n_arms
    cdef const Py_ssize_t[::1] all_arms  # This is 0, 1, ..., for methods that take a list of arms.
    cdef Posterior posterior  # It holds each arm's weight, mean and sum of squared deviations.
    cdef Drift drift          # This is None unless there is a discount or a window.
    cdef int64_t[::1] counts  # Each arm has had this many rewards, forgotten ones included.
    cdef int64_t rounds       # This is the sum of the counts.
    cdef int64_t warmup       # An arm needs this many rewards before the rule may compare it.
    cdef Subset warming       # These arms have fewer.

    cdef set_warmup(self, int64_t warmup)
    # This returns one of the listed arms that is still warming up, or -1 if none is.
    cdef Py_ssize_t choose_warming(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng
    ) noexcept nogil
    # This writes the probabilities of that choice, or returns False if there is none to make.
    cdef bint warming_probabilities(
        self, const Py_ssize_t *arms, Py_ssize_t n, double *out
    ) noexcept
    # This adds checked rewards without refreshing the posterior. There must be no drift.
    cdef void add_batch(self, const Py_ssize_t *arms, const double[::1] rewards) noexcept
    # A new object takes over an old one's data. Arm i moves to targets[i], unless that is -1.
    cdef void inherit(self, ArmStatistics old, const Py_ssize_t[::1] targets) noexcept

    cdef inline bint needs_warmup(self, Py_ssize_t arm) noexcept nogil:
        if self.drift is not None and self.drift.drops_rewards:
            return self.posterior.weights[arm] < self.warmup
        return self.counts[arm] < self.warmup

    cdef inline void check_warmup(self, Py_ssize_t arm) noexcept nogil:
        if self.warmup > 0:
            self.warming.put(arm, self.needs_warmup(arm))

    cdef inline Py_ssize_t add(self, Py_ssize_t arm, double reward) noexcept nogil:
        """Add a checked reward. Return another arm whose statistics changed too, or -1."""
        self.counts[arm] += 1
        self.rounds += 1
        if self.drift is None:
            self.posterior.add(arm, reward, 1)
            if self.counts[arm] == self.warmup:
                self.warming.put(arm, False)
            return -1
        cdef Py_ssize_t other = self.drift.add(arm, reward)
        self.check_warmup(arm)
        if other < 0 or other == arm:
            return -1
        self.check_warmup(other)
        return other
