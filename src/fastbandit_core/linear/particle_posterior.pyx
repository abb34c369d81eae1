"""Ensemble++ with the particles and nothing else."""

import numpy as np

from libc.math cimport sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.ud_covariance cimport padded
from fastbandit_core.linear.scales cimport is_nonzero, default_noise_variance, inverse_rms
from fastbandit_core.numerics.moments cimport add_value

# The gain trusts the particles' covariance and its diagonal equally where a row has this many
# nonzeros for each particle. With more trust, the particles of some runs collapse.
cdef double BLEND = 0.25


cdef class ParticlePosterior(LinearPosterior):
    def __cinit__(self, settings):
        if self.discount < 1:
            raise ValueError('a discount needs gain="exact"')
        if np.ndim(self.prior_variance) == 2:
            raise ValueError('a matrix as prior_variance needs gain="exact"; give its diagonal')
        self.particles = self.keep_part("particles", Particles(settings, 32))
        self.mean = self.keep_padded("mean", self.dim, padded(self.dim))
        if self.prior_mean is not None:
            self.array("mean")[:self.dim] = self.prior_mean
        if self.prior_variance is not None:
            self.given_variances = np.full(self.dim, self.prior_variance)
        self.depends_on_order = True
        self.not_additive = 'gain="particles" keeps no record of its rows; use update_many'
        self.keep_real("noise_estimate", &self.noise_estimate)
        self.work = aligned(2 * self.dim)
        self.cost = 4 * (self.dim + 10) * self.particles.width
        self.n_normals = self.particles.n_normals

    cdef void begin(self, Rng *rng) noexcept nogil:
        cdef double variance
        cdef Py_ssize_t j
        for j in range(self.dim):
            variance = 1 if self.scales.learned else self.given_variances[j]
            self.particles.draw_start(variance, rng, &self.particles.rows[j, 0])

    cdef void add(self, const double *x, double y, Rng *rng) noexcept nogil:
        if self.scales.learned:
            self.scale_row(NULL, x, self.dim, &self.row[0])
            x = &self.row[0]
        self.observe(&self.particles.rows[0, 0], &self.mean[0], x, self.dim, y, rng, &self.work[0])

    cdef void add_sparse(
        self, SparseRows rows, Py_ssize_t i, double y, Rng *rng, double *work
    ) noexcept nogil:
        cdef Py_ssize_t e, n = rows.ends[i] - rows.starts[i], width = self.particles.width
        cdef const Py_ssize_t *columns = &rows.columns[rows.starts[i]] if n > 0 else NULL
        cdef const double *x = &rows.values[rows.starts[i]] if n > 0 else NULL
        cdef double *mean = work + n * width
        if self.scales.learned:
            self.scale_row(columns, x, n, mean + n)
            x = mean + n
        for e in range(n):
            memcpy(work + e * width, &self.particles.rows[columns[e], 0], width * sizeof(double))
            mean[e] = self.mean[columns[e]]
        self.observe(work, mean, x, n, y, rng, mean + 2 * n)
        for e in range(n):
            memcpy(&self.particles.rows[columns[e], 0], work + e * width, width * sizeof(double))
            self.mean[columns[e]] = mean[e]

    cdef void scale_row(
        self, const Py_ssize_t *columns, const double *values, Py_ssize_t n, double *out
    ) noexcept nogil:
        """Count a row and scale it. A scale is refreshed as its count doubles, or on an outlier."""
        cdef double *inverse = &self.scales.inverse[0]
        cdef double *squares = &self.scales.sum_squares[0]
        cdef double *counts = &self.scales.n_nonzero[0]
        cdef Py_ssize_t e, j
        cdef int64_t count, entries = 0
        for e in range(n):
            j = e if columns == NULL else columns[e]
            if is_nonzero(values[e]):
                squares[j] += values[e] * values[e]
                counts[j] += 1
                count = <int64_t> counts[j]
                entries += 1
                if count & (count - 1) == 0 or abs(values[e]) * inverse[j] > 5.3:
                    self.refresh_scale(j)
            out[e] = values[e] * inverse[j]
        self.scales.n_entries += entries
        self.scales.n_rows += entries > 0

    cdef void refresh_scale(self, Py_ssize_t j) noexcept nogil:
        """Keep the posterior of weight j, but no wider than the prior at the new scale."""
        cdef double *row = &self.particles.rows[j, 0]
        cdef double variance, excess, ratio, old = self.scales.inverse[j]
        cdef Py_ssize_t m
        self.scales.inverse[j] = inverse_rms(self.scales, j)
        if old == 0:
            self.scales.n_unseen -= 1
            return
        ratio = old / self.scales.inverse[j]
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
        self.count += 1
        add_value(&self.own.rewards, y, 1)
        kernels.row_dots(x, 1, n, mean, &error)
        error = y - error
        memset(move, 0, width * sizeof(double))
        kernels.add_rows(rows, n, width, x, move)
        kernels.row_squares(move, 1, width, &variance)

        cdef double unit = self.draw_scale() ** 2
        noise = self.noise_variance() / unit
        share = noise / (noise + variance)
        self.noise_estimate += (share * error * error - self.noise_estimate) * 3 / (self.count + 2)
        noise = self.noise_variance() / unit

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

    cdef double project_sparse(self, SparseRows rows, Py_ssize_t i, double *out) noexcept nogil:
        cdef double *peaks = &self.row[0]  # These are scales for the features that have none.
        cdef double scale = self.draw_scale(), mean = 0, x, inverse
        cdef Py_ssize_t j, e
        if i == 0 and self.scales.n_unseen > 0:
            rows.find_peaks(peaks)
        memset(out, 0, self.particles.width * sizeof(double))
        for e in range(rows.starts[i], rows.ends[i]):
            j = rows.columns[e]
            inverse = self.scales.inverse[j]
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
        return sqrt(self.default_prior_variance()) if self.scales.learned else 1

    cdef double noise_variance(self) noexcept nogil:
        if self.sigma > 0:
            return self.sigma * self.sigma
        # Under a large offset the first errors are huge, and would pass for noise for a long time.
        cdef double guess = default_noise_variance(&self.pooled.rewards)
        return (guess + self.count * min(self.noise_estimate, guess)) / (self.count + 1)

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
