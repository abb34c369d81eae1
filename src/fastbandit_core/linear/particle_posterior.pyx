"""Ensemble++ with the particles and nothing else."""

import numpy as np

from libc.math cimport copysign, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memmove, memset

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.ud_covariance cimport padded
from fastbandit_core.linear.hierarchy cimport (
    default_noise_variance, narrowing, reward_scale, rows_for_pool
)
from fastbandit_core.linear.posterior cimport compress
from fastbandit_core.linear.scales cimport is_nonzero
from fastbandit_core.numerics.moments cimport Moments

# The gain trusts the particles' covariance and its diagonal equally where a row has this many
# nonzeros for each particle. With more trust, the particles of some runs collapse.
cdef double BLEND = 0.25
# The particles are widened once the noise is this many times what the earlier rows were taken at.
cdef double OVERCONFIDENT = 4
# Most of a PerArm's rewards may be zeros, so its prior's variance is this times their mean square.
cdef double ARM_SIGNAL = 4
cdef Py_ssize_t MAX_GATHERED = 4096  # A sparse row with more entries is made dense.
cdef Py_ssize_t MAX_CENTRED = 64     # Each centred feature costs as much as an entry of every row.
cdef double OFFSET = 3  # A feature is centred if its mean is this many standard deviations from 0.

cdef tuple RUNNING = (
    "noise_estimate", "precision", "scales.n_rows#", "scales.n_entries#", "scales.n_centred#",
    "scales.intercept#",
)


cdef inline double mean_entries(const Running *running) noexcept nogil:
    return <double> running.n_entries / running.n_rows if running.n_rows > 0 else 1


cdef inline double unit_variance(ParticlePosterior posterior) noexcept nogil:
    """Before its own data, a row's mean reward may be about as large as any reward has been."""
    if not posterior.learns_prior:
        return 1
    cdef double scale = reward_scale(&posterior.pooled.rewards, posterior.sigma)
    if not posterior.is_lone:
        scale = ARM_SIGNAL * max(scale, posterior.top_square)
    return scale / mean_entries(posterior.running)


cdef inline double overconfidence(ParticlePosterior posterior) noexcept nogil:
    """Return the ratio of today's noise to that at which the rows were taken, on average."""
    cdef double noise = posterior.noise_variance() / unit_variance(posterior)
    return noise * posterior.running.precision / max(posterior.own.tally.count, 1)


cdef void add_to_intercept(ParticlePosterior posterior, Py_ssize_t j, double value) noexcept nogil:
    """Add to the intercept's weight what feature j contributes when it has this value."""
    cdef Py_ssize_t m, intercept = posterior.running.intercept
    cdef double factor = value * posterior.inverse[j] / posterior.inverse[intercept]
    posterior.mean[intercept] += factor * posterior.mean[j]
    for m in range(posterior.particles.size):
        posterior.particles.rows[intercept, m] += factor * posterior.particles.rows[j, m]


cdef void shift_weights(ParticlePosterior posterior, double sign) noexcept nogil:
    """A sign of 1 makes the weights those of the centred features, and -1 undoes that."""
    cdef Py_ssize_t i
    for i in range(posterior.running.n_centred):
        add_to_intercept(
            posterior, <Py_ssize_t> posterior.centred[i, 0], sign * posterior.centred[i, 1]
        )


cdef inline bint was_always_one(ParticlePosterior posterior, Py_ssize_t j) noexcept nogil:
    return posterior.sums[j] == posterior.sum_squares[j] == posterior.own.tally.count


