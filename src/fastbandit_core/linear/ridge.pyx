"""Bayesian linear regression, with the noise and the prior's scale given or learned."""

import numpy as np

from libc.math cimport INFINITY, floor, isfinite, sqrt
from libc.string cimport memcpy, memset

from fastbandit_core.base.arrays cimport address, aligned
from fastbandit_core.base.interrupts cimport InterruptGuard
from fastbandit_core.linear.hierarchy cimport (
    Tally, add_evidence, evidence_of, has_outgrown, lone_prior, narrowing, pool_of, prior_of_arm,
    squared_departure,
)
from fastbandit_core.linear.scales cimport is_nonzero
from fastbandit_core.numerics.eigenvalues cimport eigenvalue_bound
from fastbandit_core.numerics.kernels.table cimport FOLDED_ROWS, kernels
from fastbandit_core.numerics.moments cimport Moments, add_value
from fastbandit_core.numerics.ud_covariance cimport padded
from fastbandit_core.rng cimport normal

MAX_DIM = 10_000
# The count of all rows grows by this factor between refits, which cost more with several arms.
cdef double LONE_GROWTH = 1.5, POOL_GROWTH = 1.8
cdef double ARM_GROWTH = 3     # An arm also refits if its own count grows by this factor.
cdef double MIN_DECAY = 0.78   # A refit restores the prior once it is discounted this far.
cdef double BUDGET = 4e8       # An update refits stale arms up to this cost, about 15 ms.
cdef double WIDE = 1e4         # The constant's prior variance is this many times what it needs.
# Bounds on the arms' variances repay their cost with this many arms, and up to this many features.
cdef Py_ssize_t MIN_BOUNDED_ARMS = 32, MAX_BOUNDED_DIM = 128

cdef tuple SCHEDULE = ("rewards.weight", "rewards.mean", "rewards.m2", "next_count", "decay")
cdef tuple REFIT = tuple([f"refit.{name}" for name in (
    "noise_variance", "slope_variance", "rare_variance", "level", "level_variance", *SCHEDULE,
    "width", "chi_square", "is_stale#",
)])
cdef tuple POOL_REFIT = tuple([f"pool.{name}" for name in (
    "noise_variance", "level", "spread", "signal", "rows_per_event", *SCHEDULE, "next_arm#",
    "n_waiting#",
)])


cdef UDCovariance given_prior(Py_ssize_t dim, mean, variance):
    cdef UDCovariance prior = UDCovariance(dim)
    prior.restart(1)
    if np.ndim(variance) == 2:
        try:
            upper = np.linalg.cholesky(variance[::-1, ::-1])[::-1, ::-1]
        except np.linalg.LinAlgError:
            raise ValueError("prior_variance must be positive definite") from None
        np.asarray(prior.columns)[:dim, :dim] = (upper / upper.diagonal()).T
        variance = upper.diagonal() ** 2
    np.asarray(prior.diagonal)[:dim] = variance
    np.asarray(prior.mean)[:dim] = 0 if mean is None else mean
    return prior


cdef inline void add_unseen(
    RidgePosterior ridge, const double *rows, Py_ssize_t n, double *variances
) noexcept nogil:
    """A feature with no scale yet brings its whole prior variance, whatever its size."""
    cdef double variance = ridge.fit.prior.slope_variance + ridge.fit.prior.rare_variance
    cdef Py_ssize_t i, j
    for j in range(ridge.dim if ridge.own.n_unseen > 0 else 0):
        if ridge.inverse[j] == 0:
            for i in range(n):
                variances[i] += variance * is_nonzero(rows[i * ridge.dim + j])


cdef inline Py_ssize_t constant_of(RidgePosterior ridge) noexcept nogil:
    return ridge.scales.totals.constant if ridge.learns_prior else -1


cdef inline bint is_due(const Schedule *schedule, const Tally *tally) noexcept nogil:
    return tally.count >= schedule.next_count or has_outgrown(&tally.rewards, &schedule.rewards)


cdef inline double cost_of_refit(RidgePosterior ridge) noexcept nogil:
    return ridge.fixed_cost + min(ridge.own.tally.count, ridge.dim) * ridge.ud_cost


cdef void take_scales(RidgePosterior ridge, bint only_new) noexcept nogil:
    cdef Py_ssize_t j
    ridge.own.n_unseen = ridge.scales.totals.n_unseen
    for j in range(ridge.dim):
        if ridge.inverse[j] == 0 or not only_new:
            ridge.inverse[j] = ridge.scales.inverse[j]


