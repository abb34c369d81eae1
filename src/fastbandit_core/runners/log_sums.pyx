"""The sums over a log's rows from which offline estimates and their intervals are computed."""

import numpy as np

from libc.math cimport INFINITY, fabs

cdef double NEGLIGIBLE = 1e-3  # A row with a lesser weight is one that the policy all but avoids.


cdef struct Tails:
    double above3, above4, below3, below4  # These sum the third and fourth powers on each side.
    double squares, greatest, least


cdef inline void add_to_tails(Tails *tails, double x) noexcept nogil:
    cdef double above = (fabs(x) + x) / 2, below = (fabs(x) - x) / 2, cube = fabs(x * x * x)
    tails.squares += x * x
    tails.above3 += x * x * above
    tails.above4 += cube * above
    tails.below3 += x * x * below
    tails.below4 += cube * below
    tails.greatest, tails.least = max(tails.greatest, x), min(tails.least, x)


cdef tuple tail_rows(const Tails *tails):
    return (
        (tails.squares, tails.below3, tails.below4, -tails.least),
        (tails.squares, tails.above3, tails.above4, tails.greatest),
    )


cdef class Sums:
    """Power sums of the rows' terms. Rewards are measured from `centre`, in units of `scale`."""

    cdef readonly double centre, scale, least_weight, greatest_weight
    cdef readonly double least_reward, greatest_reward  # These leave out negligible weights.
    cdef readonly Py_ssize_t n
    cdef double totals[15]
    cdef Tails rewards, residuals

    def __cinit__(self, double centre, double scale):
        self.centre, self.scale, self.least_weight = centre, scale, INFINITY
        self.least_reward, self.greatest_reward = INFINITY, -INFINITY

    cdef list listed(self):
        return [self.totals[i] for i in range(15)]

    def add(
        self, const double[::1] weights not None, const double[::1] rewards not None,
        const double[::1] predicted not None, const double[::1] expected not None,
    ):
        """`predicted` is a model's reward for the logged arm, and `expected` for the policy."""
        cdef Py_ssize_t row, i, n = rewards.shape[0]
        if not n == len(weights) == len(predicted) == len(expected):
            raise ValueError("the columns must be equally long")
        cdef double unit = 1 / self.scale, centre = self.centre, offset = centre * unit
        cdef double w, reward, residual, x, plain, robust
        cdef double least = self.least_weight, greatest = self.greatest_weight
        cdef double low = self.least_reward, high = self.greatest_reward, penalty
        cdef Tails of_rewards = self.rewards, of_residuals = self.residuals
        cdef double sums[15]
        for i in range(15):
            sums[i] = 0
        for row in range(n):
            w, reward = weights[row], (rewards[row] - centre) * unit
            residual = (rewards[row] - predicted[row]) * unit
            x = w * reward
            plain, robust = x + (w - 1) * offset, (expected[row] - centre) * unit + w * residual
            sums[0] += w
            sums[1] += x
            sums[2] += w * w
            sums[3] += w * x
            sums[4] += x * x
            sums[5] += w * w * w
            sums[6] += w * w * x
            sums[7] += x * x * w
            sums[8] += x * x * x
            sums[9] += plain
            sums[10] += plain * plain
            sums[11] += plain * plain * plain
            sums[12] += robust
            sums[13] += robust * robust
            sums[14] += robust * robust * robust
            least, greatest = min(least, w), max(greatest, w)
            penalty = 1e300 * (w < NEGLIGIBLE)  # A branch here would be mispredicted.
            low, high = min(low, reward + penalty), max(high, reward - penalty)
            add_to_tails(&of_rewards, reward)
            add_to_tails(&of_residuals, residual)
        for i in range(15):
            self.totals[i] += sums[i]
        self.least_weight, self.greatest_weight = least, greatest
        self.least_reward, self.greatest_reward = low, high
        self.rewards, self.residuals, self.n = of_rewards, of_residuals, self.n + n

    @property
    def weighted(self):
        """For each k from 1 to 3, the sums of weight^k reward^j for j from 0 to k."""
        totals = self.listed()
        return totals[:2], totals[2:5], totals[5:9]

    @property
    def plain(self):
        """The first three power sums of the inverse propensity terms."""
        return self.listed()[9:12]

    @property
    def robust(self):
        """The first three power sums of the doubly robust terms."""
        return self.listed()[12:15]

    @property
    def reward_tails(self):
        """Below and above 0: all the squares, that side's cubes and fourth powers, and its end."""
        return tail_rows(&self.rewards)

    @property
    def residual_tails(self):
        """The same for the model's residuals."""
        return tail_rows(&self.residuals)


def fold_totals(
    const Py_ssize_t[::1] arms not None, const double[::1] rewards not None,
    Py_ssize_t n_arms, Py_ssize_t n_folds,
):
    """Return the rewards' total and count for each fold and arm. Rows join the folds in turn."""
    cdef double[:, :, ::1] out = np.zeros((max(n_folds, 1), n_arms, 2))
    cdef Py_ssize_t row, fold = 0
    for row in range(min(arms.shape[0], rewards.shape[0])):
        if not 0 <= arms[row] < n_arms:
            raise IndexError(f"there is no arm {arms[row]}")
        out[fold, arms[row], 0] += rewards[row]
        out[fold, arms[row], 1] += 1
        fold = fold + 1 if fold + 1 < n_folds else 0
    return out.base
