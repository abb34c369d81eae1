from libc.stdint cimport int64_t

from fastbandit_core.rng cimport Rng
from fastbandit_core.base.state cimport Stateful


# Where an arm's posterior lies, on a scale on which it is smooth and has one peak.
cdef struct DensityPeak:
    double centre
    double width       # the density changes little over this distance
    double log_height  # of the density at the centre


cdef enum:
    NODES = 16


# Steps from one point on that scale, and room for what a model finds common to all arms there.
cdef struct QuadraturePanel:
    double steps[NODES]
    double common[2][NODES]


# One agent's statistics of its arms, and a reward model's belief given them. A model subclasses
# this, fills in the second group of methods, and is then usable by every finite-arm agent.
cdef class Posterior(Stateful):
    cdef Py_ssize_t n_arms
    cdef double low, high     # the rewards that the model takes
    cdef bint clip            # others are moved into that range, not refused
    cdef str advice           # what to tell the user when one is refused
    cdef double scale         # a known bound on the noise, for UCB; 0 if there is none
    cdef int64_t warmup       # rewards that an arm needs before it can be drawn
    cdef double draw_cost     # roughly, in nanoseconds: it tells LazyArgmaxSampler what is worth skipping
    cdef bint learns_noise    # it needs the spreads, and `track_range`
    cdef bint statistics_only            # the agent reads only the statistics, so `refresh` is skipped
    cdef bint all_stale         # a reward changed other arms' posteriors too; see `refresh_all`
    cdef double[::1] weights  # the number of rewards held, less any discount
    cdef double[::1] totals   # their sum is totals + carries, so that a large offset loses nothing
    cdef double[::1] compensation
    cdef double[::1] means    # 0 for an arm with no rewards
    cdef double[::1] m2  # sum of squared deviations from the mean

    cdef void add(self, Py_ssize_t arm, double reward, double weight) noexcept nogil
    cdef void track_range(self, const double *rewards, Py_ssize_t n) noexcept nogil
    cdef void inherit(self, Posterior old) noexcept nogil  # whatever belongs to no one arm
    cdef void clear(self, Py_ssize_t arm) noexcept nogil
    cdef void refresh_all(self) noexcept nogil

    # Bring the arm's cached parameters into line with its statistics.
    cdef void refresh(self, Py_ssize_t arm) noexcept nogil
    # Draw the mean of each listed arm, on any rising scale that all arms share.
    cdef void draw(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng, double *out) noexcept nogil
    # The mass q of an envelope over the draws above `threshold`; 1 if there is no useful one.
    cdef double tail_mass(self, Py_ssize_t arm, double threshold) noexcept nogil
    # No less than that mass, for as long as the arm's rewards keep `kept` of their weight. Fading
    # only raises the normaliser, so a log density rises by at most (1 - kept) times the evidence.
    cdef double discounted_tail_mass(self, Py_ssize_t arm, double threshold, double kept) noexcept nogil
    # Propose from the envelope: a draw above the threshold, or -inf if it is rejected. Done with
    # chance q, this gives exactly the arm's law above the threshold. Values up to `best` cannot
    # win, and may be returned untested.
    cdef double draw_tail(
        self, Py_ssize_t arm, double threshold, double best, Rng *rng
    ) noexcept nogil
    cdef DensityPeak peak(self, Py_ssize_t arm) noexcept nogil
    # The log of the density at centre + offset, less its log at the centre.
    cdef double log_density_ratio(self, Py_ssize_t arm, double offset) noexcept nogil
    # The same at offset + each step, for any arm once `prepare_panel` has seen centre + offset.
    cdef void prepare_panel(self, double point, QuadraturePanel *panel) noexcept nogil
    cdef void log_density_ratios(
        self, Py_ssize_t arm, double offset, const QuadraturePanel *panel, double *out
    ) noexcept nogil
    # The log-likelihood ratio against the mean being `mean`: N d(m, mean), d the KL divergence.
    cdef double log_likelihood_ratio(self, Py_ssize_t arm, double mean) noexcept nogil
    # The largest mean against which the evidence is at most `level`.
    cdef double upper_bound(self, Py_ssize_t arm, double level) noexcept nogil
    # The posterior chance that the mean exceeds `mean`, and the inverse. These two need `special`.
    cdef double survival(self, Py_ssize_t arm, double mean) noexcept nogil
    cdef double quantile(self, Py_ssize_t arm, double survival) noexcept nogil


# SciPy's distribution functions. Importing models.special fills them in: SciPy loads slowly.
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
    """The rounding error of before + term."""
    cdef double total = before + term, taken = total - before
    return (before - (total - taken)) + (term - taken)


cdef inline void add_totals(
    Posterior posterior, Py_ssize_t arm, double weight, double total, double spread
) noexcept nogil:
    """Count in `weight` rewards at once, given their total and their own spread.

    `refresh` must follow, and `track_range` have seen the rewards or others that span them.
    """
    cdef double before = posterior.weights[arm], held = before + weight
    cdef double excess = total - weight * posterior.means[arm]
    cdef double carry = posterior.compensation[arm] + rounding_error(posterior.totals[arm], total)
    total += posterior.totals[arm]
    posterior.m2[arm] += spread + excess * excess * (before / (weight * held))
    posterior.weights[arm], posterior.totals[arm], posterior.compensation[arm] = held, total, carry
    posterior.means[arm] = (total + carry) / held


cdef inline void scale_weight(Posterior posterior, Py_ssize_t arm, double factor) noexcept nogil:
    """Multiply the weight of the arm's rewards so far by `factor`. `refresh` must follow."""
    posterior.weights[arm] *= factor
    posterior.totals[arm] *= factor
    posterior.compensation[arm] *= factor
    posterior.m2[arm] *= factor


cdef double stirling_rest(double x) noexcept nogil