cdef void discount_arms(RidgePosterior ridge) noexcept nogil:
    """Each reward discounts every arm's earlier ones."""
    cdef Py_ssize_t shift
    ridge.shared.schedule.decay *= ridge.discount
    for shift in range(-ridge.member, ridge.n_members - ridge.member):
        # The floor matters only to an arm that waits very long for its refit.
        ridge.fit[shift].schedule.decay *= ridge.discount
        ridge.fit[shift].schedule.decay = max(ridge.fit[shift].schedule.decay, 1e-30)
        if shift != 0:
            ridge.own[shift].tally.rewards.weight *= ridge.discount
            ridge.own[shift].tally.rewards.m2 *= ridge.discount


cdef double start_learned(RidgePosterior ridge) noexcept nogil:
    """Set `ud` to the prior of the slopes. Return the largest variance of a standardised one."""
    cdef const Prior *prior = &ridge.fit.prior
    cdef const double *centres = &ridge.scales.centres[0]
    cdef const double *inverse = &ridge.inverse[0]
    cdef const double *source
    cdef double *counts = &ridge.row[0]
    cdef double variance, largest = 0, needed = prior.level_variance + prior.level * prior.level
    cdef Py_ssize_t i, j
    take_scales(ridge, False)
    ridge.ud.restart(1)
    memset(counts, 0, ridge.dim * sizeof(double))
    for i in range(ridge.dim if prior.rare_variance > 0 and ridge.own.tally.count > 0 else 0):
        source = &ridge.qr.triangle[i, 0]
        for j in range(i, ridge.dim if source[i] != 0 else 0):
            counts[j] += (source[j] * inverse[j]) * (source[j] * inverse[j])
    for j in range(ridge.dim):
        variance = prior.slope_variance + prior.rare_variance / (1 + counts[j])
        largest = max(largest, variance)
        if ridge.scales.inverse_spread[j] != 0:
            variance *= (ridge.scales.inverse_spread[j] / ridge.inverse[j]) ** 2
        ridge.ud.diagonal[j] = variance
        needed += variance * (centres[j] * ridge.inverse[j]) ** 2
    if constant_of(ridge) >= 0:
        ridge.ud.diagonal[constant_of(ridge)] = WIDE * needed
        largest = max(largest, prior.level_variance / max(ridge.scales.totals.n_slopes, 1.0))
    return largest


