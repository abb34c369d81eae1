"""Bayesian linear regression, with the noise and the prior's scale given or learned."""

import numpy as np

from libc.math cimport floor, sqrt
from libc.string cimport memcpy, memset

from fastbandit_core.base.arrays cimport address
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.base.interrupts cimport InterruptGuard
from fastbandit_core.linear.scales cimport keep_moments, DOUBT, has_outgrown, holdback, is_seen, noise_guess, row_square
from fastbandit_core.numerics.moments cimport add_value
from fastbandit_core.rng cimport normal

MAX_DIM = 10_000
cdef double GROWTH = 1.5  # of the count, from one refit to the next
cdef double FADED = 0.78  # the prior fades with the data, and a refit restores it at this weight

# How the noise and the prior are learned together; docs/contexts.md has the formulas.
cdef double SIGNAL = 12   # the least prior variance of a typical row's mean, over the noise's
cdef double SCARCE = 4    # rows to a feature, under which the spread is held back
cdef double BORROWED = 5  # rows to a feature that the other arms' noise counts for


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
    Ridge ridge, const double *rows, Py_ssize_t n, double *variances
) noexcept nogil:
    """A feature with no gauge yet brings its whole prior variance, whatever its size."""
    cdef Py_ssize_t i, j
    for j in range(ridge.dim if ridge.scales.unseen > 0 else 0):
        if ridge.scales.gauge[j] == 0:
            for i in range(n):
                variances[i] += ridge.fit.prior * is_seen(rows[i * ridge.dim + j])


