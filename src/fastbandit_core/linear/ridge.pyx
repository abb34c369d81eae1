"""Bayesian linear regression, with the noise and the prior's scale given or learned."""

import numpy as np

from libc.math cimport floor, sqrt
from libc.string cimport memcpy, memset

from fastbandit_core.base.arrays cimport address
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.base.interrupts cimport InterruptGuard
from fastbandit_core.linear.scales cimport (
    NOISE_PRIOR_DOF, default_noise_variance, extra_dof, has_outgrown, is_nonzero, keep_moments,
    mean_squared_norm,
)
from fastbandit_core.numerics.moments cimport add_value
from fastbandit_core.rng cimport normal

MAX_DIM = 10_000
cdef double GROWTH = 1.5      # The count of rows grows by this factor from one refit to the next.
cdef double MIN_DECAY = 0.78  # A refit restores the prior once it is discounted this far.

# These say how the noise and the prior are learned together. docs/contexts.md has the formulas.
cdef double SIGNAL = 12     # This is the least ratio of a typical row's prior variance to noise.
cdef double FEW_ROWS = 4    # With under this many rows to a feature, the draws are narrowed.
cdef double POOLED_DOF = 5  # The other arms' noise counts for this many rows to a feature.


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
    cdef Py_ssize_t i, j
    for j in range(ridge.dim if ridge.scales.n_unseen > 0 else 0):
        if ridge.scales.inverse[j] == 0:
            for i in range(n):
                variances[i] += ridge.fit.prior_variance * is_nonzero(rows[i * ridge.dim + j])