cdef class RidgePosterior(LinearPosterior):
    def __cinit__(self, settings):
        cdef Py_ssize_t arm, width = padded(self.dim)
        if self.dim > MAX_DIM:
            raise ValueError(
                f"dim must be at most {MAX_DIM:,} for a dim x dim factor, got {self.dim:,}; "
                'EnsemblePlusPlus(dim, gain="particles") keeps none'
            )
        self.ud = self.keep_part("", UDCovariance(self.dim, self.stack_shape))
        self.mean, self.cost = self.ud.mean, 200 + self.dim * self.dim
        self.ud_cost, self.fixed_cost = self.cost, FOLDED_ROWS * self.cost
        self.n_normals, self.root_is_upper = self.dim, True
        if self.learns_prior:
            self.scales = self.keep_part("features", FeatureScales(self.dim))
        elif self.prior_mean is not None or isinstance(self.prior_variance, np.ndarray):
            self.given = given_prior(self.dim, self.prior_mean, self.prior_variance)
        else:
            self.given_variance = self.prior_variance
        self.refits = self.sigma == 0 or self.learns_prior or self.discount < 1
        self.depends_on_order = self.refits and self.discount == 1
        if self.refits:
            self.qr = self.keep_part("qr", StreamingQR(self.dim, self.stack_shape))
            self.refit_cost = self.dim * self.ud_cost
        self.bound_work = None
        if self.n_members >= MIN_BOUNDED_ARMS and self.dim <= MAX_BOUNDED_DIM:
            self.bound_work = aligned((2 * width, width))
        self.fit = <Refit *> self.keep_structs("refit", REFIT, sizeof(Refit))
        self.shared = <PoolRefit *> self.keep_structs("pool", POOL_REFIT, sizeof(PoolRefit), True)
        self.shared.pool = pool_of(self.pooled, Evidence(0, 0, 0, 0), self.sigma, False)
        self.shared.schedule.decay = 1
        for arm in range(self.n_members):
            self.fit[arm].schedule.decay = 1

    cdef int validate_state(self) except -1:
        LinearPosterior.validate_state(self)
        self.require_each("pool.n_waiting", 0, 1e9 * self.refits)
        return self.require_each("pool.next_arm", 0, 1e15)

    cdef int rebuild_caches(self) except -1:
        cdef Py_ssize_t arm
        LinearPosterior.rebuild_caches(self)
        for arm in range(self.n_members):
            self.seek(arm)
            self.update_bound()
        return 0

    cdef void seek(self, Py_ssize_t arm) noexcept nogil:
        self.fit += arm - self.member
        LinearPosterior.seek(self, arm)
        self.ud.seek(arm)
        if self.qr is not None:
            self.qr.seek(arm)

    cdef void begin(self, Rng *rng) noexcept nogil:
        self.refit(rng)

    cdef void add(self, const double *x, double y, Rng *rng) noexcept nogil:
        cdef Due due = self.count_row(x, y)
        if due == NOTHING:
            self.add_weighted(x, y, 1, rng)
        else:
            self.qr.add(x, y, 1 / self.fit.schedule.decay)
        if due != NOTHING or self.shared.n_waiting > 0:
            self.refit_due(due, rng)

    cdef Due count_row(self, const double *x, double y) noexcept nogil:
        cdef bint is_outlier = False
        self.count_reward(y)
        if not self.refits:
            return NOTHING
        if self.learns_prior:
            is_outlier = self.scales.add(x)
            if self.own.n_unseen > self.scales.totals.n_unseen:
                take_scales(self, True)
        if self.discount < 1:
            discount_arms(self)
        elif self.deferred:
            return NOTHING  # The batch will end in a refit.
        cdef const Schedule *schedule = &self.shared.schedule
        if is_outlier or schedule.decay < MIN_DECAY or is_due(schedule, self.pooled):
            return POOL
        if self.is_lone or not (self.fit.is_stale or is_due(&self.fit.schedule, &self.own.tally)):
            return NOTHING
        return ARM

    cdef bint will_refit(self, const double *x, double y, Py_ssize_t n) noexcept:
        cdef Tally own = self.own.tally, pooled = self.pooled[0]
        add_value(&own.rewards, y, self.discount)
        add_value(&pooled.rewards, y, self.discount)
        own.count, pooled.count = own.count + n, pooled.count + n
        return (
            self.shared.n_waiting > 0 or is_due(&self.shared.schedule, &pooled)
            or is_due(&self.fit.schedule, &own)
            or self.shared.schedule.decay * self.discount ** <double> n < MIN_DECAY
            or (self.learns_prior and (x == NULL or self.scales.is_outlier(x)))
        )

    cdef void add_weighted(self, const double *x, double y, double weight, Rng *rng) noexcept nogil:
        cdef const double *inverse = &self.inverse[0]
        cdef double *row = &self.row[0]
        cdef double decay = self.fit.schedule.decay
        cdef Py_ssize_t j, count = self.own.tally.count
        if self.qr is not None:
            self.qr.add(x, y, weight / decay)
        if self.deferred:
            return
        for j in range(self.dim):
            row[j] = x[j] * inverse[j]
        self.observe(y, self.fit.prior.noise_variance * decay / weight, rng)
        if not self.refits and count & (count - 1) == 0 and count > self.dim // 2:
            self.update_bound()

    cdef void observe(self, double y, double noise, Rng *rng) noexcept nogil:
        self.fit.chi_square += self.ud.observe(&self.row[0], y, noise, 0)

    cdef void refit_due(self, Due due, Rng *rng) noexcept nogil:
        cdef Py_ssize_t arm = self.member
        cdef double spent = 0
        self.shared.n_waiting = min(self.shared.n_waiting, self.n_members)  # Arms may have gone.
        if due == POOL:
            self.refit_pool(BUDGET / 2)
            self.seek(arm)
        if due != NOTHING:
            spent = cost_of_refit(self)
            self.refit(rng)
        while self.shared.n_waiting > 0:
            self.seek(self.shared.next_arm % self.n_members)
            if self.fit.is_stale:
                if spent > 0 and spent + cost_of_refit(self) > BUDGET:
                    break
                spent += cost_of_refit(self)
                self.refit(rng)
            self.shared.next_arm = (self.member + 1) % self.n_members
            self.shared.n_waiting -= 1
        self.seek(arm)

    cdef void refit_all(self, Rng *rng) noexcept nogil:
        cdef Py_ssize_t arm
        self.refit_pool(INFINITY)
        for arm in range(self.n_members):
            self.seek(arm)
            self.refit(rng)
        self.shared.n_waiting = 0

    cdef void refit_pool(self, double budget) noexcept nogil:
        cdef double kept = sqrt(self.shared.schedule.decay)
        cdef Tally *tally
        cdef Py_ssize_t arm
        if self.learns_prior:
            self.scales.refresh(self.shared.schedule.decay)
        for arm in range(self.n_members):
            self.seek(arm)
            self.fit.is_stale, self.own.bound, tally = True, 0, &self.own.tally
            if kept < 1:  # An extreme reward is forgotten as fast as its square is.
                tally.least += (1 - kept) * (tally.rewards.mean - tally.least)
                tally.greatest += (1 - kept) * (tally.rewards.mean - tally.greatest)
        self.estimate_pool(budget)
        cdef double growth = LONE_GROWTH if self.is_lone else POOL_GROWTH
        self.shared.schedule = Schedule(self.pooled.rewards, floor(growth * self.pooled.count), 1)
        self.shared.n_waiting = self.n_members

    cdef void estimate_pool(self, double budget) noexcept nogil:
        """Once the budget is spent, arms whose evidence would take work to read are left out."""
        cdef Evidence total = Evidence(0, 0, 0, 0)
        cdef Pool *pool = &self.shared.pool
        cdef Py_ssize_t arm
        self.pool_rewards()
        for arm in range(self.n_members):
            self.seek(arm)
            if self.qr.n_pending[0] > 0:
                if budget <= 0:
                    continue
                budget -= FOLDED_ROWS * self.ud_cost
            add_evidence(&total, self.evidence())
        pool[0] = pool_of(self.pooled, total, self.sigma, constant_of(self) >= 0)
        for arm in range(self.n_members):
            self.seek(arm)
            pool.spread = max(pool.spread, squared_departure(pool, &self.own.tally.rewards))

    cdef Evidence evidence(self) noexcept nogil:
        if self.qr is None or self.own.tally.count == 0:
            return Evidence(0, 0, 0, 0)
        self.qr.flush()
        return evidence_of(
            &self.own.tally.rewards, self.qr.residual() * self.fit.schedule.decay, self.qr.rank(),
            constant_of(self) >= 0,
        )

    cdef void refit(self, Rng *rng) noexcept nogil:
        cdef const Tally *tally = &self.own.tally
        cdef Refit *fit = self.fit
        fit.prior, fit.width, fit.is_stale = self.choose_prior(), 1, False
        # Past this ratio, rounding in the U-D factor would pass for knowledge.
        fit.prior.slope_variance = min(fit.prior.slope_variance, 1e22 * fit.prior.noise_variance)
        # An arm that is new, or that comes late, must keep the whole spread of its prior.
        cdef double rows = max(tally.rewards.weight, self.pooled.rewards.weight / self.n_members)
        if self.learns_prior and self.sigma == 0 and tally.count > 0:
            fit.width = sqrt(narrowing(
                rows, max(self.pooled.rewards.weight - rows, 0.0),
                self.dim - self.scales.totals.n_unseen,
            ))
        if self.discount < 1 and tally.count > 0:
            self.qr.flush()
            self.qr.discount(fit.schedule.decay)
        fit.schedule = Schedule(tally.rewards, ARM_GROWTH * tally.count, 1)
        if not self.deferred:
            self.rebuild(rng)

    cdef Prior choose_prior(self) noexcept nogil:
        cdef const Moments *rewards = &self.own.tally.rewards
        cdef double n_slopes = self.scales.totals.n_slopes if self.learns_prior else 1
        if self.is_lone:
            return lone_prior(&self.shared.pool, rewards, n_slopes)
        return prior_of_arm(&self.shared.pool, rewards, self.evidence(), self.sigma, n_slopes)

    cdef void rebuild(self, Rng *rng) noexcept nogil:
        cdef Py_ssize_t j, size = self.dim * sizeof(double)
        cdef double largest = self.given_variance
        cdef bint has_rows = self.qr is not None and self.own.tally.count > 0
        self.fit.chi_square = 0
        if has_rows:
            self.qr.flush()
        if self.learns_prior:
            largest = start_learned(self)
        elif self.given is None:
            self.ud.restart(self.given_variance)
        else:
            memcpy(&self.ud.columns[0, 0], &self.given.columns[0, 0], size * self.ud.stride)
            memcpy(&self.ud.diagonal[0], &self.given.diagonal[0], size)
            memcpy(&self.ud.mean[0], &self.given.mean[0], size)
        if has_rows:
            self.condition_on_qr()
        if constant_of(self) >= 0:
            # The constant's own prior is wide, so a prior on the level is one more observation:
            # that of the mean row. The slopes' prior then acts on centred features.
            for j in range(self.dim):
                self.row[j] = self.scales.centres[j] * self.inverse[j]
            self.ud.observe(&self.row[0], self.fit.prior.level, self.fit.prior.level_variance, 0)
        self.own.bound = 1.001 * sqrt(largest) if self.bound_work is not None else 0
        if largest == 0 or self.own.tally.count > self.dim // 2:
            self.update_bound()

    cdef void condition_on_qr(self) noexcept nogil:
        """Observe the rows of the QR factor. Taken from the last, this is a back-substitution."""
        cdef bint independent = self.refits and self.given is None
        cdef const double *inverse = &self.inverse[0]
        cdef double *row = &self.row[0]
        cdef const double *source
        cdef double noise = self.fit.prior.noise_variance
        cdef Py_ssize_t i, j, arm = self.member
        cdef bint is_interrupted
        self.fit.chi_square += self.qr.residual() / noise
        for i in range(self.dim - 1, -1, -1):
            source = &self.qr.triangle[i, 0]
            if source[i] == 0:
                continue
            if self.guard != NULL:
                is_interrupted = (<InterruptGuard> self.guard).is_interrupted(8 * self.cost)
                self.seek(arm)  # A signal's handler may have looked at other arms.
                if is_interrupted:
                    return  # The guard will put everything back.
            memset(row, 0, i * sizeof(double))
            for j in range(i, self.dim):
                row[j] = source[j] * inverse[j]
            self.fit.chi_square += self.ud.observe(
                row, source[self.dim], noise, i if independent else 0
            )

    cdef void update_bound(self) noexcept nogil:
        """Bound the covariance of the weights of the rows that `context_size` measures.

        More rows only shrink it, so the bound holds until the next refit.
        """
        if self.bound_work is None:
            return
        cdef Py_ssize_t i, j, width = padded(self.dim), constant = constant_of(self)
        cdef double *root = &self.bound_work[0, 0]
        cdef double *multipliers = &self.row[0]
        cdef double length, level
        self.own.bound = 0
        for j in range(self.dim):
            multipliers[j] = 1
            if self.learns_prior and self.scales.inverse_spread[j] == 0:
                multipliers[j] = 0
            elif self.learns_prior:
                if self.inverse[j] == 0:
                    return
                multipliers[j] = self.inverse[j] / self.scales.inverse_spread[j]
        memset(root, 0, self.dim * width * sizeof(double))
        for i in range(self.dim):
            length, level = sqrt(self.ud.diagonal[i]), 0
            for j in range(i + 1):
                root[i * width + j] = length * self.ud.columns[i, j] * multipliers[j]
            if constant >= 0:
                for j in range(i + 1):
                    level += self.ud.columns[i, j] * (self.scales.centres[j] * self.inverse[j])
                level /= sqrt(max(self.scales.totals.n_slopes, 1.0))
                root[i * width + constant] = length * level
        length = sqrt(eigenvalue_bound(root, self.dim, width, root + width * width))
        self.own.bound = 1.001 * length if isfinite(length) else 0

    cdef double context_size(self, const double *x) noexcept nogil:
        """Return the length of the centred and scaled row. The level counts as all the slopes."""
        cdef Py_ssize_t j, constant = constant_of(self)
        cdef double ones = 0, total = 0
        if self.bound_work is None:
            return INFINITY
        if constant >= 0:
            ones = x[constant] / self.scales.centres[constant]
            total = ones * ones * max(self.scales.totals.n_slopes, 1.0)
        for j in range(self.dim):
            if not self.learns_prior:
                total += x[j] * x[j]
            elif self.scales.inverse_spread[j] == 0 and x[j] != 0:
                return INFINITY
            elif j != constant:
                total += ((x[j] - ones * self.scales.centres[j]) * self.scales.inverse_spread[j])**2
        return sqrt(total)

    cdef prepare_batch(self, Py_ssize_t n_rows):
        if self.discount < 1 and self.learns_prior and not self.is_lone:
            return None  # An arm's prior depends on the rows that it had at its last refit.
        if self.refits:  # The rows go into the QR factor anyway.
            return self.qr if n_rows >= self.n_members * (16 + self.dim // 2) else None
        if n_rows >= self.n_members * (64 + 2 * self.dim):
            return StreamingQR(self.dim, self.stack_shape)
        return None

    cdef void begin_batch(self, prepared) noexcept:
        if prepared is not None:
            self.qr, self.deferred = <StreamingQR> prepared, True
            self.qr.seek(self.member)

    cdef void end_batch(self, Rng *rng) noexcept:
        cdef Py_ssize_t arm
        if not self.deferred:
            return
        self.deferred = False
        if self.depends_on_order:
            self.refit_all(rng)
            return
        for arm in range(self.n_members):
            self.seek(arm)
            if self.refits:
                self.rebuild(rng)
            else:
                self.qr.flush()
                self.condition_on_qr()
                self.update_bound()
        if not self.refits:
            self.qr = None

    cdef void settle_arms(self, const Py_ssize_t[::1] sources, Rng *rng) noexcept:
        cdef const Moments *then = &self.shared.schedule.rewards
        cdef Py_ssize_t arm
        self.pool_rewards()
        if self.refits and (
            has_outgrown(&self.pooled.rewards, then) or has_outgrown(then, &self.pooled.rewards)
        ):
            self.refit_all(rng)
            return
        if self.refits:
            self.estimate_pool(BUDGET)
        self.shared.n_waiting = self.n_members if self.shared.n_waiting else 0
        for arm in range(self.n_members):
            self.seek(arm)
            if sources[arm] < 0 and (self.refits or self.own.tally.count == 0):
                self.refit(rng)
            elif self.own.bound == 0:
                self.update_bound()

    cdef void draw_centred(self, Rng *rng, double *out) noexcept nogil:
        self.ud.draw_centred(rng, out)

    cdef void draw_centred_lanes(self, Rng *rng, double *out) noexcept nogil:
        self.ud.draw_centred_lanes(rng, out)

    cdef double draw_scale(self) noexcept nogil:
        cdef double width = self.fit.width
        return width if self.discount == 1 else width / sqrt(self.fit.schedule.decay)

    cdef double noise_variance(self) noexcept nogil:
        return self.fit.prior.noise_variance

    cdef void variances(self, const double *rows, Py_ssize_t n, double *out) noexcept nogil:
        self.ud.variances(rows, n, &self.inverse[0], out)
        add_unseen(self, rows, n, out)

    cdef void draw_each(
        self, double scale, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        cdef double variances[64]
        cdef Py_ssize_t i
        self.predict(rows, n, out)
        for i in range(n):
            if i % 64 == 0:
                self.variances(rows + i * self.dim, min(n - i, 64), variances)
            out[i] += scale * sqrt(variances[i % 64]) * normal(rng)

    cdef double score_sd(self, const double *x) noexcept nogil:
        cdef double variance = 0
        if self.own.n_unseen < self.dim:
            kernels.scaled_dot(x, &self.inverse[0], &self.mean[0], padded(self.dim), &self.row[0])
            variance = kernels.ud_variance(
                &self.ud.columns[0, 0], &self.ud.diagonal[0], self.dim, self.ud.stride,
                &self.row[0],
            )
        add_unseen(self, x, 1, &variance)
        return sqrt(variance)

    cdef void covariance_root(self, double *out, Py_ssize_t stride) noexcept:
        cdef Py_ssize_t i, j
        cdef double length
        for j in range(self.dim):
            length = sqrt(self.ud.diagonal[j])
            for i in range(j + 1):
                out[i * stride + j] = self.ud.columns[j, i] * length

    cdef covariance(self):
        out = np.empty((self.dim, self.dim))
        cdef double *entries = <double *> address(out)
        cdef double scale = self.draw_scale()
        cdef Py_ssize_t j
        for j in range(self.dim):
            self.row[j] = scale * self.inverse_scale(j, NULL, 0)
        self.ud.covariance(&self.row[0], entries)
        return out
