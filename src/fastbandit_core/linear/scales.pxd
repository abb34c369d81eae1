cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int64_t

from fastbandit_core.base.state cimport Stateful
from fastbandit_core.numerics.moments cimport Moments, mean_square_of, variance_of


cdef enum:
    DOUBT = 2  # the rows that `noise_guess` counts for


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


cdef inline bint has_outgrown(const Moments *now, const Moments *then) noexcept nogil:
    # Whole-number rewards would hit a round ratio exactly, in some units and not in others.
    return variance_of(now) > 3.7183 * variance_of(then) or mean_square_of(now) > 3.7183 * mean_square_of(then)


cdef inline double holdback(double rows, double few) noexcept nogil:
    """Extra degrees of freedom, which narrow the draws while rows are few and fade as 1 / rows."""
    return few * few / (few + rows + 1)


cdef inline double noise_guess(const Moments *moments) noexcept nogil:
    """The noise variance to assume before any fit. Equal rewards do not show that it is zero."""
    cdef double power = mean_square_of(moments), variance = variance_of(moments)
    if power < 1e-220:
        return 1  # the mean is zero, and a draw about zero chooses alike at any scale
    return variance if variance > 1e-28 * power else power / moments.weight


cdef inline keep_moments(Stateful owner, str name, Moments *moments):
    owner.keep_real(name + ".weight", &moments.weight)
    owner.keep_real(name + ".mean", &moments.mean)
    owner.keep_real(name + ".m2", &moments.m2)
