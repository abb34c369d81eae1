"""What every posterior over linear weights has: its settings, its scales and its draws."""

import numpy as np

from libc.math cimport INFINITY, copysign

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.base.interrupts cimport InterruptGuard, guard_reading
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.ud_covariance cimport padded
from fastbandit_core.numerics.joint_normal cimport LANES
from fastbandit_core.linear.hierarchy cimport add_range
from fastbandit_core.linear.scales cimport is_nonzero
from fastbandit_core.numerics.moments cimport Moments, add_moments, add_value

from fastbandit_core.base import checks

cdef tuple TALLY = (
    "count#", "rewards.weight", "rewards.mean", "rewards.m2", "rewards.least", "rewards.greatest"
)
cdef tuple POOLED = tuple([f"pooled.{name}" for name in TALLY])


cdef Py_ssize_t compress(
    const double *x, Py_ssize_t dim, Py_ssize_t room, Py_ssize_t *columns, double *values
) noexcept nogil:
    cdef Py_ssize_t j, n = 0
    for j in range(dim):
        if x[j] != 0:
            if n == room:
                return -1
            columns[n], values[n] = j, x[j]
            n += 1
    return n


cdef inline void add_reward(Tally *tally, double y, double discount) noexcept nogil:
    add_range(tally, y, y)
    add_value(&tally.rewards, y, discount)
    tally.count += 1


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


