"""Upper confidence bounds: KL-UCB, UCB1, MOSS and Bayes-UCB."""

from importlib import import_module

from libc.math cimport INFINITY, exp, log, sqrt

from fastbandit_core.finite.statistics cimport ArmStatistics
from fastbandit_core.models.posterior cimport DensityPeak, Posterior
from fastbandit_core.regret.index cimport Index, IndexRule

from fastbandit_core.base import checks

cdef double UNBOUNDED = checks.LARGEST  # This is the `high` of a model whose means have no limit.


cdef bint same_posterior(Posterior posterior, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
    cdef DensityPeak one = posterior.peak(first), two = posterior.peak(second)
    return one.centre == two.centre and one.width == two.width and one.log_height == two.log_height


cdef class KLBound(Index):
    """The highest mean whose log-likelihood ratio is at most rate * ln t."""

    cdef double rate
    cdef double nearly_top  # Above this, rounding may tie any two indices.

    def __init__(self, Posterior posterior not None, double rate):
        Index.__init__(self, posterior)
        self.rate = rate
        self.homogeneous = posterior.statistics_only = not posterior.learns_noise
        if posterior.high < UNBOUNDED:
            self.ceiling = min(posterior.high, posterior.low + posterior.scale)
        self.nearly_top = self.ceiling - max(1e-9 * posterior.scale, 1e-14 * abs(posterior.low))

    cdef double level_after(self, double rounds) noexcept nogil:
        return log(max(rounds, 1.0))

    cdef double value(self, Py_ssize_t arm, double level) noexcept nogil:
        return self.posterior.upper_bound(arm, self.rate * level)

    cdef double inverse(self, Py_ssize_t arm, double value) noexcept nogil:
        if value > self.nearly_top:
            if self.posterior.means[arm] >= self.nearly_top:
                return 0
            value = self.nearly_top
        return self.posterior.log_likelihood_ratio(arm, value) / self.rate

    cdef double trails_until(self, Py_ssize_t loser, Py_ssize_t winner) noexcept nogil:
        """An arm with more weight and a lower mean trails until both round to the ceiling."""
        if (
            not self.homogeneous
            or self.posterior.weights[loser] < self.posterior.weights[winner]
            or not self.posterior.means[loser] <= self.posterior.means[winner]
        ):
            return 0
        return KLBound.inverse(self, winner, self.ceiling) if self.ceiling < INFINITY else INFINITY

    cdef bint alike(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        # Where the noise is learned, an index depends on more than the weight and the mean.
        return Index.alike(self, first, second) and (
            self.homogeneous or same_posterior(self.posterior, first, second)
        )


cdef class HoeffdingBound(Index):
    """The mean plus sqrt(factor * ln t / weight), for rewards whose noise has a known bound."""

    cdef double factor
    cdef double[::1] widths  # This holds 1 / sqrt(weight) for each arm.

    def __init__(self, Posterior posterior not None, double factor):
        Index.__init__(self, posterior)
        self.factor, self.scan_size, posterior.statistics_only = factor, 32, True
        self.widths = self.keep_derived("widths", posterior.n_arms)

    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        self.widths[arm] = sqrt(1 / self.posterior.weights[arm])

    cdef double level_after(self, double rounds) noexcept nogil:
        return log(max(rounds, 1.0))

    cdef double value(self, Py_ssize_t arm, double level) noexcept nogil:
        return self.posterior.means[arm] + sqrt(self.factor * level) * self.widths[arm]

    cdef void values(
        self, const Py_ssize_t *arms, Py_ssize_t n, double level, double *out
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef double radius = sqrt(self.factor * level)
        for i in range(n):
            out[i] = self.posterior.means[arms[i]] + radius * self.widths[arms[i]]

    cdef double inverse(self, Py_ssize_t arm, double value) noexcept nogil:
        cdef double gap = value - self.posterior.means[arm]
        return gap * gap * (self.posterior.weights[arm] / self.factor)

    cdef double trails_until(self, Py_ssize_t loser, Py_ssize_t winner) noexcept nogil:
        """Both indices are straight lines in the square root of the level."""
        cdef double lead = self.posterior.means[winner] - self.posterior.means[loser]
        cdef double gain = sqrt(self.factor) * (self.widths[loser] - self.widths[winner])
        return (1 - 1e-6) * (lead / gain) * (lead / gain) if gain > 0 else INFINITY


cdef class MinimaxBound(Index):
    """Another bound, with each arm's level lowered by ln(K * weight), as in MOSS."""

    cdef Index bound
    cdef double horizon  # This is 0 if the horizon is not known.

    def __init__(self, Index bound not None, double horizon):
        Index.__init__(self, bound.posterior)
        self.bound, self.horizon, self.homogeneous = self.keep_part("bound", bound), horizon, False

    cdef inline double handicap(self, Py_ssize_t arm) noexcept nogil:
        return log(self.posterior.n_arms * self.posterior.weights[arm])

    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        self.bound.arm_changed(arm)

    cdef double level_after(self, double rounds) noexcept nogil:
        return self.bound.level_after(max(rounds, self.horizon))

    cdef double value(self, Py_ssize_t arm, double level) noexcept nogil:
        return self.bound.value(arm, max(level - self.handicap(arm), 0.0))

    cdef double inverse(self, Py_ssize_t arm, double value) noexcept nogil:
        return self.bound.inverse(arm, value) + self.handicap(arm)

    cdef bint alike(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        return self.bound.alike(first, second)


cdef class PosteriorQuantile(Index):
    """The value that the arm's mean exceeds with posterior probability exp(-level)."""

    def __init__(self, posterior):
        # Importing this module provides the special functions that `quantile` calls.
        import_module("fastbandit_core.models.special")
        Index.__init__(self, posterior)
        self.homogeneous = False

    cdef double level_after(self, double rounds) noexcept nogil:
        return log(max(rounds + 1, 2.0))

    cdef double value(self, Py_ssize_t arm, double level) noexcept nogil:
        return self.posterior.quantile(arm, exp(-level))

    cdef double inverse(self, Py_ssize_t arm, double value) noexcept nogil:
        return -log(self.posterior.survival(arm, value))

    cdef bint alike(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        return same_posterior(self.posterior, first, second)


cdef double read_exploration(dict settings) except -1:
    rate = checks.positive("exploration", settings["exploration"])
    settings["exploration"] = checks.real("exploration", rate, 1e-6, 1e6)
    return rate


cdef Index ucb1_bound(Posterior posterior, double rate):
    """A model with no bound on its noise falls back on its own divergence."""
    cdef double factor = rate * posterior.scale * posterior.scale
    return HoeffdingBound(posterior, factor) if factor > 0 else KLBound(posterior, rate / 2)


def kl_ucb(ArmStatistics stats not None, dict settings not None):
    return IndexRule(stats, settings, KLBound(stats.posterior, read_exploration(settings)), 1)


def ucb(ArmStatistics stats not None, dict settings not None):
    return IndexRule(stats, settings, ucb1_bound(stats.posterior, read_exploration(settings)), 1)


def moss(ArmStatistics stats not None, dict settings not None):
    if settings["horizon"] is not None:
        settings["horizon"] = checks.count("horizon", settings["horizon"])
    # A range of 1 bounds the noise as a sigma of 1/2 does.
    rate = read_exploration(settings) * (4 if stats.posterior.high == UNBOUNDED else 1)
    index = MinimaxBound(ucb1_bound(stats.posterior, rate), settings["horizon"] or 0)
    return IndexRule(stats, settings, index, 1)


def bayes_ucb(ArmStatistics stats not None, dict settings not None):
    return IndexRule(stats, settings, PosteriorQuantile(stats.posterior), 0)
