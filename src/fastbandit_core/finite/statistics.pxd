cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.base.state cimport Stateful
from fastbandit_core.finite.drift cimport Drift
from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.numerics.subset cimport Subset
from fastbandit_core.rng cimport Rng


# What an agent has seen of its arms. The agent writes it; its rule and its test read it.
#
# An arm is warming until it has the rewards that the rule needs, and is then ready. A warming arm
# is due until it has been chosen once for each reward that it lacks, and is then waiting. Due arms
# are chosen first. Otherwise each waiting arm has a fixed share, and the rule gets the rest.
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
    # The next three exist only if there is a warm-up.
    cdef Subset due
    cdef int64_t[::1] planned  # An arm's count will reach this when its warm-up rewards are in.
    cdef Py_ssize_t[::1] ready  # This is scratch space for a list of the ready arms on offer.

    cdef set_warmup(self, int64_t warmup)
    # The next five may be called only while some arm is warming.
    # This chooses one of the listed arms that is warming, or returns -1 to leave it to the rule.
    cdef Py_ssize_t choose_warming(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng
    ) noexcept nogil
    # This writes the probabilities of that choice, and returns the probability of -1.
    cdef double warming_probabilities(
        self, const Py_ssize_t *arms, Py_ssize_t n, double *out
    ) noexcept
    # This overwrites the warming arms' scores for a slate. The due arms come first, or else the
    # one that `choose_warming` picks. Other waiting arms come last.
    cdef void score_warming(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng, double *scores
    ) noexcept
    # This copies the listed arms that are ready to `ready`, and returns their number.
    cdef Py_ssize_t list_ready(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil
    cdef void add_choice(self, Py_ssize_t arm) noexcept nogil
    # This adds checked rewards without refreshing the posterior. There must be no drift.
    cdef void add_batch(self, const Py_ssize_t *arms, const double[::1] rewards) noexcept
    # A new object takes over an old one's data. Arm i moves to targets[i], unless that is -1.
    cdef void inherit(self, ArmStatistics old, const Py_ssize_t[::1] targets) noexcept

    cdef inline int64_t lacking(self, Py_ssize_t arm) noexcept nogil:
        """Return how many more rewards the arm needs. It is 0 or less if the arm is ready."""
        if self.drift is not None and self.drift.drops_rewards:
            return self.warmup - <int64_t> self.posterior.weights[arm]
        return self.warmup - self.counts[arm]

    cdef inline bint is_due(self, Py_ssize_t arm) noexcept nogil:
        return self.lacking(arm) > max(self.planned[arm] - self.counts[arm], 0)

    cdef inline void check_warmup(self, Py_ssize_t arm) noexcept nogil:
        if self.warmup > 0 and (self.warming.size > 0 or self.lacking(arm) > 0):
            self.warming.put(arm, self.lacking(arm) > 0)
            self.due.put(arm, self.is_due(arm))

    cdef inline Py_ssize_t add(self, Py_ssize_t arm, double reward) noexcept nogil:
        """Add a checked reward. Return another arm whose statistics changed too, or -1."""
        self.counts[arm] += 1
        self.rounds += 1
        if self.drift is None:
            self.posterior.add(arm, reward, 1)
            if self.counts[arm] == self.warmup:
                self.check_warmup(arm)
            return -1
        cdef Py_ssize_t other = self.drift.add(arm, reward)
        self.check_warmup(arm)
        if other < 0 or other == arm:
            return -1
        self.check_warmup(other)
        return other
