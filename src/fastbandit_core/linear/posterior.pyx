"""What every posterior over linear weights has: its settings, its scales and its draws."""

import numpy as np

from libc.math cimport copysign

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.ud_covariance cimport padded
from fastbandit_core.numerics.joint_normal cimport LANES
from fastbandit_core.linear.scales cimport keep_moments, is_nonzero, mean_squared_norm
from fastbandit_core.numerics.moments cimport mean_square_of

from fastbandit_core.base import checks


cdef clean_variance(variance, Py_ssize_t dim):
    if not np.iterable(variance) or isinstance(variance, str):
        return checks.positive("prior_variance", variance)
    array = checks.reals("prior_variance", variance, 1 + (np.ndim(variance) > 1)).copy()
    if array.shape != (dim,) * array.ndim:
        raise ValueError(
            f"prior_variance must be a number, {dim} numbers or a {dim} x {dim} matrix; "
            f"got shape {array.shape}"
        )
    diagonal = array if array.ndim == 1 else array.diagonal()
    checks.one_or_many("prior_variance", diagonal, checks.positive)
    if array.ndim == 2 and (abs(array - array.T) > 1e-6 * np.outer(*[diagonal**0.5] * 2)).any():
        raise ValueError("prior_variance must be symmetric")
    return array


cdef class LinearPosterior(Stateful):
    def __cinit__(self, dict settings not None, **_subclass_options):
        self.dim = settings["dim"] = checks.count("dim", settings["dim"], 1, 10**8)
        self.low, self.high, self.discount = -checks.LARGEST, checks.LARGEST, 1
        if settings.get("sigma") is not None:
            self.sigma = settings["sigma"] = checks.positive("sigma", settings["sigma"])
        if settings.get("discount") is not None:
            self.discount = checks.real("discount", settings["discount"], 1e-3, 1)
            settings["discount"] = self.discount
        if self.discount < 1:
            self.not_additive = "an agent that forgets needs its rewards in order; use update_many"
        if settings.get("prior_variance") is not None:
            self.prior_variance = clean_variance(settings["prior_variance"], self.dim)
            settings["prior_variance"] = self.prior_variance
        if settings.get("prior_mean") is not None:
            if self.prior_variance is None:
                raise ValueError("prior_mean needs a prior_variance to say how sure it is")
            self.prior_mean = checks.reals("prior_mean", settings["prior_mean"]).copy()
            if len(self.prior_mean) != self.dim:
                raise ValueError(f"prior_mean has {len(self.prior_mean)} entries, not {self.dim}")
            settings["prior_mean"] = self.prior_mean
        self.scales = FeatureScales(self.dim, self.prior_variance is None)
        self.keep_part("scales", self.scales)
        keep_moments(self, "rewards", &self.own.rewards)
        self.pooled = &self.own
        self.keep_count("count", &self.count)
        self.row = aligned(padded(self.dim))

    cdef int validate_state(self) except -1:
        return self.require_range("count", 0, 2.0**62)

    cdef void begin(self, Rng *rng) noexcept nogil:
        pass

    cdef void add(self, const double *x, double y, Rng *rng) noexcept nogil:
        pass

    cdef prepare_batch(self, Py_ssize_t n_rows):
        return None

    cdef void begin_batch(self, prepared) noexcept:
        pass

    cdef void end_batch(self, Rng *rng) noexcept:
        pass

    cdef bint will_refit(self, const double *x, double y, Py_ssize_t n) noexcept:
        return False

    cdef void draw_centred(self, Rng *rng, double *out) noexcept nogil:
        pass

    cdef void draw_centred_lanes(self, Rng *rng, double *out) noexcept nogil:
        cdef Py_ssize_t lane, j
        for lane in range(LANES):
            self.draw_centred(rng, &self.row[0])
            for j in range(self.dim):
                out[j * LANES + lane] = self.row[j]

    cdef double draw_scale(self) noexcept nogil:
        return 1

    cdef double exploration_scale(self) noexcept nogil:
        return self.draw_scale()

    cdef double noise_variance(self) noexcept nogil:
        return self.sigma * self.sigma

    cdef void covariance_root(self, double *out, Py_ssize_t stride) noexcept:
        pass

    cdef covariance(self):
        raise NotImplementedError

    cdef inverse_link(self, predictors):
        return predictors

    cdef double default_prior_variance(self) noexcept nogil:
        # Before its own data, a row's mean reward may be about as large as any reward has been.
        cdef double mean_square = max(mean_square_of(&self.pooled.rewards), self.sigma * self.sigma)
        return (mean_square if mean_square >= 1e-220 else 1) / mean_squared_norm(self.scales)

    cdef void rescale(self, Rng *rng) noexcept nogil:
        pass

    cdef void discount_once(self, Rng *rng) noexcept nogil:
        pass

    cdef void add_residuals(self, double *squares, double *dof) noexcept nogil:
        pass

    cdef double inverse_scale(self, Py_ssize_t j, const double *rows, Py_ssize_t n) noexcept nogil:
        cdef double peak = 0
        cdef Py_ssize_t i
        if self.scales.inverse[j] != 0 or rows == NULL:
            return self.scales.inverse[j] or 1
        for i in range(n):
            peak = max(peak, abs(rows[i * self.dim + j]))
        return 1 / peak if is_nonzero(peak) else 0

    cdef void mean_weights(self, double *out) noexcept nogil:
        cdef const double *inverse = &self.scales.inverse[0]
        cdef const double *mean = &self.mean[0]
        cdef Py_ssize_t j
        for j in range(self.dim):
            out[j] = mean[j] * inverse[j]

    cdef void draw_weights(
        self, double scale, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        cdef const double *inverse = &self.scales.inverse[0]
        cdef const double *mean = &self.mean[0]
        cdef Py_ssize_t j
        self.draw_centred(rng, out)
        for j in range(padded(self.dim)):
            out[j] = (mean[j] + scale * out[j]) * (inverse[j] if inverse[j] != 0 else 1)
        for j in range(self.dim if self.scales.n_unseen > 0 and rows != NULL else 0):
            if inverse[j] == 0:
                out[j] *= LinearPosterior.inverse_scale(self, j, rows, n)

    cdef void draw_weights_lanes(
        self, double scale, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        cdef double mean, inverse
        cdef Py_ssize_t j, lane
        self.draw_centred_lanes(rng, out)
        for j in range(self.dim):
            mean, inverse = self.mean[j], LinearPosterior.inverse_scale(self, j, rows, n)
            for lane in range(LANES):
                out[lane] = (mean + scale * out[lane]) * inverse
            out += LANES

    cdef void draw_each(
        self, double scale, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            self.draw_weights(scale, rows + i * self.dim, 1, rng, &self.row[0])
            kernels.row_dots(rows + i * self.dim, 1, self.dim, &self.row[0], out + i)

    cdef double score_mean(self, const double *x) noexcept nogil:
        cdef const double *inverse = &self.scales.inverse[0]
        return kernels.scaled_dot(x, inverse, &self.mean[0], padded(self.dim), &self.row[0])

    cdef double score_sd(self, const double *x) noexcept nogil:
        return -1

    cdef const double *scaled(self, const double *x) noexcept nogil:
        cdef const double *inverse = &self.scales.inverse[0]
        cdef Py_ssize_t j
        for j in range(self.dim):
            self.row[j] = x[j] * inverse[j] if inverse[j] else copysign(is_nonzero(x[j]), x[j])
        return &self.row[0]

    cdef void predict(self, const double *rows, Py_ssize_t n, double *out) noexcept nogil:
        LinearPosterior.mean_weights(self, &self.row[0])
        kernels.row_dots(rows, n, self.dim, &self.row[0], out)

    cdef void unscale(
        self, double scale, const double *rows, Py_ssize_t n, double *root, Py_ssize_t stride
    ) noexcept:
        cdef double multiplier
        cdef Py_ssize_t i, j
        for j in range(self.dim):
            multiplier = scale * self.inverse_scale(j, rows, n)
            for i in range(stride):
                root[j * stride + i] *= multiplier