cdef class LinearPosterior(Stack):
    def __cinit__(self, dict settings not None):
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
        self.learns_prior, self.is_lone = self.prior_variance is None, "n_arms" not in settings
        self.set_stack(() if self.is_lone else (settings["n_arms"],))
        self.own = <ArmState *> self.keep_structs("own", TALLY, sizeof(ArmState))
        self.pooled = &self.own.tally
        if not self.is_lone:
            self.pooled = <Tally *> self.keep_structs("pooled", POOLED, sizeof(Tally), True)
        self.inverse = self.keep_each(
            "scales.inverse", (self.dim,) if self.learns_prior else None, (padded(self.dim),)
        )
        cdef Py_ssize_t arm
        if self.learns_prior:
            for arm in range(self.n_members):
                self.own[arm].n_unseen = self.dim
        else:
            self.array("scales.inverse").fill(1)
        self.row, self.zeros = aligned((2, padded(self.dim)))

    cdef int validate_state(self) except -1:
        return self.require_each("count", 0, 1e15)

    cdef int rebuild_caches(self) except -1:
        cdef Py_ssize_t arm, j
        for arm in range(self.n_members):
            self.seek(arm)
            self.own.n_unseen = 0
            for j in range(self.dim):
                self.own.n_unseen += self.inverse[j] == 0
        return 0

    cdef void seek(self, Py_ssize_t arm) noexcept nogil:
        cdef Py_ssize_t shift = arm - self.member
        self.member = arm
        self.own += shift
        self.mean._data += shift * padded(self.dim) * sizeof(double)
        self.inverse._data += shift * padded(self.dim) * sizeof(double)

    cdef void count_reward(self, double y) noexcept nogil:
        add_reward(&self.own.tally, y, self.discount)
        if not self.is_lone:
            add_reward(self.pooled, y, self.discount)

    cdef void pool_rewards(self) noexcept nogil:
        cdef Tally pooled = Tally(0, Moments(0, 0, 0), 0, 0)
        cdef const Tally *tally
        cdef Py_ssize_t arm
        for arm in range(self.n_members):
            tally = &self.own[arm - self.member].tally
            if tally.count > 0:
                add_range(&pooled, tally.least, tally.greatest)
                add_moments(&pooled.rewards, tally.rewards)
                pooled.count += tally.count
        self.pooled[0] = pooled

    cdef void begin(self, Rng *rng) noexcept nogil:
        pass

    cdef void add(self, const double *x, double y, Rng *rng) noexcept nogil:
        pass

    cdef void add_sparse(self, SparseRow x, double y, Rng *rng) noexcept nogil:
        scatter(x, 1, &self.zeros[0])
        self.add(&self.zeros[0], y, rng)
        scatter(x, 0, &self.zeros[0])

    cdef prepare_batch(self, Py_ssize_t n_rows):
        return None

    cdef void begin_batch(self, prepared) noexcept:
        pass

    cdef void end_batch(self, Rng *rng) noexcept:
        pass

    cdef bint will_refit(self, const double *x, double y, Py_ssize_t n) noexcept:
        return False

    cdef void settle_arms(self, const Py_ssize_t[::1] sources, Rng *rng) noexcept:
        cdef Py_ssize_t arm
        self.pool_rewards()
        for arm in range(self.n_members):
            self.seek(arm)
            if sources[arm] < 0 and self.own.tally.count == 0:
                self.begin(rng)

    cdef void prepare_choice(self) noexcept nogil:
        pass

    cdef double context_size(self, const double *x) noexcept nogil:
        return INFINITY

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

    cdef double inverse_scale(self, Py_ssize_t j, const double *rows, Py_ssize_t n) noexcept nogil:
        cdef double peak = 0
        cdef Py_ssize_t i
        if self.inverse[j] != 0 or rows == NULL:
            return self.inverse[j] or 1
        for i in range(n):
            peak = max(peak, abs(rows[i * self.dim + j]))
        return 1 / peak if is_nonzero(peak) else 0

    cdef void mean_weights(self, double *out) noexcept nogil:
        cdef const double *inverse = &self.inverse[0]
        cdef const double *mean = &self.mean[0]
        cdef Py_ssize_t j
        for j in range(self.dim):
            out[j] = mean[j] * inverse[j]

    cdef void draw_weights(
        self, double scale, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        cdef const double *inverse = &self.inverse[0]
        cdef const double *mean = &self.mean[0]
        cdef Py_ssize_t j
        self.draw_centred(rng, out)
        for j in range(padded(self.dim)):
            out[j] = (mean[j] + scale * out[j]) * (inverse[j] if inverse[j] != 0 else 1)
        for j in range(self.dim if self.own.n_unseen > 0 and rows != NULL else 0):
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
        cdef const double *inverse = &self.inverse[0]
        return kernels.scaled_dot(x, inverse, &self.mean[0], padded(self.dim), &self.row[0])

    cdef double score_sd(self, const double *x) noexcept nogil:
        return -1

    cdef const double *scaled(self, const double *x) noexcept nogil:
        cdef const double *inverse = &self.inverse[0]
        cdef Py_ssize_t j
        for j in range(self.dim):
            self.row[j] = x[j] * inverse[j] if inverse[j] else copysign(is_nonzero(x[j]), x[j])
        return &self.row[0]

    cdef void predict(self, const double *rows, Py_ssize_t n, double *out) noexcept nogil:
        LinearPosterior.mean_weights(self, &self.row[0])
        kernels.row_dots(rows, n, self.dim, &self.row[0], out)

    cdef predict_sparse(self, SparseRows rows):
        checks.cells("the predictions", rows.n * self.n_members)
        cdef double[:, ::1] out = np.zeros((rows.n, self.n_members))
        cdef InterruptGuard guard = guard_reading(20.0 * rows.n_entries * self.n_members)
        cdef Py_ssize_t arm, i, e, j
        for arm in range(self.n_members):
            for i in range(rows.n):
                self.seek(arm)
                for e in range(rows.starts[i], rows.ends[i]):
                    j = rows.columns[e]
                    out[i, arm] += rows.values[e] * (self.mean[j] * self.inverse[j])
                guard.poll(20.0 * (rows.ends[i] - rows.starts[i]))
        return out.base

    cdef void unscale(
        self, double scale, const double *rows, Py_ssize_t n, double *root, Py_ssize_t stride
    ) noexcept:
        cdef double multiplier
        cdef Py_ssize_t i, j
        for j in range(self.dim):
            multiplier = scale * self.inverse_scale(j, rows, n)
            for i in range(stride):
                root[j * stride + i] *= multiplier