cdef void find_offsets(ParticlePosterior posterior, SparseRow row, Rng *rng) noexcept nogil:
    """Centre the features that stay far from zero. Their weights have so far stood in for the
    intercept, which takes that over. `row.columns` is NULL if the row is dense."""
    cdef int64_t count = posterior.own.tally.count
    cdef Running *running = posterior.running
    cdef Py_ssize_t e, j
    cdef double centre
    if count < 16 or count & (count - 1):
        return
    for e in range(row.n if running.n_centred == 0 else 0):
        j = e if row.columns == NULL else row.columns[e]
        if row.values[e] == 1 and was_always_one(posterior, j):
            running.intercept = j
    for e in range(row.n if was_always_one(posterior, running.intercept) else 0):
        j = e if row.columns == NULL else row.columns[e]
        centre = posterior.sums[j] / count
        if (
            running.n_centred < posterior.centred.shape[0] and j != running.intercept
            and posterior.n_nonzero[j] == count and row.values[e] != 0
            and posterior.sum_squares[j] / count < centre * centre * (1 + OFFSET**-2)
            and abs(row.values[e] - centre) > max(1e-10 * abs(centre), 1e-90)
        ):
            add_to_intercept(posterior, j, centre)
            posterior.centred[running.n_centred, 0] = j
            posterior.centred[running.n_centred, 1] = centre
            running.n_centred += 1
            posterior.own.n_unseen += 1
            posterior.mean[j] = posterior.inverse[j] = 0
            posterior.sum_squares[j] = posterior.n_nonzero[j] = posterior.sums[j] = 0
            posterior.particles.draw_start(
                1, posterior.particles.size, rng, &posterior.particles.rows[j, 0]
            )


cdef const double *centre_dense(ParticlePosterior posterior, const double *x) noexcept nogil:
    cdef double *out = &posterior.row[0]
    cdef Py_ssize_t i
    memmove(out, x, posterior.dim * sizeof(double))
    for i in range(posterior.running.n_centred):
        out[<Py_ssize_t> posterior.centred[i, 0]] -= (
            posterior.centred[i, 1] * out[posterior.running.intercept]
        )
    return out


cdef SparseRow centre_sparse(ParticlePosterior posterior, SparseRow row) noexcept nogil:
    """A centred feature that the row lacks is added at its end."""
    cdef Py_ssize_t *columns = &posterior.columns[0]
    cdef double *values = &posterior.values[0]
    cdef Py_ssize_t e, i, n = row.n
    cdef double one = 0
    for e in range(n):
        columns[e], values[e] = row.columns[e], row.values[e]
        if columns[e] == posterior.running.intercept:
            one = values[e]
    for i in range(posterior.running.n_centred if one != 0 else 0):
        columns[n], values[n], e = <Py_ssize_t> posterior.centred[i, 0], 0, 0
        while columns[e] != columns[n]:
            e += 1
        values[e] -= posterior.centred[i, 1] * one
        n += e == n
    return SparseRow(columns, values, n)


