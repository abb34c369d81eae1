from fastbandit_core.base.state cimport Stateful
from fastbandit_core.finite.statistics cimport ArmStatistics
from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.rng cimport Rng


# How a finite-arm agent chooses. The agent sees to labels, checks, statistics, warm-up and
# `explore`, and asks its rule only when every arm on offer is past the warm-up. As it stands,
# this class chooses uniformly.
#
# A list of arms is a pointer to n >= 1 distinct ones, in rising order.
cdef class SamplingRule(Stateful):
    cdef ArmStatistics stats
    cdef Posterior posterior  # This is `stats.posterior`.
    cdef Py_ssize_t n_arms
    cdef double[::1] scratch  # Any method may overwrite these n_arms numbers.

    # A subclass's __init__ may change these five.
    cdef double explore          # With this probability the agent chooses uniformly instead.
    cdef bint separable          # If false, the arms are fixed, and totals and slates are refused.
    cdef bint sees_rewards       # If true, `update` gets every reward, and totals are refused.
    cdef bint wants_probability  # If true, the simulator passes `update` its choice's probability.
    cdef bint counts_pending     # If true, a choice changes the next one's probabilities.

    # These two choose among all the arms, and among those listed.
    cdef Py_ssize_t select(self, Rng *rng) noexcept nogil
    cdef Py_ssize_t select_among(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng
    ) noexcept nogil
    # This sets out[i] to the probability that `select_among` returns arms[i]. Only a Monte Carlo
    # estimate needs the random stream, and it must work on a copy.
    cdef int probabilities(
        self, const Py_ssize_t *arms, Py_ssize_t n, const Rng *rng, double *out
    ) except -1
    # This is the one for arms[position]. Override it if one costs less than all.
    cdef double probability(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t position, const Rng *rng
    ) except -1 nogil
    # `select_top` takes the arms with the highest of these scores. By default they are posterior
    # draws.
    cdef void draw_scores(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil

    # For each reward the agent calls `update` (if `sees_rewards`), adds the reward to `stats`, and
    # calls `arm_changed`. `probability` is 0 if the caller did not give one.
    cdef void update(self, Py_ssize_t arm, double reward, double probability) noexcept nogil
    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil
    # After the last reward of a call, it calls `all_changed` if any number of other arms may have
    # changed too, as under a discount, and then `conclude`.
    cdef void all_changed(self) noexcept nogil
    cdef void conclude(self) noexcept nogil
    # When arms are added or removed, a new rule takes over any data of the old one. Arm i moves to
    # targets[i], unless that is -1. `all_changed` and `conclude` follow.
    cdef void inherit(self, SamplingRule old, const Py_ssize_t[::1] targets) noexcept

    cdef inline double with_exploration(self, double probability, Py_ssize_t n) noexcept nogil:
        """Turn the rule's probability for one of n arms into the agent's."""
        return self.explore / n + (1 - self.explore) * probability
