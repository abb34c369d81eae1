cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int64_t

from fastbandit_core.base.state cimport Stateful
from fastbandit_core.numerics.moments cimport Moments, mean_square_of, variance_of


cdef enum:
    NOISE_PRIOR_DOF = 2  # `default_noise_variance` counts for this many rows.


# What a learned prior and noise take their scale from. The arms of a PerArm share one.
cdef struct PooledStats:
    Moments rewards
    double noise_variance  # This is pooled over the arms, and is 0 for a lone agent.
    void *guard            # During a long change, refits ask this InterruptGuard about Ctrl-C.


# A feature's scale is the root mean square of its nonzero values. A posterior divides features by
# their scales, so that a prior which treats them alike does not depend on their units.
@cython.final
cdef class FeatureScales(Stateful):
    cdef Py_ssize_t dim
    cdef bint learned                 # If false, every scale stays 1, and nothing is counted.
    cdef double[::1] inverse          # This is 1 / scale as last set, or 0 if it has no scale yet.
    cdef double[::1] sum_squares, n_nonzero
    cdef int64_t n_unseen             # This many features have always been zero.
    cdef int64_t n_rows, n_entries    # These count the nonzero rows, and their nonzero entries.

    # This counts a row, and returns whether it is such an outlier that `refresh` is needed.
    cdef bint add(self, const double *x) noexcept nogil
    # This returns what `add` would, and changes nothing. `work` holds 2 dim numbers.
    cdef bint needs_refresh(self, const double *x, double *work) noexcept nogil
    cdef void refresh(self) noexcept nogil  # This sets `inverse` from the counts.
    # This adds another's counts. `refresh` must follow.
    cdef void merge(
        self, const double[::1] sum_squares, const double[::1] n_nonzero, int64_t n_rows,
        int64_t n_entries,
    ) noexcept


cdef inline bint is_nonzero(double value) noexcept nogil:
    return value * value > 1e-200


cdef inline double inverse_rms(FeatureScales scales, Py_ssize_t j) noexcept nogil:
    return sqrt(scales.n_nonzero[j] / scales.sum_squares[j])


cdef inline double mean_squared_norm(FeatureScales scales) noexcept nogil:
    """For scaled rows, this is also the mean number of nonzero entries."""
    return <double> scales.n_entries / scales.n_rows if scales.n_rows > 0 else 1


cdef inline bint has_outgrown(const Moments *now, const Moments *then) noexcept nogil:
    # Whole-number rewards would hit a round ratio exactly, in some units and not in others.
    return variance_of(now) > 3.7183 * variance_of(then) or (
        mean_square_of(now) > 3.7183 * mean_square_of(then)
    )


cdef inline double extra_dof(double rows, double few) noexcept nogil:
    """Return degrees of freedom that narrow the draws while rows are few, and fall as 1 / rows."""
    return few * few / (few + rows + 1)


cdef inline double default_noise_variance(const Moments *rewards) noexcept nogil:
    """Return the variance to assume before any fit. Equal rewards do not show that it is zero."""
    cdef double mean_square = mean_square_of(rewards), variance = variance_of(rewards)
    if mean_square < 1e-220:
        return 1  # The mean is zero, and a draw about zero chooses alike at any scale.
    return variance if variance > 1e-28 * mean_square else mean_square / rewards.weight


cdef inline keep_moments(Stateful owner, str name, Moments *moments):
    owner.keep_real(name + ".weight", &moments.weight)
    owner.keep_real(name + ".mean", &moments.mean)
    owner.keep_real(name + ".m2", &moments.m2)
