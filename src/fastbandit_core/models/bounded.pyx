"""A posterior for rewards in a known range that adapts to their variance."""

from fastbandit_core.models.beta cimport BetaPosterior, prepare_shapes
from fastbandit_core.models.posterior cimport Posterior

cdef double MAX_SIZE = 1e15  # A narrower Beta distribution is past what doubles resolve.


cdef class BoundedPosterior(BetaPosterior):
    """The Beta distribution with the mean and variance of a Bayesian bootstrap of the arm's mean.

    The prior counts as alpha rewards at the top of the range and beta at the bottom. If the
    rewards lie at the ends too, this is the usual Beta posterior; otherwise it is narrower.
    """

    def __init__(self, BetaPosterior plain not None, alpha, beta):
        BetaPosterior.__init__(
            self, plain.n_arms, alpha, beta, plain.low, plain.high, plain.clip, plain.advice
        )
        self.refresh_all()

    cdef void refresh(self, Py_ssize_t arm) noexcept nogil:
        BetaPosterior.refresh(self, arm)
        cdef double size = self.a[arm] + self.b[arm], factor
        cdef double centre = self.a[arm] / size, rest = self.b[arm] / size
        cdef double gap = (self.means[arm] - self.low) / self.scale - centre
        cdef double m2 = (
            self.m2[arm] / (self.scale * self.scale) + self.weights[arm] * gap * gap
            + self.prior_a[arm] * rest * rest + self.prior_b[arm] * centre * centre
        )
        factor = max(min((size + 1) * centre * rest / m2 - 1 / size, MAX_SIZE / size), 1.0)
        self.a[arm] *= factor
        self.b[arm] *= factor
        prepare_shapes(self, arm)

    cdef void refresh_all(self) noexcept nogil:
        Posterior.refresh_all(self)
