cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int64_t

from fastbandit_core.base.state cimport Stateful


cdef enum:
    DOUBT = 2  # the rows that `noise_guess` counts for


# The rewards so far.
cdef struct Moments:
    double weight   # their number, less what was forgotten
    double mean
    double squares  # about the mean


# What sets the scale of a learned prior and noise: an agent's own rewards, or in PerArm, all arms'.
cdef struct Pool:
    Moments rewards
    double noise  # the variance that the arms have on the whole; 0 for an agent alone
    void *batch   # the long InterruptGuard that its owner is in, if any: a refit asks it about Ctrl-C


# The unit of each feature: the root mean square of its nonzero values. A posterior works on
# features times `gauge`, so that a prior which treats them alike does not depend on their units.
@cython.final
cdef class Scales(Stateful):
    cdef Py_ssize_t dim
    cdef bint learned         # otherwise every gauge stays 1
    cdef double[::1] gauge    # 1 / unit as last set; 0 for a feature that has always been zero
    cdef double[::1] squares, counts
    cdef int64_t unseen       # how many gauges are 0
    cdef int64_t rows, entries  # that were not zero

    # Count a row in. Return whether it lies so far out that the gauges must be set again.
    cdef bint note(self, const double *x) noexcept nogil
    # Whether `note` would say so. `work` holds 2 dim numbers.
    cdef bint would_regauge(self, const double *x, double *work) noexcept nogil
    cdef void regauge(self) noexcept nogil
    # Count in another's tallies. If they may be far out or new, `regauge` must follow.
    cdef void add(
        self, const double *squares, const double *counts, int64_t rows, int64_t entries
    ) noexcept


cdef inline bint is_seen(double value) noexcept nogil:
    return value * value > 1e-200


cdef inline double unit_gauge(Scales scales, Py_ssize_t j) noexcept nogil:
    return sqrt(scales.counts[j] / scales.squares[j])


cdef inline double row_square(Scales scales) noexcept nogil:
    """The mean squared length of a gauged row, which is its mean number of nonzero entries."""
    return <double> scales.entries / scales.rows if scales.rows > 0 else 1


cdef inline void note_reward(Moments *moments, double reward, double discount) noexcept nogil:
    cdef double gap = reward - moments.mean, kept = discount * moments.weight
    moments.weight = kept + 1
    moments.mean += gap / moments.weight
    moments.squares = discount * moments.squares + gap * gap * (kept / moments.weight)


cdef inline void add_moments(Moments *moments, Moments more) noexcept nogil:
    """With its weight and squares negated, `more` is taken out."""
    cdef double gap = more.mean - moments.mean, weight = moments.weight + more.weight
    if weight <= 0:
        moments[0] = Moments(0, 0, 0)
        return
    cdef double between = gap * gap * (moments.weight * more.weight / weight)
    moments.squares = max(moments.squares + more.squares + between, 0.0)
    moments.mean += gap * (more.weight / weight)
    moments.weight = weight


cdef inline double variance_of(const Moments *moments) noexcept nogil:
    return moments.squares / max(moments.weight, 1.0)


cdef inline double power_of(const Moments *moments) noexcept nogil:
    """The mean square."""
    return moments.mean * moments.mean + variance_of(moments)


cdef inline bint has_outgrown(const Moments *now, const Moments *then) noexcept nogil:
    # Whole-number rewards would hit a round ratio exactly, in some units and not in others.
    return variance_of(now) > 3.7183 * variance_of(then) or power_of(now) > 3.7183 * power_of(then)


cdef inline double holdback(double rows, double few) noexcept nogil:
    """Extra degrees of freedom, which narrow the draws while rows are few and fade as 1 / rows."""
    return few * few / (few + rows + 1)


cdef inline double noise_guess(const Moments *moments) noexcept nogil:
    """The noise variance to assume before any fit. Equal rewards do not show that it is zero."""
    cdef double power = power_of(moments), variance = variance_of(moments)
    if power < 1e-220:
        return 1  # the mean is zero, and a draw about zero chooses alike at any scale
    return variance if variance > 1e-28 * power else power / moments.weight
