"""Scoring a PerArm's arms, in one context or in many."""

import numpy as np

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, isfinite
from libc.string cimport memcpy, memset

from fastbandit_core.base.arrays cimport address, aligned
from fastbandit_core.base.features cimport SparseRows
from fastbandit_core.base.interrupts cimport InterruptGuard, guard_reading
from fastbandit_core.finite.quadrature cimport probabilities_best
from fastbandit_core.linear.action_distribution cimport choose_by_score, explore_or, refuse_overflow
from fastbandit_core.linear.particle_posterior cimport ParticlePosterior
from fastbandit_core.linear.posterior cimport compress, row_of, scatter
from fastbandit_core.numerics.joint_normal cimport LANES
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.ud_covariance cimport padded

from fastbandit_core.base import checks


cdef enum:
    TILE = 64    # This many contexts are scored together, while an arm's factor is in the cache.
    STRIDE = 72  # The arms' rows of scores are an odd number of cache lines apart.
    BAND = 32    # This many contexts are predicted together.


cdef int choose_tile(
    ArmScores self, const double *contexts, Py_ssize_t n, Rng *rng, double *tile, Py_ssize_t *out
) except -1:
    """The tile has a row of scores for each arm, and then a zero for each."""
    cdef Py_ssize_t arm, i, n_arms = self.arms.n_members
    cdef Py_ssize_t best[TILE]
    for arm in range(n_arms):
        self.arms.seek(arm)
        self.scorer.score_each(self.arms, contexts, n, rng, tile + arm * STRIDE)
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


cdef inline void seek_option(ArmScores self, const Offer *offer, Py_ssize_t i) noexcept nogil:
    self.arms.seek(i if offer.available == NULL else offer.available[i])