cdef class ParticlePosterior(LinearPosterior):
    def __cinit__(self, settings):
        if self.discount < 1:
            raise ValueError('a discount needs gain="exact"')
        if np.ndim(self.prior_variance) == 2:
            raise ValueError('a matrix as prior_variance needs gain="exact"; give its diagonal')
        self.particles = self.keep_part("particles", Particles(settings, 32, self.stack_shape))
        self.mean = self.keep_each("mean", (self.dim,), (padded(self.dim),))
        self.running = <Running *> self.keep_structs("running", RUNNING, sizeof(Running))
        if self.learns_prior:
            self.sum_squares = self.keep_each("scales.sum_squares", (self.dim,), (self.dim,))
            self.n_nonzero = self.keep_each("scales.n_nonzero", (self.dim,), (self.dim,))
            self.sums = self.keep_each("scales.sums", (self.dim,), (self.dim,))
            shape = min(self.dim, MAX_CENTRED), 2
            self.centred = self.keep_each("scales.centred", shape, shape)
        if self.prior_mean is not None:
            self.array("mean")[..., :self.dim] = self.prior_mean
        if self.prior_variance is not None:
            self.given_variances = np.full(self.dim, self.prior_variance)
        self.depends_on_order = self.keeps_sparse = True
        self.not_additive = 'gain="particles" keeps no record of its rows; use update_many'
        room = min(self.dim, MAX_GATHERED) + min(self.dim, MAX_CENTRED)
        self.work = aligned(max(2 * self.dim, room * (self.particles.width + 4)))
        self.values, self.columns = aligned(room), aligned(room, np.intp)
        self.cost = 4 * (self.dim + 10) * self.particles.width
        self.n_normals = self.particles.n_normals

    cdef int validate_state(self) except -1:
        LinearPosterior.validate_state(self)
        self.require_each("scales.n_centred", 0, self.learns_prior * min(self.dim, MAX_CENTRED))
        self.require_each("scales.intercept", 0, self.dim - 1)
        if not self.learns_prior:
            return 0
        columns = self.data_arrays["scales.centred"][..., 0]
        self.require("scales.centred", ((0 <= columns) & (columns < self.dim)).all())
        return self.require_each("scales.n_nonzero", 0, 1e18)

    cdef void seek(self, Py_ssize_t arm) noexcept nogil:
        cdef Py_ssize_t shift = arm - self.member
        LinearPosterior.seek(self, arm)
        self.particles.seek(arm)
        self.running += shift
        if self.learns_prior:
            self.sum_squares._data += shift * self.dim * sizeof(double)
            self.n_nonzero._data += shift * self.dim * sizeof(double)
            self.sums._data += shift * self.dim * sizeof(double)
            self.centred._data += shift * self.centred.shape[0] * 2 * sizeof(double)

    cdef void begin(self, Rng *rng) noexcept nogil:
        cdef double variance
        cdef Py_ssize_t j, size = self.particles.size
        for j in range(self.dim):
            variance = 1 if self.learns_prior else self.given_variances[j]
            self.particles.draw_start(variance, size, rng, &self.particles.rows[j, 0])

    cdef void add(self, const double *x, double y, Rng *rng) noexcept nogil:
        cdef Py_ssize_t room = min(self.dim // 8, MAX_GATHERED)
        cdef Py_ssize_t n = compress(x, self.dim, room, &self.columns[0], &self.values[0])
        if n >= 0:
            self.add_sparse(SparseRow(&self.columns[0], &self.values[0], n), y, rng)
            return
        if self.learns_prior:
            shift_weights(self, 1)
            find_offsets(self, SparseRow(NULL, x, self.dim), rng)
            if self.running.n_centred:
                x = centre_dense(self, x)
            self.scale_row(NULL, x, self.dim, &self.row[0])
            x = &self.row[0]
        self.observe(&self.particles.rows[0, 0], &self.mean[0], x, self.dim, y, rng, &self.work[0])
        self.reopen(rng)
        shift_weights(self, -1)

    cdef void add_sparse(self, SparseRow row, double y, Rng *rng) noexcept nogil:
        if row.n > MAX_GATHERED:
            LinearPosterior.add_sparse(self, row, y, rng)
            return
        if self.learns_prior:
            shift_weights(self, 1)
            find_offsets(self, row, rng)
            if self.running.n_centred:
                row = centre_sparse(self, row)
        cdef Py_ssize_t e, n = row.n, width = self.particles.width
        cdef const Py_ssize_t *columns = row.columns
        cdef const double *x = row.values
        cdef double *work = &self.work[0]
        cdef double *mean = work + n * width
        if self.learns_prior:
            self.scale_row(columns, x, n, mean + n)
            x = mean + n
        for e in range(n):
            memcpy(work + e * width, &self.particles.rows[columns[e], 0], width * sizeof(double))
            mean[e] = self.mean[columns[e]]
        self.observe(work, mean, x, n, y, rng, mean + 2 * n)
        for e in range(n):
            memcpy(&self.particles.rows[columns[e], 0], work + e * width, width * sizeof(double))
            self.mean[columns[e]] = mean[e]
        self.reopen(rng)
        shift_weights(self, -1)

    cdef void reopen(self, Rng *rng) noexcept nogil:
        """Undo the confidence that came of too low a noise, which would otherwise never go.

        A row of the particles that would then be wider than the prior is drawn from the prior.
        """
        cdef double factor = overconfidence(self), variance, prior
        cdef Py_ssize_t j, m
        cdef double *row
        if not factor > OVERCONFIDENT:
            return
        self.running.precision /= factor
        factor *= OVERCONFIDENT  # The earliest rows still count for more than their share.
        for j in range(self.dim):
            if self.inverse[j] != 0:
                row = &self.particles.rows[j, 0]
                prior = 1 if self.learns_prior else self.given_variances[j]
                kernels.row_squares(row, 1, self.particles.width, &variance)
                if variance * factor > prior:
                    self.particles.draw_start(prior, self.particles.size, rng, row)
                    continue
                for m in range(self.particles.size):
                    row[m] *= sqrt(factor)

    cdef void scale_row(
        self, const Py_ssize_t *columns, const double *values, Py_ssize_t n, double *out
    ) noexcept nogil:
        """Count a row and scale it. A scale is refreshed as its count doubles, or on an outlier."""
        cdef double *inverse = &self.inverse[0]
        cdef double *squares = &self.sum_squares[0]
        cdef double *counts = &self.n_nonzero[0]
        cdef Py_ssize_t e, j
        cdef int64_t count, entries = 0
        for e in range(n):
            j = e if columns == NULL else columns[e]
            if is_nonzero(values[e]):
                squares[j] += values[e] * values[e]
                counts[j] += 1
                count = <int64_t> counts[j]
                entries += 1
                if count > self.own.tally.count:
                    self.sums[j] += values[e]
                if count & (count - 1) == 0 or abs(values[e]) * inverse[j] > 5.3:
                    self.refresh_scale(j)
            out[e] = values[e] * inverse[j]
        self.running.n_entries += entries
        self.running.n_rows += entries > 0

    cdef void refresh_scale(self, Py_ssize_t j) noexcept nogil:
        """Keep the posterior of weight j, but no wider than the prior at the new scale."""
        cdef double *row = &self.particles.rows[j, 0]
        cdef double variance, excess, ratio, old = self.inverse[j]
        cdef Py_ssize_t m
        self.inverse[j] = sqrt(self.n_nonzero[j] / self.sum_squares[j])
        if old == 0:
            self.own.n_unseen -= 1
            return
        ratio = old / self.inverse[j]
        kernels.row_squares(row, 1, self.particles.width, &variance)
        excess = max(1.0, ratio * min(sqrt(variance), 1.0))
        self.mean[j] *= ratio / excess / excess
        for m in range(self.particles.size):
            row[m] *= ratio / excess

    cdef void observe(
        self, double *rows, double *mean, const double *x, Py_ssize_t n, double y, Rng *rng,
        double *work,
    ) noexcept nogil:
        cdef Py_ssize_t j, width = self.particles.width
        cdef double *move = &self.particles.move[0]
        cdef double *gain = work
        cdef double *joint = work + n
        cdef double error, variance, alone, noise, blend, share
        self.count_reward(y)
        self.prepare_choice()
        kernels.row_dots(x, 1, n, mean, &error)
        error = y - error
        memset(move, 0, width * sizeof(double))
        kernels.add_rows(rows, n, width, x, move)
        kernels.row_squares(move, 1, width, &variance)

        cdef double unit = unit_variance(self)
        noise = self.noise_variance() / unit
        share = noise / (noise + variance)
        cdef Running *running = self.running
        share *= error * error
        running.noise_estimate += (share - running.noise_estimate) * 3 / (self.own.tally.count + 2)
        noise = self.noise_variance() / unit
        running.precision += 1 / noise

        # The gain's length along x is the Kalman gain's, with the particles' variance along x.
        # Its direction blends their covariance with x, which alone would collapse the particles,
        # with what that would be if the weights were independent.
        kernels.row_squares(rows, n, width, gain)
        kernels.row_dots(rows, n, width, move, joint)
        for j in range(n):
            gain[j] *= x[j]
        kernels.row_dots(gain, 1, n, x, &alone)
        cdef int64_t entries = 0
        for j in range(n):
            entries += x[j] != 0
        blend = BLEND * self.particles.size / (BLEND * self.particles.size + entries)
        share = (1 - blend) * variance / (noise + variance) / alone if alone > 0 else 0
        blend /= noise + variance
        for j in range(n):
            gain[j] = share * gain[j] + (blend * joint[j] if x[j] != 0 else 0)
            mean[j] += gain[j] * error
        self.particles.perturb(noise, rng)
        kernels.add_outer(rows, n, width, gain, move)

    cdef double project_row(self, SparseRow row) noexcept nogil:
        cdef double *move = &self.particles.move[0]
        cdef double mean = 0, x
        cdef Py_ssize_t j, e
        memset(move, 0, self.particles.width * sizeof(double))
        for e in range(row.n):
            j, x = row.columns[e], row.values[e]
            x = x * self.inverse[j] if self.inverse[j] else copysign(is_nonzero(x), x)
            mean += x * self.mean[j]
            kernels.add_rows(&self.particles.rows[j, 0], 1, self.particles.width, &x, move)
        return mean

    cdef double project_sparse(self, SparseRows rows, Py_ssize_t i, double *out) noexcept nogil:
        cdef double *peaks = &self.row[0]  # These are scales for the features that have none.
        cdef double scale = self.exploration_scale(), mean = 0, x, inverse
        cdef Py_ssize_t j, e
        if i == 0 and self.own.n_unseen > 0:
            rows.find_peaks(peaks)
        memset(out, 0, self.particles.width * sizeof(double))
        for e in range(rows.starts[i], rows.ends[i]):
            j = rows.columns[e]
            inverse = self.inverse[j]
            if inverse == 0 and is_nonzero(peaks[j]):
                inverse = 1 / peaks[j]
            x = rows.values[e] * inverse
            mean += x * self.mean[j]
            x *= scale
            kernels.add_rows(&self.particles.rows[j, 0], 1, self.particles.width, &x, out)
        return mean

    cdef void draw_centred(self, Rng *rng, double *out) noexcept nogil:
        self.particles.draw_centred(rng, out)

    cdef double score_sd(self, const double *x) noexcept nogil:
        return self.particles.score_sd(self.scaled(x))

    cdef double draw_scale(self) noexcept nogil:
        return sqrt(unit_variance(self))

    cdef void prepare_choice(self) noexcept nogil:
        """An arm's mean counts only as far as its rows outweigh the pool's."""
        if self.is_lone:
            return
        cdef const Moments *rewards
        cdef double mean, pool_rows = rows_for_pool(self.pooled)
        cdef Py_ssize_t shift
        self.top_square = 0
        for shift in range(-self.member, self.n_members - self.member):
            rewards = &self.own[shift].tally.rewards
            mean = rewards.mean * rewards.weight / (rewards.weight + pool_rows)
            self.top_square = max(self.top_square, mean * mean)

    cdef double exploration_scale(self) noexcept nogil:
        cdef double variance = unit_variance(self), seen = self.dim - self.own.n_unseen
        if self.learns_prior and self.sigma == 0:
            variance *= narrowing(self.own.tally.count, 0, seen / 2)
        if not self.is_lone and (self.learns_prior or self.sigma == 0):
            # Only its own rows reopen an arm, and it may get none while it is too sure.
            variance *= max(overconfidence(self), 1.0)
        return sqrt(variance)

    cdef double noise_variance(self) noexcept nogil:
        if self.sigma > 0:
            return self.sigma * self.sigma
        # Under a large offset the first errors are huge, and would pass for noise for a long time.
        cdef double guess = default_noise_variance(&self.pooled.rewards)
        cdef double rows = self.own.tally.count, own = min(self.running.noise_estimate, guess)
        cdef double pool_rows = 1 if self.is_lone else rows_for_pool(self.pooled)
        return (pool_rows * guess + rows * own) / (pool_rows + rows)

    cdef void covariance_root(self, double *out, Py_ssize_t stride) noexcept:
        self.particles.copy_to(out, stride)

    cdef covariance(self):
        root = particle_factor(self, self.particles)
        return root @ root.T

    def factor(self):
        """Return a copy of A."""
        return particle_factor(self, self.particles)

    def last_draws(self):
        return self.particles.last_draws()


cdef particle_factor(LinearPosterior posterior, Particles particles):
    cdef double[:, ::1] out = np.empty((posterior.dim, particles.size))
    posterior.covariance_root(&out[0, 0], particles.size)
    posterior.unscale(posterior.draw_scale(), NULL, 0, &out[0, 0], particles.size)
    return out.base