cdef class RidgePosterior(LinearPosterior):
    def __cinit__(self, settings, *, double prior_fraction=0.25):
        if self.dim > MAX_DIM:
            raise ValueError(
                f"dim must be at most {MAX_DIM:,} for a dim x dim factor, got {self.dim:,}; "
                'EnsemblePlusPlus(dim, gain="particles") keeps none'
            )
        self.ud = self.keep_part("", UDCovariance(self.dim))
        self.mean, self.cost = self.ud.mean, 200 + self.dim * self.dim
        self.n_normals, self.root_is_upper = self.dim, True
        if self.prior_mean is not None or isinstance(self.prior_variance, np.ndarray):
            self.prior = given_prior(self.dim, self.prior_mean, self.prior_variance)
        elif self.prior_variance is not None:
            self.given_variance = self.prior_variance
        self.refits = self.sigma == 0 or self.scales.learned or self.discount < 1
        self.depends_on_order = self.refits and self.discount == 1
        if self.refits:
            self.qr = self.keep_part("qr", StreamingQR(self.dim))
            self.refit_cost = <double> self.dim * self.cost
        self.fit.noise_variance, self.fit.decay = self.sigma**2 or 1, 1
        self.prior_fraction = prior_fraction
        self.keep_real("refit.noise_variance", &self.fit.noise_variance)
        self.keep_real("refit.prior_variance", &self.fit.prior_variance)
        keep_moments(self, "refit.rewards", &self.fit.rewards)
        self.keep_real("refit.next_count", &self.fit.next_count)
        self.keep_real("refit.decay", &self.fit.decay)
        self.keep_real("refit.chi_square", &self.fit.chi_square)

    cdef void begin(self, Rng *rng) noexcept nogil:
        self.choose_prior()
        self.restart(rng)

    cdef void add(self, const double *x, double y, Rng *rng) noexcept nogil:
        if self.count_row(x, y):
            self.qr.add(x, y, 1 / self.fit.decay)
            self.refit(rng)
        else:
            self.add_weighted(x, y, 1, rng)

    cdef bint count_row(self, const double *x, double y) noexcept nogil:
        self.count += 1
        self.fit.decay *= self.discount
        add_value(&self.own.rewards, y, self.discount)
        return self.refits and (
            (self.scales.learned and self.scales.add(x))
            or self.is_due(self.count, self.fit.decay, &self.own.rewards)
        )

    cdef bint is_due(self, double count, double decay, const Moments *rewards) noexcept nogil:
        return count >= self.fit.next_count or decay < MIN_DECAY or (
            has_outgrown(rewards, &self.fit.rewards)
        )

    cdef bint will_refit(self, const double *x, double y, Py_ssize_t n) noexcept:
        cdef Moments rewards = self.own.rewards
        cdef double decay = self.fit.decay * self.discount ** <double> n
        if x == NULL:
            return decay < MIN_DECAY
        add_value(&rewards, y, self.discount)
        return self.is_due(self.count + n, decay, &rewards) or (
            self.scales.learned and self.scales.needs_refresh(x, &self.ud.work[0])
        )

    cdef void add_weighted(self, const double *x, double y, double weight, Rng *rng) noexcept nogil:
        cdef const double *inverse = &self.scales.inverse[0]
        cdef double *row = &self.row[0]
        cdef Py_ssize_t j
        if self.qr is not None:
            self.qr.add(x, y, weight / self.fit.decay)
        if not self.deferred:
            for j in range(self.dim):
                row[j] = x[j] * inverse[j]
            self.observe(y, self.fit.noise_variance * self.fit.decay / weight, 0, rng)

    cdef void refit(self, Rng *rng) noexcept nogil:
        cdef double dof, squares
        self.qr.flush()
        if self.discount < 1:
            self.qr.discount(self.fit.decay)
        if self.scales.learned:
            self.scales.refresh()
        if self.sigma == 0:
            dof = max(self.own.rewards.weight - self.qr.rank(), 0.0)
            squares = NOISE_PRIOR_DOF * default_noise_variance(&self.pooled.rewards)
            self.fit.noise_variance = (self.qr.residual() + squares) / (dof + NOISE_PRIOR_DOF)
        self.choose_prior()
        self.fit.rewards = self.own.rewards
        self.fit.next_count = floor(GROWTH * self.count)
        self.fit.decay = 1
        if not self.deferred:
            self.restart(rng)
            self.condition_on_qr(rng)

    cdef void choose_prior(self) noexcept nogil:
        cdef double prior = self.default_prior_variance()
        if self.sigma == 0:
            prior *= self.prior_fraction
            prior += SIGNAL * self.fit.noise_variance / mean_squared_norm(self.scales)
        # Past this ratio, rounding in the U-D factor would pass for knowledge.
        self.fit.prior_variance = min(prior, 1e22 * self.fit.noise_variance)

    cdef void condition_on_qr(self, Rng *rng) noexcept nogil:
        """Observe the rows of the QR factor. Taken from the last, this is a back-substitution."""
        cdef bint independent = self.refits and self.prior is None
        cdef const double *inverse = &self.scales.inverse[0]
        cdef double *row = &self.row[0]
        cdef const double *source
        cdef double noise = self.fit.noise_variance
        cdef Py_ssize_t i, j
        self.fit.chi_square += self.qr.residual() / noise
        for i in range(self.dim - 1, -1, -1):
            if self.pooled.guard != NULL:
                if (<InterruptGuard> self.pooled.guard).is_interrupted(8 * self.cost):
                    return  # The guard will put everything back.
            source = &self.qr.triangle[i, 0]
            if source[i] != 0:
                memset(row, 0, i * sizeof(double))
                for j in range(i, self.dim):
                    row[j] = source[j] * inverse[j]
                self.observe(source[self.dim], noise, i if independent else 0, rng)

    cdef void restart(self, Rng *rng) noexcept nogil:
        cdef Py_ssize_t size = self.dim * sizeof(double)
        self.fit.chi_square = 0
        if self.prior is None:
            self.ud.restart(self.fit.prior_variance if self.scales.learned else self.given_variance)
            return
        memcpy(&self.ud.columns[0, 0], &self.prior.columns[0, 0], size * self.ud.stride)
        memcpy(&self.ud.diagonal[0], &self.prior.diagonal[0], size)
        memcpy(&self.ud.mean[0], &self.prior.mean[0], size)

    cdef void observe(self, double y, double noise, Py_ssize_t first, Rng *rng) noexcept nogil:
        self.fit.chi_square += self.ud.observe(&self.row[0], y, noise, first)

    cdef prepare_batch(self, Py_ssize_t n_rows):
        if self.refits:  # The rows go into the QR factor anyway.
            return self.qr if n_rows >= 16 + self.dim // 2 else None
        return StreamingQR(self.dim) if n_rows >= 64 + 2 * self.dim else None

    cdef void begin_batch(self, prepared) noexcept:
        if prepared is not None:
            self.qr, self.deferred = <StreamingQR> prepared, True

    cdef void end_batch(self, Rng *rng) noexcept:
        if not self.deferred:
            return
        self.deferred = False
        self.qr.flush()
        if self.refits:
            self.restart(rng)
        self.condition_on_qr(rng)
        if not self.refits:
            self.qr = None

    cdef void draw_centred(self, Rng *rng, double *out) noexcept nogil:
        self.ud.draw_centred(rng, out)

    cdef void draw_centred_lanes(self, Rng *rng, double *out) noexcept nogil:
        self.ud.draw_centred_lanes(rng, out)

    cdef void rescale(self, Rng *rng) noexcept nogil:
        if self.scales.learned or self.sigma == 0:
            self.refit(rng)

    cdef void discount_once(self, Rng *rng) noexcept nogil:
        self.own.rewards.weight *= self.discount
        self.own.rewards.m2 *= self.discount
        self.fit.decay *= self.discount
        if self.fit.decay < MIN_DECAY:
            self.refit(rng)

    cdef void add_residuals(self, double *squares, double *dof) noexcept nogil:
        squares[0] += self.fit.noise_variance * self.fit.decay * self.fit.chi_square
        cdef double rows = self.own.rewards.weight
        dof[0] += rows + extra_dof(rows, FEW_ROWS * (self.dim - self.scales.n_unseen))

    cdef double draw_scale(self) noexcept nogil:
        if self.sigma > 0 or not self.scales.learned:
            return 1 if self.discount == 1 else sqrt(1 / self.fit.decay)
        # Given the ratio of the two variances, every row refines their common scale.
        cdef double noise = self.pooled.noise_variance
        cdef double dof = NOISE_PRIOR_DOF if noise == 0 else POOLED_DOF * self.dim
        cdef double squares = dof * (noise or default_noise_variance(&self.pooled.rewards))
        RidgePosterior.add_residuals(self, &squares, &dof)
        return sqrt(squares / (dof * self.fit.noise_variance * self.fit.decay))

    cdef double noise_variance(self) noexcept nogil:
        return self.fit.noise_variance * self.fit.decay * self.draw_scale() ** 2

    cdef void variances(self, const double *rows, Py_ssize_t n, double *out) noexcept nogil:
        self.ud.variances(rows, n, &self.scales.inverse[0], out)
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
        LinearPosterior.score_mean(self, x)
        cdef double variance = kernels.ud_variance(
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
