from libc.stdint cimport int64_t

from fastbandit_core.rng cimport Rng
from fastbandit_core.base.state cimport Stateful


# The mode of an arm's posterior, on a scale on which the density is smooth and unimodal.
cdef struct DensityPeak:
    double centre
    double width       # The density changes little over this distance.
    double log_height  # This is the log density at the centre.


cdef enum:
    NODES = 16


# The Gauss-Legendre nodes of one interval on that scale.
cdef struct QuadraturePanel:
    double steps[NODES]      # These are the nodes' offsets from one end of the interval.
    double common[2][NODES]  # A model may keep here the terms that all arms share.


# The sufficient statistics of each arm's rewards, and the posterior of each arm's mean. A reward
# model subclasses this and fills in the second group of methods. Every finite-arm agent can then
# use it.
cdef class Posterior(Stateful):
    cdef Py_ssize_t n_arms
    cdef double low, high      # The model accepts rewards in this range.
    cdef bint clip             # True if other rewards are clipped to the range, and not refused.
    cdef str advice            # This is shown to the user when a reward is refused.
    cdef double scale          # UCB takes this as the known scale of the noise. It is 0 if unknown.
    cdef int64_t warmup        # An arm needs this many rewards before it can be drawn.
    cdef double draw_cost      # A draw takes about this many nanoseconds; see LazyArgmaxSampler.
    cdef bint learns_noise     # True if the model needs `m2` and calls to `track_range`.
    cdef bint statistics_only  # True if the agent reads only statistics, so `refresh` is skipped.
    cdef bint all_stale        # True if a reward changed other arms too, until `refresh_all` runs.
    cdef double[::1] weights   # These count each arm's rewards, after any discount.
    # The rewards add up to totals + compensation. This compensated (Kahan) sum loses no digits
    # when the rewards have a large offset.
    cdef double[::1] totals, compensation
    cdef double[::1] means     # The sample mean of an arm with no rewards is 0.
    cdef double[::1] m2        # These are Welford's sums of squared deviations from the mean.

    # A weight of 1 adds the reward, and a weight of -1 removes it again.
    cdef void add(self, Py_ssize_t arm, double reward, double weight) noexcept nogil
    # A model that learns the noise also keeps the range of all arms' rewards. A window sets that
    # range. A discount shrinks it towards each new reward, and later calls `cover_means`.
    cdef void track_range(self, const double *rewards, Py_ssize_t n) noexcept nogil
    cdef void set_range(self, double least, double greatest) noexcept nogil
    cdef void shrink_range(self, double reward, double factor) noexcept nogil
    cdef void cover_means(self) noexcept nogil
    # This takes over the range, once the arms have been copied. `is_whole` is false if some of the
    # old rewards were left behind.
    cdef void inherit(self, Posterior old, bint is_whole) noexcept nogil
    cdef void clear(self, Py_ssize_t arm) noexcept nogil
    cdef void refresh_all(self) noexcept nogil

    # Work out the arm's posterior parameters from its statistics.
    cdef void refresh(self, Py_ssize_t arm) noexcept nogil
    # Draw the mean of each listed arm, on any increasing scale that all arms share.
    cdef void draw(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng, double *out) noexcept nogil
    # Return the mass q of a rejection-sampling envelope over the draws above `threshold`, or 1 if
    # there is no useful envelope.
    cdef double tail_mass(self, Py_ssize_t arm, double threshold) noexcept nogil
    # Return a bound on q that holds while the arm's rewards keep the fraction `kept` of their
    # weight. Discounting only raises the normalising constant, so a log density rises by at most
    # (1 - kept) times the log-likelihood ratio.
    cdef double discounted_tail_mass(
        self, Py_ssize_t arm, double threshold, double kept
    ) noexcept nogil
    # Propose a draw from the envelope, and return it, or -inf if it is rejected. Calling this with
    # probability q gives exactly the arm's distribution above the threshold. Values up to `best`
    # cannot win, so they may be returned untested.
    cdef double draw_tail(
        self, Py_ssize_t arm, double threshold, double best, Rng *rng
    ) noexcept nogil
    cdef DensityPeak peak(self, Py_ssize_t arm) noexcept nogil
    # Return the log density at centre + offset, minus the log density at the centre.
    cdef double log_density_ratio(self, Py_ssize_t arm, double offset) noexcept nogil
    # After `prepare_panel` has been given the point centre + offset, `log_density_ratios` writes
    # that ratio at offset + step for each of the panel's steps. One panel serves every arm.
    cdef void prepare_panel(self, double point, QuadraturePanel *panel) noexcept nogil
    cdef void log_density_ratios(
        self, Py_ssize_t arm, double offset, const QuadraturePanel *panel, double *out
    ) noexcept nogil
    # Return N KL(m, mean), where the arm has N rewards with sample mean m.
    cdef double log_likelihood_ratio(self, Py_ssize_t arm, double mean) noexcept nogil
    # Return the KL-UCB index: the largest mean whose log-likelihood ratio is at most `level`.
    cdef double upper_bound(self, Py_ssize_t arm, double level) noexcept nogil
    # These are the posterior probability that the arm's mean exceeds `mean`, and its inverse.
    # Import models.special before calling either.
    cdef double survival(self, Py_ssize_t arm, double mean) noexcept nogil
    cdef double quantile(self, Py_ssize_t arm, double survival) noexcept nogil


# SciPy's distribution functions. SciPy loads slowly, so they are unset until models.special loads.
cdef struct Special:
    double (*beta_cdf)(double a, double b, double x) noexcept nogil
    double (*beta_quantile)(double a, double b, double p) noexcept nogil
    double (*gamma_survival)(double shape, double x) noexcept nogil
    double (*gamma_survival_inverse)(double shape, double p) noexcept nogil
    double (*student_cdf)(double freedom, double t) noexcept nogil
    double (*student_quantile)(double freedom, double p) noexcept nogil
    double (*normal_quantile)(double p) noexcept nogil


cdef Special special


cdef inline double rounding_error(double before, double term) noexcept nogil:
    """Return the exact rounding error of before + term, by Knuth's TwoSum."""
    cdef double total = before + term, taken = total - before
    return (before - (total - taken)) + (term - taken)


cdef inline void add_totals(
    Posterior posterior, Py_ssize_t arm, double weight, double total, double m2
) noexcept nogil:
    """Add `weight` rewards with this total and m2, by Chan's pairwise form of Welford's update.

    `track_range` must have seen these rewards, or others that span them. `refresh` must follow.
    """
    cdef double before = posterior.weights[arm], after = before + weight
    cdef double excess = total - weight * posterior.means[arm]
    cdef double error = posterior.compensation[arm] + rounding_error(posterior.totals[arm], total)
    total += posterior.totals[arm]
    posterior.m2[arm] += m2 + excess * excess * (before / (weight * after))
    posterior.weights[arm], posterior.totals[arm], posterior.compensation[arm] = after, total, error
    posterior.means[arm] = (total + error) / after


cdef inline void scale_weight(Posterior posterior, Py_ssize_t arm, double factor) noexcept nogil:
    """Multiply the weight of the arm's rewards so far by `factor`. `refresh` must follow."""
    posterior.weights[arm] *= factor
    posterior.totals[arm] *= factor
    posterior.compensation[arm] *= factor
    posterior.m2[arm] *= factor


# Return ln Gamma(x) minus Stirling's approximation. Densities built on it stay accurate at huge
# counts, where a difference of lgammas would cancel.
cdef double stirling_error(double x) noexcept nogil
