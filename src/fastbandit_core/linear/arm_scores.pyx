"""Scoring a PerArm's arms, in one context or in many."""

import numpy as np

from cpython.object cimport PyObject
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, isfinite
from libc.string cimport memcpy

from fastbandit_core.base.arrays cimport address, aligned
from fastbandit_core.base.interrupts cimport InterruptGuard, guard_reading
from fastbandit_core.finite.quadrature cimport probabilities_best
from fastbandit_core.linear.action_distribution cimport choose_by_score, explore_or, refuse_overflow
from fastbandit_core.linear.arm_posteriors cimport posterior_at
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.numerics.joint_normal cimport LANES
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.ud_covariance cimport padded
from fastbandit_core.rng cimport normal

from fastbandit_core.base import checks


cdef enum:
    TILE = 64    # This many contexts are scored together, while an arm's factor is in the cache.
    STRIDE = 72  # The arms' rows of scores are an odd number of cache lines apart.
    BAND = 32    # This many contexts are predicted together.


cdef int choose_tile(
    ArmScores self, const double *contexts, Py_ssize_t n, Rng *rng, double *tile, Py_ssize_t *out
) except -1:
    """The tile has a row of scores for each arm, and then a zero for each."""
    cdef Py_ssize_t arm, i, n_arms = self.arms.n
    cdef Py_ssize_t best[TILE]
    for arm in range(n_arms):
        self.scorer.score_each(
            <LinearPosterior> posterior_at(self.arms, arm), contexts, n, rng, tile + arm * STRIDE
        )
    if not kernels.all_within(tile, n_arms * STRIDE, DBL_MAX):
        refuse_overflow()
    for i in range(0, n, <Py_ssize_t> LANES):
        kernels.lane_argmax(tile + i, n_arms, STRIDE, tile + n_arms * STRIDE, best + i)
    for i in range(n):
        if best[i] >= 0 and self.exploration.temperature == 0:
            out[i] = explore_or(&self.exploration, best[i], n_arms, rng)
            continue
        for arm in range(n_arms):
            self.scores[arm] = tile[arm * STRIDE + i]
        out[i] = choose_by_score(&self.exploration, &self.scores[0], n_arms, rng)
    return 0


cdef class ArmScores:
    def __cinit__(self, ArmPosteriors arms not None, Py_ssize_t n_arms):
        self.arms, self.scorer, self.dim = arms, arms.template.scorer, arms.template.dim
        self.exploration = self.scorer.exploration
        self.is_normal = self.scorer.random_scores and arms.template.posterior.n_normals > 0
        self.context, self.scores = aligned(padded(self.dim)), aligned(n_arms)

    cdef const double *pad(self, const double *context) noexcept nogil:
        return <double *> memcpy(&self.context[0], context, self.dim * sizeof(double))

    cdef void score(self, const Offer *offer, Rng *rng, double *out) noexcept nogil:
        cdef Py_ssize_t i
        cdef PyObject *arm
        for i in range(offer.n_options):
            arm = posterior_at(self.arms, i if offer.available == NULL else offer.available[i])
            self.scorer.score_each(<LinearPosterior> arm, offer.features, 1, rng, out + i)

    cdef void score_lazily(self, const Offer *offer, Rng *rng) noexcept nogil:
        """Draw normal scores, of which only the highest is sure to be right.

        A draw below a mean that has already lost needs no variance, which is most of the cost.
        """
        cdef Py_ssize_t i
        cdef PyObject *arm
        cdef double score, z, best = -INFINITY
        cdef const double *context = self.pad(offer.features)
        for i in range(offer.n_options):
            arm = posterior_at(self.arms, i if offer.available == NULL else offer.available[i])
            score, z = (<LinearPosterior> arm).score_mean(context), normal(rng)
            if z > 0 or score >= best:
                z *= (<LinearPosterior> arm).exploration_scale()
                score += z * (<LinearPosterior> arm).score_sd(context)
            self.scores[i], best = score, max(score, best)

    cdef Py_ssize_t choose(self, const Offer *offer, Rng *rng) except -1 nogil:
        self.arms.pool_noise()
        if self.is_normal:
            self.score_lazily(offer, rng)
        else:
            self.score(offer, rng, &self.scores[0])
        cdef Py_ssize_t i = choose_by_score(
            &self.exploration, &self.scores[0], offer.n_options, rng
        )
        if i < 0:
            refuse_overflow()
        return i if offer.available == NULL else offer.available[i]

    cdef choose_many(self, Rows contexts, Rng *rng):
        choices = np.empty(contexts.n, np.intp)
        cdef Py_ssize_t *out = <Py_ssize_t *> address(choices)
        cdef double[::1] tile = aligned(self.arms.n * (STRIDE + 1))
        cdef double cost = <double> self.arms.n * self.arms.template.posterior.cost
        cdef InterruptGuard guard = guard_reading(contexts.n * cost)
        cdef Py_ssize_t first, n
        self.arms.pool_noise()
        for first in range(0, contexts.n, <Py_ssize_t> TILE):
            n = min(TILE, contexts.n - first)
            choose_tile(self, contexts.data + first * self.dim, n, rng, &tile[0], out + first)
            guard.poll(n * cost)
        return choices

    cdef linear_predictors(self, Rows contexts):
        cdef Py_ssize_t arm, i, j, n, dim = self.dim, n_arms = self.arms.n, width = padded(n_arms)
        checks.cells("the predictions", contexts.n * n_arms)
        cdef double[:, ::1] out = np.empty((contexts.n, n_arms))
        cdef double[:, ::1] work = aligned((dim + BAND, width))  # The weights come first.
        for arm in range(n_arms):
            (<LinearPosterior> posterior_at(self.arms, arm)).mean_weights(&self.context[0])
            for j in range(dim):
                work[j, arm] = self.context[j]
        cdef InterruptGuard guard = guard_reading(<double> contexts.n * dim * width)
        for j in range(0, contexts.n, <Py_ssize_t> BAND):
            n = min(BAND, contexts.n - j)
            kernels.product(contexts.data + j * dim, n, dim, dim, &work[0, 0], width, &work[dim, 0])
            for i in range(n):
                for arm in range(n_arms):
                    out[j + i, arm] = work[dim + i, arm]
            guard.poll(<double> BAND * dim * width)
        return out.base


cdef class ArmDistribution(ActionDistribution):
    cdef void score(self, Rng *rng) noexcept:
        self.source.score(&self.context_offer, rng, self.scores)

    cdef bint integrate(self) except -1:
        """The arms' scores are independent, so quadrature serves where they are normal."""
        if self.source.normals is None:
            self.source.normals = NormalPosterior(self.source.arms.n, 1, 0.0, 1.0)
        cdef NormalPosterior normals = self.source.normals
        cdef LinearPosterior posterior
        cdef const double *context = self.source.pad(self.context_offer.features)
        cdef double mean, sd, least = INFINITY, greatest = 0
        cdef Py_ssize_t i, arm
        for i in range(self.n):
            arm = self.positions[i]
            posterior = <LinearPosterior> posterior_at(self.source.arms, arm)
            mean = posterior.score_mean(context)
            sd = posterior.score_sd(context) * posterior.exploration_scale()
            if not isfinite(mean + sd):
                return False
            normals.centres[arm], normals.deviations[arm] = mean, sd
            least, greatest = min(least, sd), max(greatest, sd)
        if least == greatest == 0:  # The context is all zeros.
            self.random_scores = False
            return True
        if least <= 1e-10 * greatest:  # A score is not normal, or is too narrow for quadrature.
            return False
        probabilities_best(normals, self.positions, self.n, 1, self.probabilities)
        return True
