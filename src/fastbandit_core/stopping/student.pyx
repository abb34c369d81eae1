"""Evidence from Gaussian rewards of unknown noise: mixtures that do not depend on the scale."""

from libc.math cimport expm1, sqrt

from fastbandit_core.stopping.likelihood cimport (
    MAX_BETS, PairwiseGLR, Likelihood, SampleMoments, gaussian_glr, log_one_plus,
)
from fastbandit_core.models.student cimport StudentPosterior


cdef inline double tempered(double cost, double weight) noexcept nogil:
    """What a cost becomes when the variance may grow to explain the same gap."""
    return weight / 2 * log_one_plus(2 * cost / weight)


cdef class StudentLikelihood(Likelihood):
    # Not state: for each side, the last weight seen, and the bets' terms that follow from it.
    cdef double seen[2]
    cdef double prices[2][MAX_BETS]
    cdef double trusts[2][MAX_BETS]

    def __init__(self, StudentPosterior posterior not None):
        Likelihood.__init__(self, posterior)
        self.exact = self.paired = False
        self.coupling, self.n_bets = 0, 12
        for k in range(self.n_bets):
            self.bets[k] = 4.0 ** k  # here the precision of a normal prior on mean / sigma
            self.stakes[k] = 1 / ((k + 3) * (k + 4) * (1.0 / 3 - 1.0 / 15))

    cdef SampleMoments moments(self, Py_ssize_t arm) noexcept nogil:
        cdef double variance = (<StudentPosterior> self.posterior).noise_variance(arm)
        return SampleMoments(self.posterior.weights[arm], self.posterior.means[arm], variance)

    cdef PairwiseGLR glr(self, Py_ssize_t high, Py_ssize_t low, double shift) noexcept nogil:
        """The least of three explanations: both means moved, or only one of them."""
        cdef SampleMoments sample = StudentLikelihood.moments(self, high)
        cdef PairwiseGLR both = gaussian_glr(sample, StudentLikelihood.moments(self, low), shift), best
        cdef double first = self.posterior.weights[high], second = self.posterior.weights[low]
        cdef double own, cost
        if both.value == 0:
            return both
        own = tempered(both.value * both.share, first)
        cost = own + tempered(both.value * (1 - both.share), second)
        best = PairwiseGLR(cost, own / cost if cost > 0 else both.share)
        # A logarithm grows so slowly that the arm with fewer rewards may take the whole gap.
        if both.value > min(first, second) / 4:
            cost = tempered(both.value / both.share, first)
            if cost < best.value:
                best = PairwiseGLR(cost, 1)
            cost = tempered(both.value / (1 - both.share), second)
            if cost < best.value:
                best = PairwiseGLR(cost, 0)
        return best

    cdef double glr_lower_bound(self, SampleMoments high, SampleMoments low, double shift) noexcept nogil:
        """Tempering is concave, and takes the most from the lighter arm."""
        cdef double cost = gaussian_glr(high, low, shift).value
        return tempered(cost, min(high.weight, low.weight)) if cost > 0 else 0

    cdef double confidence_bound(self, const SampleMoments *sample, double level, double side) noexcept nogil:
        cdef double growth = expm1(min(2 * level / sample.weight, 200))
        return sample.mean + side * sqrt(sample.variance * growth)

    cdef void log_wealth(
        self, Py_ssize_t arm, double x, double side, double *logs, double *slopes
    ) noexcept nogil:
        cdef int k
        cdef double weight = self.posterior.weights[arm], spread = self.posterior.m2[arm]
        cdef double gap = max(side * (self.posterior.means[arm] - x), 0.0)
        cdef double explained = weight * gap * gap
        explained = explained / (explained + spread) if explained > 0 else 0
        cdef double *prices = self.prices[side < 0]
        cdef double *trusts = self.trusts[side < 0]
        if self.seen[side < 0] != weight:
            self.seen[side < 0] = weight
            for k in range(self.n_bets):
                prices[k] = log_one_plus(weight / self.bets[k])
                trusts[k] = weight / (weight + self.bets[k])
        for k in range(self.n_bets):
            logs[k] = -(prices[k] + weight * log_one_plus(-explained * trusts[k])) / 2
            slopes[k] = 0
