"""Ways to score options: by the posterior mean, by a draw, or by an upper confidence bound."""

from libc.math cimport log, sqrt

from fastbandit_core.linear.ridge cimport RidgePosterior
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.rng cimport normal

from fastbandit_core.base import checks


cdef class Scorer:
    def __cinit__(self):
        self.is_linear = True

    cdef void find_weights(
        self, LinearPosterior posterior, const double *rows, Py_ssize_t n, Rng *rng, double *weights
    ) noexcept nogil:
        posterior.mean_weights(weights)

    cdef void score_each(
        self, LinearPosterior posterior, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        posterior.predict(rows, n, out)

    cdef double deviations(self, LinearPosterior posterior, Rng *rng) noexcept nogil:
        return 0

    cdef void score(
        self, LinearPosterior posterior, const double *rows, Py_ssize_t n, Rng *rng,
        double *weights, double *out,
    ) noexcept nogil:
        if self.is_linear:
            self.find_weights(posterior, rows, n, rng, weights)
            kernels.row_dots(rows, n, posterior.dim, weights, out)
        else:
            self.score_each(posterior, rows, n, rng, out)


cdef class GreedyScorer(Scorer):
    def __cinit__(self, dict settings not None):
        settings["epsilon"] = checks.real("epsilon", settings["epsilon"], 0, 1)
        settings["temperature"] = checks.real("temperature", settings["temperature"], 0)
        self.exploration = Exploration(settings["epsilon"], settings["temperature"])


cdef class ThompsonScorer(Scorer):
    def __cinit__(self):
        self.random_scores = True

    cdef void find_weights(
        self, LinearPosterior posterior, const double *rows, Py_ssize_t n, Rng *rng, double *weights
    ) noexcept nogil:
        posterior.draw_weights(posterior.exploration_scale(), rows, n, rng, weights)

    cdef void score_each(
        self, LinearPosterior posterior, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        posterior.draw_each(posterior.exploration_scale(), rows, n, rng, out)

    cdef double deviations(self, LinearPosterior posterior, Rng *rng) noexcept nogil:
        return normal(rng) * posterior.exploration_scale()


cdef class UCBScorer(Scorer):
    """The posterior must be a RidgePosterior."""

    cdef double alpha  # This is negative if it grows with the rounds.

    def __cinit__(self, dict settings not None):
        self.is_linear, self.alpha = False, -1
        if settings["alpha"] is not None:
            self.alpha = settings["alpha"] = checks.real("alpha", settings["alpha"], 0)

    cdef void score_each(
        self, LinearPosterior posterior, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        cdef double variances[64]
        cdef double width = self.deviations(posterior, rng)
        cdef Py_ssize_t i, first, size
        posterior.predict(rows, n, out)
        for first in range(0, n, 64):
            size = min(n - first, 64)
            (<RidgePosterior> posterior).variances(rows + first * posterior.dim, size, variances)
            for i in range(size):
                out[first + i] += width * sqrt(variances[i])

    cdef double deviations(self, LinearPosterior posterior, Rng *rng) noexcept nogil:
        cdef double rounds = posterior.pooled.rewards.weight
        cdef double alpha = self.alpha if self.alpha >= 0 else sqrt(1 + log(1 + rounds) / 4)
        return alpha * posterior.draw_scale()