cdef class ArmScores:
    def __cinit__(self, LinearPosterior arms not None, Scorer scorer not None):
        self.arms, self.scorer, self.dim = arms, scorer, arms.dim
        self.exploration = scorer.exploration
        self.is_normal = scorer.random_scores and arms.n_normals > 0
        self.context = aligned(padded(self.dim))
        self.scores, self.means, self.deviations = aligned((3, arms.n_members))
        if arms.keeps_sparse:
            self.values, self.columns = aligned(self.dim), aligned(self.dim, np.intp)

    cdef void set_context(self, const double *context) noexcept nogil:
        cdef Py_ssize_t n = -1
        if self.arms.keeps_sparse:
            n = compress(context, self.dim, self.dim // 4, &self.columns[0], &self.values[0])
        if n >= 0:
            self.set_sparse_context(SparseRow(&self.columns[0], &self.values[0], n))
            return
        self.is_sparse = False
        memcpy(&self.context[0], context, self.dim * sizeof(double))
        self.arms.prepare_choice()

    cdef void set_sparse_context(self, SparseRow context) noexcept nogil:
        self.is_sparse, self.sparse = self.arms.keeps_sparse, context
        if not self.is_sparse:
            memset(&self.context[0], 0, self.dim * sizeof(double))
            scatter(context, 1, &self.context[0])
        self.arms.prepare_choice()

    cdef double mean_and_sd(self, double *sd) noexcept nogil:
        if not self.is_sparse:
            sd[0] = self.arms.score_sd(&self.context[0])
            return self.arms.score_mean(&self.context[0])
        cdef double mean = (<ParticlePosterior> self.arms).project_row(self.sparse)
        sd[0] = (<ParticlePosterior> self.arms).particles.move_sd()
        return mean

    cdef void score(self, const Offer *offer, Rng *rng, double *out) noexcept nogil:
        cdef Py_ssize_t i
        cdef double sd
        for i in range(offer.n_options):
            seek_option(self, offer, i)
            if self.is_normal:
                out[i] = self.mean_and_sd(&sd)
                out[i] += sd * self.scorer.deviations(self.arms, rng)
            elif self.is_sparse:
                out[i] = (<ParticlePosterior> self.arms).project_row(self.sparse)
                sd = (<ParticlePosterior> self.arms).particles.draw_along_move(rng)
                out[i] += sd * self.arms.exploration_scale()
            else:
                self.scorer.score_each(self.arms, &self.context[0], 1, rng, out + i)

    cdef void score_lazily(self, const Offer *offer, Rng *rng) noexcept nogil:
        """Score by means and standard deviations. Only the highest score is sure to be right.

        A standard deviation is most of the cost, and is not needed for an arm that would lose even
        with the largest that it could have.
        """
        cdef const double *context = &self.context[0]
        cdef double size = self.arms.context_size(context), best = -INFINITY, z, upper
        cdef Py_ssize_t i, k, n = offer.n_options, first = 0
        cdef double *means = &self.means[0]
        for i in range(n):
            seek_option(self, offer, i)
            upper = means[i] = self.arms.score_mean(context)
            z = self.deviations[i] = self.scorer.deviations(self.arms, rng)
            if self.arms.own.bound > 0 and size < INFINITY:
                upper += max(z, 0.0) * self.arms.own.bound * size
            elif z > 0:
                upper = INFINITY
            self.scores[i] = upper
            first = i if upper > self.scores[first] else first
        for k in range(n):
            i = first if k == 0 else 0 if k == first else k
            if not self.scores[i] < best:
                seek_option(self, offer, i)
                self.scores[i] = means[i] + self.deviations[i] * self.arms.score_sd(context)
                best = max(self.scores[i], best)

    cdef Py_ssize_t choose(self, const Offer *offer, Rng *rng) except -1 nogil:
        if not self.is_sparse and (self.is_normal or not self.scorer.is_linear):
            self.score_lazily(offer, rng)
        else:
            self.score(offer, rng, &self.scores[0])
        cdef Py_ssize_t i = choose_by_score(
            &self.exploration, &self.scores[0], offer.n_options, rng
        )
        if i < 0:
            refuse_overflow()
        return i if offer.available == NULL else offer.available[i]

    cdef choose_many(self, batch, Rows contexts, Rng *rng):
        choices = np.empty(contexts.n, np.intp)
        cdef Py_ssize_t *out = <Py_ssize_t *> address(choices)
        cdef Offer offer = Offer(self.arms.n_members, NULL, NULL, self.dim, True, False)
        cdef SparseRows sparse = batch if isinstance(batch, SparseRows) else None
        cdef double[::1] tile = aligned(offer.n_options * (STRIDE + 1))
        cdef double[:, ::1] dense = None
        cdef double cost = <double> offer.n_options * self.arms.cost
        cdef InterruptGuard guard = guard_reading(contexts.n * cost)
        cdef const double *rows
        cdef Py_ssize_t first, i, n
        if self.arms.keeps_sparse:
            for i in range(contexts.n):
                if sparse is None:
                    self.set_context(contexts.data + i * self.dim)
                else:
                    self.set_sparse_context(row_of(sparse, i))
                out[i] = self.choose(&offer, rng)
                guard.poll(cost)
            return choices
        if sparse is not None:
            dense = aligned((<int> TILE, self.dim))
        for first in range(0, contexts.n, <Py_ssize_t> TILE):
            n = min(TILE, contexts.n - first)
            if sparse is None:
                rows = contexts.data + first * self.dim
            else:
                rows, dense[:] = &dense[0, 0], 0
                for i in range(n):
                    scatter(row_of(sparse, first + i), 1, &dense[i, 0])
            choose_tile(self, rows, n, rng, &tile[0], out + first)
            guard.poll(n * cost)
        return choices

    cdef linear_predictors(self, Rows contexts):
        cdef Py_ssize_t arm, i, j, n, dim = self.dim, n_arms = self.arms.n_members
        cdef Py_ssize_t width = padded(n_arms)
        checks.cells("the predictions", contexts.n * n_arms)
        cdef double[:, ::1] out = np.empty((contexts.n, n_arms))
        cdef double[:, ::1] work = aligned((dim + BAND, width))  # The weights come first.
        for arm in range(n_arms):
            self.arms.seek(arm)
            self.arms.mean_weights(&self.context[0])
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
    cdef void set_context(self) noexcept:
        if isinstance(self.owner, SparseRows):
            self.source.set_sparse_context(row_of(<SparseRows> self.owner, 0))
        else:
            self.source.set_context(self.context_offer.features)

    cdef void score(self, Rng *rng) noexcept:
        self.set_context()
        self.source.score(&self.context_offer, rng, self.scores)

    cdef bint integrate(self) except -1:
        """The arms' scores are independent, so quadrature serves where they are normal."""
        if self.source.normals is None:
            self.source.normals = NormalPosterior(self.source.arms.n_members, 1, 0.0, 1.0)
        cdef NormalPosterior normals = self.source.normals
        cdef double mean, sd, least = INFINITY, greatest = 0
        cdef Py_ssize_t i, arm
        self.set_context()
        for i in range(self.n):
            arm = self.positions[i]
            self.source.arms.seek(arm)
            mean = self.source.mean_and_sd(&sd)
            sd *= self.source.arms.exploration_scale()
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