cdef class Ridge(LinearPosterior):
    def __cinit__(self, settings):
        if self.dim > MAX_DIM:
            raise ValueError(
                f"dim must be at most {MAX_DIM:,} for a dim x dim factor, got {self.dim:,}; "
                'EnsemblePlusPlus(dim, gain="particles") keeps none'
            )
        self.factor = self.keep_part("", UDCovariance(self.dim))
        self.mean, self.cost = self.factor.mean, 200 + self.dim * self.dim
        self.n_normals, self.is_upper = self.dim, True
        if self.prior_mean is not None or isinstance(self.prior_variance, np.ndarray):
            self.given = given_prior(self.dim, self.prior_mean, self.prior_variance)
        elif self.prior_variance is not None:
            self.given_variance = self.prior_variance
        self.refits = self.sigma == 0 or self.scales.learned or self.discount < 1
        if self.refits:
            self.evidence = self.keep_part("qr", StreamingQR(self.dim))
            self.refit_cost = <double> self.dim * self.cost
        self.fit.noise, self.fit.fade, self.breadth = self.sigma**2 or 1, 1, 0.25
        self.keep_real("refit.noise_variance", &self.fit.noise)
        self.keep_real("refit.prior_variance", &self.fit.prior)
        keep_moments(self, "refit.rewards", &self.fit.rewards)
        self.keep_real("refit.next_count", &self.fit.due)
        self.keep_real("refit.decay", &self.fit.fade)
        self.keep_real("refit.chi_square", &self.fit.misfit)

    cdef void begin(self, Rng *rng) noexcept nogil:
        self.choose_prior()
        self.restart(rng)

    cdef void add(self, const double *x, double y, Rng *rng) noexcept nogil:
        if self.note(x, y):
            self.evidence.add(x, y, 1 / self.fit.fade)
            self.refit(rng)
        else:
            self.absorb(x, y, 1, rng)

    cdef bint note(self, const double *x, double y) noexcept nogil:
        self.count += 1
        self.fit.fade *= self.discount
        add_value(&self.own.rewards, y, self.discount)
        return self.refits and (
            (self.scales.learned and self.scales.note(x))
            or self.is_due(self.count, self.fit.fade, &self.own.rewards)
        )

    cdef bint is_due(self, double count, double fade, const Moments *rewards) noexcept nogil:
        return count >= self.fit.due or fade < FADED or has_outgrown(rewards, &self.fit.rewards)

    cdef bint nears_refit(self, const double *x, double y, Py_ssize_t n) noexcept:
        cdef Moments rewards = self.own.rewards
        cdef double fade = self.fit.fade * self.discount ** <double> n
        if x == NULL:
            return fade < FADED
        add_value(&rewards, y, self.discount)
        return self.is_due(self.count + n, fade, &rewards) or (
            self.scales.learned and self.scales.would_regauge(x, &self.factor.work[0])
        )

    cdef void absorb(self, const double *x, double y, double weight, Rng *rng) noexcept nogil:
        cdef const double *gauge = &self.scales.gauge[0]
        cdef double *row = &self.row[0]
        cdef Py_ssize_t j
        if self.evidence is not None:
            self.evidence.add(x, y, weight / self.fit.fade)
        if not self.deferred:
            for j in range(self.dim):
                row[j] = x[j] * gauge[j]
            self.observe(y, self.fit.noise * self.fit.fade / weight, 0, rng)

    cdef void refit(self, Rng *rng) noexcept nogil:
        cdef double spare
        self.evidence.flush()
        if self.discount < 1:
            self.evidence.discount(self.fit.fade)
        if self.scales.learned:
            self.scales.regauge()
        if self.sigma == 0:
            spare = max(self.own.rewards.weight - self.evidence.rank(), 0.0)
            self.fit.noise = self.evidence.residual() + DOUBT * noise_guess(&self.pool.rewards)
            self.fit.noise /= spare + DOUBT
        self.choose_prior()
        self.fit.rewards = self.own.rewards
        self.fit.due = floor(GROWTH * self.count)
        self.fit.fade = 1
        if not self.deferred:
            self.restart(rng)
            self.replay(rng)

    cdef void choose_prior(self) noexcept nogil:
        cdef double prior = self.prior_guess()
        if self.sigma == 0:
            prior = self.breadth * prior + SIGNAL * self.fit.noise / row_square(self.scales)
        # Past this ratio, rounding in the factor would pass for knowledge.
        self.fit.prior = min(prior, 1e22 * self.fit.noise)

    cdef void replay(self, Rng *rng) noexcept nogil:
        """Condition the factor on the evidence. Last rows first, it is a back-substitution."""
        cdef bint independent = self.refits and self.given is None
        cdef const double *gauge = &self.scales.gauge[0]
        cdef double *row = &self.row[0]
        cdef const double *source
        cdef Py_ssize_t i, j
        self.fit.misfit += self.evidence.residual() / self.fit.noise
        for i in range(self.dim - 1, -1, -1):
            if self.pool.batch != NULL:
                if (<InterruptGuard> self.pool.batch).is_interrupted(8 * self.cost):
                    return  # the batch will put everything back
            source = &self.evidence.triangle[i, 0]
            if source[i] != 0:
                memset(row, 0, i * sizeof(double))
                for j in range(i, self.dim):
                    row[j] = source[j] * gauge[j]
                self.observe(source[self.dim], self.fit.noise, i if independent else 0, rng)

    cdef void restart(self, Rng *rng) noexcept nogil:
        cdef Py_ssize_t size = self.dim * sizeof(double)
        self.fit.misfit = 0
        if self.given is None:
            self.factor.restart(self.fit.prior if self.scales.learned else self.given_variance)
            return
        memcpy(&self.factor.columns[0, 0], &self.given.columns[0, 0], size * self.factor.stride)
        memcpy(&self.factor.diagonal[0], &self.given.diagonal[0], size)
        memcpy(&self.factor.mean[0], &self.given.mean[0], size)

    cdef void observe(self, double y, double noise, Py_ssize_t first, Rng *rng) noexcept nogil:
        self.fit.misfit += self.factor.observe(&self.row[0], y, noise, first)

    cdef prepare(self, Py_ssize_t n_rows):
        if self.refits:  # the rows go into the evidence anyway
            return self.evidence if n_rows >= 16 + self.dim // 2 else None
        return StreamingQR(self.dim) if n_rows >= 64 + 2 * self.dim else None

    cdef void defer(self, prepared) noexcept:
        if prepared is not None:
            self.evidence, self.deferred = <StreamingQR> prepared, True

    cdef void settle(self, Rng *rng) noexcept:
        if not self.deferred:
            return
        self.deferred = False
        self.evidence.flush()
        if self.refits:
            self.restart(rng)
        self.replay(rng)
        if not self.refits:
            self.evidence = None

    cdef void draw_centred(self, Rng *rng, double *out) noexcept nogil:
        self.factor.draw_centred(rng, out)

    cdef void draw_centred_lanes(self, Rng *rng, double *out) noexcept nogil:
        self.factor.draw_centred_lanes(rng, out)

    cdef void rescale(self, Rng *rng) noexcept nogil:
        if self.scales.learned or self.sigma == 0:
            self.refit(rng)

    cdef void age(self, Rng *rng) noexcept nogil:
        self.own.rewards.weight *= self.discount
        self.own.rewards.m2 *= self.discount
        self.fit.fade *= self.discount
        if self.fit.fade < FADED:
            self.refit(rng)

    cdef void tally(self, double *squares, double *freedom) noexcept nogil:
        squares[0] += self.fit.noise * self.fit.fade * self.fit.misfit
        cdef double rows = self.own.rewards.weight
        freedom[0] += rows + holdback(rows, SCARCE * (self.dim - self.scales.unseen))

    cdef double spread(self) noexcept nogil:
        if self.sigma > 0 or not self.scales.learned:
            return 1 if self.discount == 1 else sqrt(1 / self.fit.fade)
        # Given the ratio of the two variances, every row refines their common scale.
        cdef double freedom = DOUBT if self.pool.noise == 0 else BORROWED * self.dim
        cdef double squares = freedom * (self.pool.noise or noise_guess(&self.pool.rewards))
        Ridge.tally(self, &squares, &freedom)
        return sqrt(squares / (freedom * self.fit.noise * self.fit.fade))

    cdef double noise_variance(self) noexcept nogil:
        return self.fit.noise * self.fit.fade * self.spread() ** 2

    cdef void variances(self, const double *rows, Py_ssize_t n, double *out) noexcept nogil:
        self.factor.variances(rows, n, &self.scales.gauge[0], out)
        add_unseen(self, rows, n, out)

    cdef void draw_each(
        self, double spread, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        cdef double variances[64]
        cdef Py_ssize_t i
        self.predict(rows, n, out)
        for i in range(n):
            if i % 64 == 0:
                self.variances(rows + i * self.dim, min(n - i, 64), variances)
            out[i] += spread * sqrt(variances[i % 64]) * normal(rng)

    cdef double deviation(self, const double *x) noexcept nogil:
        LinearPosterior.centre(self, x)
        cdef double variance = kernels.ud_variance(
            &self.factor.columns[0, 0], &self.factor.diagonal[0], self.dim, self.factor.stride,
            &self.row[0],
        )
        add_unseen(self, x, 1, &variance)
        return sqrt(variance)

    cdef void unfold(self, double *out, Py_ssize_t stride) noexcept:
        cdef Py_ssize_t i, j
        cdef double length
        for j in range(self.dim):
            length = sqrt(self.factor.diagonal[j])
            for i in range(j + 1):
                out[i * stride + j] = self.factor.columns[j, i] * length

    cdef covariance(self):
        out = np.empty((self.dim, self.dim))
        cdef double *entries = <double *> address(out)
        cdef double spread = self.spread()
        cdef Py_ssize_t j
        for j in range(self.dim):
            self.row[j] = spread * self.gauge_among(j, NULL, 0)
        self.factor.covariance(&self.row[0], entries)
        return out
