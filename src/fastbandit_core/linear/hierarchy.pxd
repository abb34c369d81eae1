# The model behind the default prior, which docs/contexts.md states. Each arm has a noise variance,
# a level (its mean reward in the mean context) and a variance for its slopes. All the arms' rewards
# set a common value for each, and an arm departs from that as far as its own rewards give evidence.

from libc.stdint cimport int64_t

from fastbandit_core.numerics.moments cimport Moments, mean_square_of, variance_of


# The rewards of one arm, or of all of them.
cdef struct Tally:
    int64_t count  # This counts the rewards, forgotten or not.
    Moments rewards
    double least, greatest


# What least squares shows of one arm, or the sum of that over arms.
cdef struct Evidence:
    double residual, dof  # These are the residual sum of squares and its degrees of freedom.
    double excess         # Its expectation is `dof` times the variance that the slopes explain.
    double excess_sd      # This is the standard deviation of `excess` if they explain none.


# What the arms have in common.
cdef struct Pool:
    double noise_variance
    double level           # This is the mean of all rewards, or 0 if no feature is constant.
    double spread          # This is the largest squared departure of an arm from that level.
    double signal          # A typical row's slopes add this variance to its mean reward.
    double rows_per_event


# One arm's prior.
cdef struct Prior:
    double noise_variance
    double slope_variance  # This is for one centred and scaled feature.
    double rare_variance   # Over one more than a feature's count of values, this is added for it.
    double level, level_variance


# `centred` is true if a feature is constant. `sigma` is 0 if the noise is learned.
cdef Evidence evidence_of(
    const Moments *rewards, double residual, double rank, bint centred
) noexcept nogil
cdef void add_evidence(Evidence *total, Evidence more) noexcept nogil
# This leaves `spread` at 0. Raise it to the `squared_departure` of each arm.
cdef Pool pool_of(const Tally *tally, Evidence total, double sigma, bint centred) noexcept nogil
cdef double squared_departure(const Pool *pool, const Moments *rewards) noexcept nogil
cdef Prior prior_of_arm(
    const Pool *pool, const Moments *rewards, Evidence own, double sigma, double n_slopes
) noexcept nogil
# A lone agent chooses its own rows, so they say little of the options that it has not tried.
cdef Prior lone_prior(const Pool *pool, const Moments *rewards, double n_slopes) noexcept nogil
cdef double rows_for_pool(const Tally *tally) noexcept nogil  # The pool counts for this many.
# Draws from the whole posterior of many weights explore for too long. While an arm has few rows to
# a feature, their variance is multiplied by this. `other_rows` are those of the other arms.
cdef double narrowing(double rows, double other_rows, double n_features) noexcept nogil


cdef inline double extra_dof(double rows, double few) noexcept nogil:
    """Return degrees of freedom that narrow the draws while rows are few, and fall as 1 / rows."""
    return few * few / (few + rows + 1)


cdef inline bint has_outgrown(const Moments *now, const Moments *then) noexcept nogil:
    # Whole-number rewards would hit a round ratio exactly, in some units and not in others.
    return variance_of(now) > 3.7183 * variance_of(then) or (
        mean_square_of(now) > 3.7183 * mean_square_of(then)
    )


cdef inline double default_noise_variance(const Moments *rewards) noexcept nogil:
    """Return the variance to assume before any fit. Equal rewards do not show that it is zero."""
    cdef double mean_square = mean_square_of(rewards), variance = variance_of(rewards)
    if mean_square < 1e-220:
        return 1  # The mean is zero, and a draw about zero chooses alike at any scale.
    return variance if variance > 1e-28 * mean_square else mean_square / rewards.weight


cdef inline double reward_scale(const Moments *rewards, double sigma) noexcept nogil:
    """Return the rewards' mean square, or the given noise variance if that is larger."""
    cdef double mean_square = max(mean_square_of(rewards), sigma * sigma)
    return mean_square if mean_square >= 1e-220 else 1


cdef inline void add_range(Tally *tally, double least, double greatest) noexcept nogil:
    """Call this before the count rises."""
    tally.least = min(tally.least, least) if tally.count else least
    tally.greatest = max(tally.greatest, greatest) if tally.count else greatest
