"""How far to explore: from beliefs to a distribution over the arms on offer."""

from cpython.mem cimport PyMem_Free
from libc.math cimport INFINITY, log1p, sqrt

from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.base.interrupts cimport InterruptGuard, guard_reading
from fastbandit_core.contextual.buffer cimport resized
from fastbandit_core.contextual.model cimport Belief
from fastbandit_core.finite.quadrature cimport probabilities_best
from fastbandit_core.models.normal cimport NormalPosterior
from fastbandit_core.rng cimport Rng, normal

cdef double NARROWEST = 1e-8  # Quadrature needs deviations of this share of the scores' span.
# These were chosen on bench/contexts. Draws and bonuses are in standard deviations of a belief.
cdef double ARM_DRAW = 0.3, ARM_BONUS = 0.8, WEIGHT_BONUS = 0.1
cdef double[4] WEIGHT_DRAWS = [0.12, 0.06, 0.03, 0.015]  # Wide priors win where there is no noise.
cdef double NOISY_ARM_DRAW = 0.7, NOISY_WEIGHT_DRAW = 0.2
cdef double PATIENCE = 200  # The noise is half believed once each arm has had this many rounds.
cdef double NEARBY = 5      # Each round played nearby adds this to the divisor of the arm's bonus.


# How the two variances of a belief set the variance of an arm's score, and its bonus.
cdef struct Widths:
    double arm_draw, arm_bonus, weight_draw, weight_bonus


cdef Widths find_widths(RewardModel model) noexcept:
    """Without the context, this is Thompson sampling on the arms' means.

    With it, play is optimistic and nearly greedy, since the posterior is far too wide for a problem
    with little noise. It moves towards Thompson sampling as the rewards prove to be mostly noise.
    """
    if not model.uses_context():
        return Widths(1, 0, 0, 0)
    cdef double n_arms = model.arm_means.n_arms, rounds = model.arm_means.count / n_arms
    cdef double noisy = model.unexplained() ** 8 * rounds / (rounds + PATIENCE)
    # Arms with features learn from each other, so each needs less trying. Many arms without them
    # need more, as each is seldom right, and early failures say little.
    cdef bint have_features = model.arms.values.shape[0] > 0
    cdef double share = 1 / sqrt(1 + n_arms / 10) if have_features else 1
    cdef double optimism = share if have_features else min(max(sqrt(n_arms / 10), 1), 2.5)
    return Widths(
        share * (ARM_DRAW + noisy * (NOISY_ARM_DRAW - ARM_DRAW)),
        optimism * (1 - noisy) * ARM_BONUS * sqrt(1 + log1p(rounds)),
        max(WEIGHT_DRAWS[model.prior], noisy * NOISY_WEIGHT_DRAW),
        WEIGHT_BONUS,
    )


cdef class NormalScores(ActionDistribution):
    def __dealloc__(self):
        PyMem_Free(self.means)

    cdef int predict(self, RewardModel model, double explore) except -1:
        cdef Widths widths = find_widths(model)
        cdef Belief belief
        cdef Py_ssize_t i
        cdef double bonus, low = INFINITY, high = -INFINITY, widest = 0
        cdef double cost = model.cost(model.context)
        cdef InterruptGuard guard = guard_reading(self.n * cost)
        self.means = <double *> resized(NULL, 2 * self.n * sizeof(double))
        self.deviations, self.cost = self.means + self.n, 10 * self.n
        for i in range(self.n):
            belief = model.predict(self.positions[i])
            bonus = widths.arm_bonus * sqrt(belief.arm_variance)
            bonus /= 1 + NEARBY * belief.rounds_nearby
            bonus += widths.weight_bonus * sqrt(belief.weight_variance)
            self.means[i] = belief.mean + explore * bonus
            self.deviations[i] = explore * sqrt(
                widths.arm_draw**2 * belief.arm_variance
                + widths.weight_draw**2 * belief.weight_variance
            )
            low, high = min(low, self.means[i]), max(high, self.means[i])
            widest = max(widest, self.deviations[i])
            guard.poll(cost)
        self.random_scores = widest > 0
        cdef double span = max(high - low, widest)
        for i in range(self.n if self.random_scores else 0):
            self.means[i] = (self.means[i] - high) / span
            self.deviations[i] = max(self.deviations[i] / span, NARROWEST)
            if not -1 <= self.means[i] <= self.deviations[i] <= 1:
                self.refuse()
        return 0

    cdef void score(self, Rng *rng) noexcept:
        cdef Py_ssize_t i
        for i in range(self.n):
            self.scores[i] = self.means[i]
            if self.random_scores:
                self.scores[i] += self.deviations[i] * normal(rng)

    cdef bint integrate(self) except -1:
        cdef NormalPosterior normals = NormalPosterior(self.n, 1, 0.0, 1.0)
        cdef ArmIndices every = ArmIndices.__new__(ArmIndices, self.n)
        cdef Py_ssize_t i
        for i in range(self.n):
            every.at[i] = i
            normals.centres[i], normals.deviations[i] = self.means[i], self.deviations[i]
        probabilities_best(normals, every.at, self.n, 1, self.probabilities)
        return True
