"""Upper confidence bounds: UCB1, MOSS, KL-UCB and Bayes-UCB."""

from importlib import import_module

from libc.math cimport INFINITY, exp, log, sqrt

from fastbandit_core.numerics.argmax cimport random_match
from fastbandit_core.models.posterior cimport DensityPeak, Posterior
from fastbandit_core.regret.index cimport IndexPolicy

from fastbandit_core.base import checks

cdef double UNBOUNDED = checks.LARGEST  # the `high` of a model whose means have no limit
cdef Py_ssize_t FEW = 32  # arms, which are quicker to scan than the tournament is to replay


cdef bint same_belief(Posterior posterior, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    cdef DensityPeak one = posterior.peak(a), two = posterior.peak(b)
    return one.centre == two.centre and one.width == two.width and one.log_height == two.log_height


cdef inline double bound(double mean, double width, double square) noexcept nogil:
    return mean + sqrt(square) * width


cdef class KLUCB(IndexPolicy):
    """The highest mean against which the evidence is at most rate * level."""

    cdef double rate, nearly_top

    cdef build(self):
        self.build_arms(1)
        self.posterior.statistics_only = not self.posterior.learns_noise
        self.rate = checks.positive("exploration", self.settings["exploration"])
        self.settings["exploration"] = checks.real("exploration", self.rate, 1e-6, 1e6)
        cdef double low = self.posterior.low
        if self.posterior.high < UNBOUNDED:
            self.ceiling = min(self.posterior.high, low + self.posterior.scale)
        self.nearly_top = self.ceiling - max(1e-9 * self.posterior.scale, 1e-14 * abs(low))
        self.homogeneous = self.is_homogeneous()
        self.build_tournament()

    cdef bint is_homogeneous(self) noexcept:
        return not self.posterior.learns_noise

    cdef double index(self, Py_ssize_t arm, double level) noexcept nogil:
        return self.posterior.upper_bound(arm, self.rate * level)

    cdef double reaches(self, Py_ssize_t arm, double value) noexcept nogil:
        if value > self.nearly_top:  # from there on, rounding may tie any two indices
            if self.posterior.means[arm] >= self.nearly_top:
                return 0
            value = self.nearly_top
        return self.posterior.log_likelihood_ratio(arm, value) / self.rate

    cdef double trails_until(self, Py_ssize_t loser, Py_ssize_t winner) noexcept nogil:
        """With more pulls and a lower mean, until both indices round to the top of the range."""
        if (
            not self.homogeneous
            or self.posterior.weights[loser] < self.posterior.weights[winner]
            or not self.posterior.means[loser] <= self.posterior.means[winner]
        ):
            return 0
        return KLUCB.reaches(self, winner, self.ceiling) if self.ceiling < INFINITY else INFINITY

    cdef bint alike(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        # Where the noise is learned, an index depends on more than the pulls and the mean.
        return IndexPolicy.alike(self, a, b) and (
            not self.posterior.learns_noise or same_belief(self.posterior, a, b)
        )


cdef class UCB(KLUCB):
    """KL-UCB with the Gaussian divergence in place of the model's, where that bounds the noise."""

    cdef double square  # the radius squared, at level 1 after one pull; 0 if there is no bound
    cdef double[::1] widths  # 1 / sqrt(weight)
    cdef bint few            # a scan takes the tournament's place

    cdef build(self):
        KLUCB.build(self)
        self.square = self.rate * self.posterior.scale * self.posterior.scale
        self.rate, self.ceiling = self.rate / 2, INFINITY
        self.few = self.n_arms <= FEW and self.square > 0 and self.homogeneous

    cdef build_tournament(self):
        self.widths = self.keep_derived("widths", self.n_arms)
        KLUCB.build_tournament(self)

    cdef int validate_state(self) except -1:
        cdef Py_ssize_t arm
        KLUCB.validate_state(self)
        self.measure(0, self.n_arms)
        for arm in range(self.n_arms if self.square > 0 else 0):
            if self.levels[arm] == self.level:  # another release's rounding would break ties
                self.values[arm] = self.index(arm, self.level)
        return 0

    cdef inline void measure(self, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
        cdef Py_ssize_t arm
        for arm in range(first, end):
            self.widths[arm] = sqrt(1 / self.posterior.weights[arm])

    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        self.measure(arm, arm + 1)
        KLUCB.arm_changed(self, arm)

    cdef void all_changed(self) noexcept nogil:
        self.measure(0, self.n_arms)
        KLUCB.all_changed(self)

    cdef inline double scan(self) noexcept nogil:
        """Put every index in the scratch, and return the highest."""
        cdef Py_ssize_t arm
        cdef double *scores = &self.scratch[0]
        cdef double square = self.square * self.level, top = -INFINITY
        for arm in range(self.n_arms):  # not `indices`: vector loads would stall on the last update
            scores[arm] = bound(self.posterior.means[arm], self.widths[arm], square)
            top = max(scores[arm], top)
        return top

    cdef Py_ssize_t pick(self) noexcept nogil:
        if not self.few:
            return KLUCB.pick(self)
        return random_match(&self.scratch[0], self.n_arms, self.scan(), &self.rng)

    cdef double chance_of(self, Py_ssize_t arm) noexcept nogil:
        if not self.few:
            return KLUCB.chance_of(self, arm)
        cdef Py_ssize_t other
        cdef double top = self.scan(), ties = 0
        for other in range(self.n_arms):
            ties += self.scratch[other] == top
        return (self.scratch[arm] == top) / ties

    cdef double index(self, Py_ssize_t arm, double level) noexcept nogil:
        if self.square == 0:
            return KLUCB.index(self, arm, level)
        return bound(self.posterior.means[arm], self.widths[arm], self.square * level)

    cdef void indices(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef const double *means = &self.posterior.means[0]
        cdef const double *widths = &self.widths[0]
        cdef double square = self.square * self.level
        cdef Py_ssize_t arm
        if self.square == 0 or n < self.n_arms:
            IndexPolicy.indices(self, arms, n, out)
            return
        for arm in range(n):  # a loop that the compiler vectorises
            out[arm] = bound(means[arm], widths[arm], square)

    cdef double reaches(self, Py_ssize_t arm, double value) noexcept nogil:
        cdef double gap = value - self.posterior.means[arm]
        if self.square == 0:
            return KLUCB.reaches(self, arm, value)
        return gap * gap * (self.posterior.weights[arm] / self.square)

    cdef double trails_until(self, Py_ssize_t loser, Py_ssize_t winner) noexcept nogil:
        """Both indices are straight lines in the root of the level."""
        if self.square == 0 or not self.homogeneous:
            return KLUCB.trails_until(self, loser, winner)
        cdef double lead = self.posterior.means[winner] - self.posterior.means[loser]
        cdef double gain = bound(0, self.widths[loser] - self.widths[winner], self.square)
        return (1 - 1e-6) * (lead / gain) * (lead / gain) if gain > 0 else INFINITY


cdef class MOSS(UCB):
    """UCB in which each arm's level is less by ln(K n)."""

    cdef double horizon  # 0 if it is not known

    cdef build(self):
        if self.settings["horizon"] is not None:
            self.settings["horizon"] = checks.count("horizon", self.settings["horizon"])
            self.horizon = self.settings["horizon"]
        UCB.build(self)
        if self.posterior.high == UNBOUNDED:
            # A range of 1 bounds the noise as a sigma of 1/2 does.
            self.square, self.rate = 4 * self.square, 4 * self.rate

    cdef double level_after(self, double rounds) noexcept nogil:
        return UCB.level_after(self, max(rounds, self.horizon))

    cdef bint is_homogeneous(self) noexcept:
        return False  # the handicap needs the true weight

    cdef inline double handicap(self, Py_ssize_t arm) noexcept nogil:
        return log(self.n_arms * self.posterior.weights[arm])

    cdef double index(self, Py_ssize_t arm, double level) noexcept nogil:
        return UCB.index(self, arm, max(level - self.handicap(arm), 0.0))

    cdef void indices(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        IndexPolicy.indices(self, arms, n, out)

    cdef double reaches(self, Py_ssize_t arm, double value) noexcept nogil:
        return UCB.reaches(self, arm, value) + self.handicap(arm)


cdef class BayesUCB(IndexPolicy):
    """The value that the posterior exceeds with chance exp(-level)."""

    cdef build(self):
        import_module("fastbandit_core.models.special")
        self.build_arms(0)
        self.build_tournament()

    cdef double level_after(self, double rounds) noexcept nogil:
        return log(max(rounds + 1, 2.0))

    cdef double index(self, Py_ssize_t arm, double level) noexcept nogil:
        return self.posterior.quantile(arm, exp(-level))

    cdef double reaches(self, Py_ssize_t arm, double value) noexcept nogil:
        return -log(self.posterior.survival(arm, value))

    cdef bint alike(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        return same_belief(self.posterior, a, b)
