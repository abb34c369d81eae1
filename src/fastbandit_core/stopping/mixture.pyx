"""The minimum of a mixture martingale over all the means that a null hypothesis allows."""

from libc.math cimport INFINITY, exp, log, log1p, log2, sqrt

from fastbandit_core.stopping.likelihood cimport PairwiseGLR, SampleMoments
from fastbandit_core.numerics.kernels.table cimport kernels

cdef double UNPROVED = 1e-3  # An undecided search reports this much less than the level.
cdef int MAX_DEPTH = 64
cdef double FINEST = 0.02  # A bound this close to the true log wealth is not refined.


cdef class MixtureMartingale:
    def __cinit__(self, Likelihood likelihood not None, double sign):
        """The best bets on two arms are in the inverse ratio of their counts. So the leader's bet
        equals the rival's or, with many arms, is a few halvings smaller. Favouring such pairs
        saves up to a nat."""
        cdef int k, rival, leader, n = likelihood.n_bets
        cdef double lag = log2(max(likelihood.posterior.n_arms - 1, 1)) / 3, total, weight
        cdef double near[2 * MAX_BETS]  # The index is n + the leader's bet - the rival's.
        self.likelihood, self.width = likelihood, (n + 7) & ~7
        for k in range(2 * n):
            near[k] = exp(-(((k - n - lag) / (0.4 + lag / 2)) ** 2) / 2)
        for rival in range(n):
            total = 0
            for leader in range(n):
                total += near[n + leader - rival]
            for leader in range(n):
                weight = likelihood.coupling * near[n + leader - rival] / total
                weight += (1 - likelihood.coupling) * likelihood.bet_weights[leader]
                self.joint[
                    rival * self.width + leader if sign > 0 else leader * self.width + rival
                ] = likelihood.bet_weights[rival] * weight

    cdef double level_for(self, double probability) noexcept nogil:
        cdef double level = -log(probability)
        if not self.likelihood.paired:
            # The two arms' suprema are independent, so solve (1 + ln u) / u = probability.
            level = 2 * level + 2
            for _ in range(50):
                level = log1p(level) - log(probability)
        return level

    cdef void fill(self, Wealth *wealth, Py_ssize_t arm, double x, double side) noexcept nogil:
        cdef int k, n = self.likelihood.n_bets
        cdef double top = -INFINITY, excess
        self.likelihood.log_wealth(arm, x, side, wealth.relative, wealth.slopes)
        for k in range(n):
            top = max(top, wealth.relative[k])
        wealth.log_scale = top
        for k in range(self.width):  # A negligible wealth would only be slow to multiply.
            excess = wealth.relative[k] - top if k < n else -INFINITY
            wealth.relative[k] = excess if excess > -40 else -1e3
        kernels.exps(wealth.relative, self.width)

    cdef void fill_low(self, Wealth *wealth, double x) noexcept nogil:
        cdef int k, n = self.likelihood.n_bets
        cdef Wealth own
        self.fill(&own, self.low, x + self.shift, -1)
        wealth.log_scale = own.log_scale
        for k in range(MAX_BETS):
            wealth.relative[k] = wealth.slopes[k] = 0
        kernels.add_rows(self.joint, n, self.width, own.relative, wealth.relative)
        if self.likelihood.exact:
            for k in range(n):
                own.slopes[k] *= own.relative[k]
            kernels.add_rows(self.joint, n, self.width, own.slopes, wealth.slopes)

    cdef double combine(self, const Wealth *above, const Wealth *below) noexcept nogil:
        cdef double total
        kernels.row_dots(above.relative, 1, self.width, below.relative, &total)
        return above.log_scale + below.log_scale + log(total)

    cdef Point at(self, double x) noexcept nogil:
        cdef int k
        cdef Wealth above, below
        cdef double total = 0, slope = 0
        self.fill(&above, self.high, x, 1)
        self.fill_low(&below, x)
        for k in range(self.likelihood.n_bets):
            total += above.relative[k] * below.relative[k]
            slope += above.relative[k] * (below.slopes[k] + below.relative[k] * above.slopes[k])
        return Point(x, above.log_scale + below.log_scale + log(total), slope / total)

    cdef double arm_log_wealth(self, Py_ssize_t arm, double x, double side) noexcept nogil:
        cdef int k
        cdef Wealth wealth
        cdef double total = 0
        self.fill(&wealth, arm, x, side)
        for k in range(self.likelihood.n_bets):
            total += self.likelihood.bet_weights[k] * wealth.relative[k]
        return wealth.log_scale + log(total)

    cdef double min_log_wealth(
        self, Py_ssize_t high, Py_ssize_t low, double shift, double level
    ) noexcept nogil:
        cdef double left = self.likelihood.least + max(-shift, 0.0)
        cdef double right = self.likelihood.greatest - max(shift, 0.0)
        cdef SampleMoments first = self.likelihood.moments(high)
        cdef SampleMoments second = self.likelihood.moments(low)
        cdef double top = first.mean, bottom = second.mean - shift, step
        cdef PairwiseGLR glr = self.likelihood.glr(high, low, shift)
        cdef Wealth above, below
        cdef Point start
        if glr.value == 0:
            return min(0.0, level - UNPROVED)
        self.high, self.low, self.shift, self.level = high, low, shift, level
        start.x = self.likelihood.constrained_mean(first, second, shift, glr.share)
        start = self.at(min(max(start.x, left), right))
        if not start.value >= level:
            return start.value
        if self.likelihood.exact:
            # The first step is about half the standard error of the pooled mean.
            step = sqrt((glr.share * (1 - glr.share) + 0.01) / glr.value / 8)
            return self.descend(start, (top - bottom) * step, left, right)
        if left == -INFINITY:  # These bets lose nothing more beyond the sample means.
            left, right = bottom, top
        self.fill_low(&below, left)
        self.fill(&above, high, right, 1)
        return min(start.value, self.bisect(left, right, &below, &above, 0))

    cdef double descend(self, Point near, double step, double left, double right) noexcept nogil:
        """Walk downhill past the minimum of a convex log wealth, and bound it by two tangents."""
        cdef double side = -1 if near.slope > 0 else 1, end = left if side < 0 else right, width, x
        cdef Point far = near, inner
        while far.slope * side < 0 and far.x != end:
            near, far = far, self.at(min(max(far.x + side * step, left), right))
            step = max(2 * step, 1e-300)
            if not far.value >= self.level:
                return far.value
        if far.slope * side <= 0:
            return far.value
        for _ in range(MAX_DEPTH):
            width = far.x - near.x
            x = (far.value - near.value - far.slope * width) / (near.slope - far.slope)
            if near.value + near.slope * x >= self.level:
                return min(near.value, far.value)
            x = near.x + width * min(max(x / width, 0.1), 0.9)
            if x == near.x or x == far.x:
                break
            inner = self.at(x)
            if not inner.value >= self.level:
                return inner.value
            near, far = (inner, far) if inner.slope * side < 0 else (near, inner)
        return self.level - UNPROVED

    cdef double bisect(
        self, double left, double right, const Wealth *below, const Wealth *above, int depth
    ) noexcept nogil:
        """This needs no convexity, as each arm's wealth is least at one end of the interval."""
        cdef double middle = (left + right) / 2, bound = self.combine(above, below), value
        cdef Wealth middle_above, middle_below
        if bound >= self.level:
            return INFINITY
        self.fill(&middle_above, self.high, middle, 1)
        self.fill_low(&middle_below, middle)
        value = self.combine(&middle_above, &middle_below)
        if not value >= self.level:
            return value
        if depth == MAX_DEPTH or value - bound < FINEST or not left < middle < right:
            return self.level - UNPROVED
        value = min(value, self.bisect(left, middle, below, &middle_above, depth + 1))
        if not value >= self.level:
            return value
        return min(value, self.bisect(middle, right, &middle_below, above, depth + 1))
