"""A mixture of bets on the difference between two arms that see the same traffic."""

import numpy as np

cimport cython
from libc.math cimport INFINITY, NAN, exp, isfinite, log

from fastbandit_core.stopping.likelihood cimport log_one_plus

from fastbandit_core.base import checks


cdef enum:
    BLOCK = 256  # A product of this many factors between 0.1 and 1.9 is still a normal number.

bet_sizes = 0.9 * 0.5 ** np.arange(N_BETS)
# The best bet on conversions is about half the relative lift. The smallest bets get little weight,
# since the lifts that they suit take tens of millions of samples.
bet_weights = (np.arange(N_BETS) + 3) * (2.0 / 3) ** np.arange(N_BETS)
bet_weights /= bet_weights.sum()

cdef double BETS[N_BETS]
cdef double WEIGHTS[N_BETS]
BETS[:], WEIGHTS[:] = bet_sizes, bet_weights


cdef void bet_on_values(
    double *logs, const double *values, Py_ssize_t n, double stake
) noexcept nogil:
    cdef double products[N_BETS]
    cdef double value
    cdef Py_ssize_t k, row, block
    for block in range((n + BLOCK - 1) // BLOCK):
        for k in range(N_BETS):
            products[k] = 1
        for row in range(block * BLOCK, min((block + 1) * BLOCK, n)):
            value = stake * values[row]
            for k in range(N_BETS):
                products[k] *= 1 + BETS[k] * value
        for k in range(N_BETS):
            logs[k] += log(products[k])


cdef void bet_on_moments(
    double *logs, double n, double mean, double variance, double least
) noexcept nogil:
    """Of all values with these moments, those that are `least` or one other earn the least."""
    cdef double room = mean - least, other = mean, mass = 1
    cdef int k
    if room > 0 and variance > 0:
        other, mass = mean + variance / room, room * room / (room * room + variance)
    for k in range(N_BETS):
        logs[k] += n * (
            mass * log_one_plus(BETS[k] * other) + (1 - mass) * log_one_plus(BETS[k] * least)
        )


cdef double log_mixture(const double *logs, double exposure, double x) noexcept nogil:
    cdef double top = -INFINITY, total = 0, excess
    cdef int k
    for k in range(N_BETS):
        top = max(top, logs[k] - BETS[k] * x * exposure)
    for k in range(N_BETS):
        excess = logs[k] - BETS[k] * x * exposure - top
        if excess > -40:
            total += WEIGHTS[k] * exp(excess)
    return top + log(total)


cdef double lower_bound(const double *logs, double exposure, double level) noexcept nogil:
    """The wealth falls as x rises, so bisection finds the bound from the safe side."""
    cdef double low = -1, high = 1, middle
    for _ in range(56):
        middle = (low + high) / 2
        if log_mixture(logs, exposure, middle) >= level:
            low = middle
        else:
            high = middle
    return low


cdef void bet_on_residuals(double *logs, Residuals own, double stake, double moved) noexcept nogil:
    """Bet as if the centre were `moved` higher, but leave out the part that cancels in a pair."""
    cdef double least = stake * ((own.least if stake > 0 else own.greatest) - moved)
    cdef double variance = stake * stake * own.m2 / own.count
    cdef int k
    bet_on_moments(logs, own.count, stake * (own.mean - moved), variance, least)
    for k in range(N_BETS):
        logs[k] += BETS[k] * own.count * stake * moved


cdef void bet_on_any_centre(
    double *logs, Residuals own, double stake, double down, double up
) noexcept nogil:
    """The log wealth is concave in the centre, and so is least at one end of its range."""
    cdef double other[N_BETS]
    cdef int k
    if down == up == 0:
        bet_on_residuals(logs, own, stake, 0)
        return
    for k in range(N_BETS):
        other[k] = logs[k]
    bet_on_residuals(logs, own, stake, -down)
    bet_on_residuals(other, own, stake, up)
    for k in range(N_BETS):
        logs[k] = min(logs[k], other[k])


cdef void pair_logs(
    PairwiseBets bets, Py_ssize_t first, Py_ssize_t second, double *logs
) noexcept nogil:
    cdef int k
    for k in range(N_BETS):
        logs[k] = bets.above[first, k] + bets.below[second, k]


cdef inline double exposure(PairwiseBets bets, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
    return (bets.weights[first] + bets.weights[second]) / 2


cdef period_weights(counts, live):
    """Return each arm's weight for one row, which makes all live arms' rows weigh the same."""
    live = np.ones(len(counts), bool) if live is None else np.asarray(live, bool)
    if live.shape != counts.shape or not live.any():
        raise ValueError("live must have a flag for each arm, and one must be set")
    return live * counts[live].min() / np.maximum(counts, 1)


@cython.final
cdef class PairwiseBets(Stateful):
    """A pair's results hold while both arms have been live in every period."""

    def __init__(self, n_arms):
        self.n_arms = n_arms = checks.count("n_arms", n_arms, 1)
        self.above = self.keep("above", (n_arms, N_BETS))
        self.below = self.keep("below", (n_arms, N_BETS))
        self.totals, self.weights = self.keep("totals", n_arms), self.keep("weights", n_arms)

    cdef void add(
        self, Py_ssize_t arm, Residuals residuals, double weight, double down, double up
    ) noexcept nogil:
        if residuals.count * weight > 0:
            bet_on_any_centre(&self.above[arm, 0], residuals, weight, down, up)
            bet_on_any_centre(&self.below[arm, 0], residuals, -weight, down, up)
            self.totals[arm] += residuals.count * weight * residuals.mean
            self.weights[arm] += residuals.count * weight

    cdef double log_wealth(self, Py_ssize_t first, Py_ssize_t second, double x) noexcept nogil:
        cdef double logs[N_BETS]
        pair_logs(self, first, second, logs)
        return log_mixture(logs, exposure(self, first, second), x)

    cdef double bound(self, Py_ssize_t first, Py_ssize_t second, double level) noexcept nogil:
        cdef double logs[N_BETS]
        pair_logs(self, first, second, logs)
        return lower_bound(logs, exposure(self, first, second), level)

    cdef double difference(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        cdef double weight = exposure(self, first, second)
        return (self.totals[first] - self.totals[second]) / weight if weight > 0 else NAN

    def add_period(self, residuals, live=None):
        """Bet on one period, given an array of residuals for each arm.

        Return False, and change nothing, if a live arm has none.
        """
        cdef const double[::1] values
        cdef Py_ssize_t arm
        residuals = [np.ascontiguousarray(own, float) for own in residuals]
        if len(residuals) != self.n_arms or any([own.ndim != 1 for own in residuals]):
            raise ValueError(f"residuals must have an array for each of {self.n_arms} arms")
        if not all([-1 <= own.min() and own.max() <= 1 for own in residuals if len(own)]):
            raise ValueError("residuals must be in [-1, 1]")
        weights = period_weights(np.array([len(own) for own in residuals]), live)
        for arm in np.flatnonzero(weights):
            values, weight = residuals[arm], weights[arm]
            bet_on_values(&self.above[arm, 0], &values[0], values.shape[0], weight)
            bet_on_values(&self.below[arm, 0], &values[0], values.shape[0], -weight)
            self.totals[arm] += weight * residuals[arm].sum()
            self.weights[arm] += weight * values.shape[0]
        return bool(weights.any())

    def add_totals(self, counts, means, m2, least, greatest, live=None):
        """Do as `add_period` does, from each arm's count, mean and sum of squared deviations.

        No residual may lie outside [least, greatest]. Each of these is a number, or one per arm.
        """
        cdef const double[:, :] table = np.array(
            [np.broadcast_to(x, self.n_arms) for x in (counts, means, m2, least, greatest)], float
        )
        cdef Residuals own
        cdef Py_ssize_t arm
        weights = period_weights(table.base[0], live)
        for arm in np.flatnonzero(weights):
            if not (table[0, arm] >= 1 and table[2, arm] >= 0 and isfinite(table[2, arm])):
                raise ValueError("counts must be 0 or at least 1, and m2 finite and not negative")
            if not -1 <= table[3, arm] <= table[1, arm] <= table[4, arm] <= 1:
                raise ValueError("it must be that -1 <= least <= means <= greatest <= 1")
        for arm in np.flatnonzero(weights):
            own = Residuals(
                table[0, arm], table[1, arm], table[2, arm], table[3, arm], table[4, arm]
            )
            self.add(arm, own, weights[arm], 0, 0)
        return bool(weights.any())

    def _pair(self, first, second):
        last = self.n_arms - 1
        return checks.count("first", first, 0, last), checks.count("second", second, 0, last)

    def log_evidence(self, first, second, double x=0):
        """The log evidence that the mean of arm `first` exceeds that of `second` by more than x.

        If that is false, it ever reaches ln(1 / p) with probability at most p.
        """
        first, second = self._pair(first, second)
        return self.log_wealth(first, second, x)

    def lift(self, first, second):
        """The estimated mean of `first` less that of `second`, or NaN before any period."""
        first, second = self._pair(first, second)
        return self.difference(first, second)

    def interval(self, first, second, probability):
        """Bounds on the lift. Each is ever wrong with at most this probability."""
        first, second = self._pair(first, second)
        level = -log(checks.real("probability", probability, 0, 1, "()"))
        return self.bound(first, second, level), -self.bound(second, first, level)


def tuned_bets(scale):
    """Bets on two arms, weighted as by a half-normal distribution of sizes with this scale.

    Any weights that are fixed beforehand keep the guarantee. The usual ones keep a tenth, so a bad
    scale costs at most ln 10 nats.
    """
    cdef PairwiseBets bets = PairwiseBets(2)
    scaled = bet_sizes / max(checks.real("scale", scale, 0), bet_sizes.min())
    masses = scaled * np.exp(-scaled * scaled / 2)  # A size stands for a range as wide as itself.
    # A pair's wealth is one arm's `above` times the other's `below`, so each gets this factor once.
    np.asarray(bets.above)[:] = np.log(0.1 + 0.9 * masses / masses.sum() / bet_weights)
    return bets
