"""A posterior for rewards in a known range that adapts to their variance."""

from fastbandit_core.models.beta cimport (
    BetaPosterior, count_successes, envelope_bound, prepare_shapes,
)

cdef double MAX_SIZE = 1e15  # A narrower Beta distribution is past what doubles resolve.


cdef inline void match_moments(BetaPosterior self, Py_ssize_t arm) noexcept nogil:
    count_successes(self, arm)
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


cdef class BoundedPosterior(BetaPosterior):
    """The Beta distribution with the mean and variance of a Bayesian bootstrap of the arm's mean.

    The prior counts as alpha rewards at the top of the range and beta at the bottom. If the
    rewards lie at the ends too, this is the usual Beta posterior; otherwise it is narrower.
    """

    def __init__(self, *arguments):
        BetaPosterior.__init__(self, *arguments)
        self.refresh_all()

    cdef void refresh(self, Py_ssize_t arm) noexcept nogil:
        match_moments(self, arm)
        prepare_shapes(self, arm)

    cdef void refresh_all(self) noexcept nogil:
        cdef Py_ssize_t arm
        for arm in range(self.n_arms):
            match_moments(self, arm)
            self.shapes[2 * arm].offset = 0
        self.all_stale = False

    cdef double discounted_tail_mass(
        self, Py_ssize_t arm, double threshold, double kept
    ) noexcept nogil:
        """As the weight falls, the mean moves in one direction, towards the prior's.

        With s successes, f failures and their m2, prior included, a + b + 1 is
        s f (1 + 1 / (s + f)) / m2. Two of those four factors can lower it, and two can raise it,
        each by no more than the factor `kept`.
        """
        cdef double size = self.a[arm] + self.b[arm], now = self.a[arm] / size
        cdef double prior = self.prior_a[arm] + self.prior_b[arm]
        cdef double later = now + (1 - kept) * (self.prior_a[arm] - now * prior) / (
            prior + kept * self.weights[arm]
        )
        cdef double high = max(now, later), low = min(now, later)
        cdef double least = (size + 1) * kept * kept - 1, most = (size + 1) / (kept * kept) - 1
        return envelope_bound(
            least * high, least * (1 - high), most * high, most * (1 - low), threshold
        )
