from fastbandit_core.linear.action_distribution cimport Exploration
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.rng cimport Rng


# A way to score options by a posterior. It has no state, so one serves all the arms of a PerArm.
# This base scores by the posterior mean. Rows are unpadded, and `weights` is padded.
cdef class Scorer:
    cdef Exploration exploration
    cdef bint random_scores  # True if each call draws new scores.
    cdef bint is_linear      # True if the scores are the rows times the weights of `find_weights`.

    # `rows` may be NULL. They only lend a scale to a feature that has always been zero.
    cdef void find_weights(
        self, LinearPosterior posterior, const double *rows, Py_ssize_t n, Rng *rng, double *weights
    ) noexcept nogil
    # This scores each row on its own, as one arm's score in each of n contexts.
    cdef void score_each(
        self, LinearPosterior posterior, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil
    # Unless scores are linear in a draw that is not normal, one is its mean plus this times
    # `score_sd`.
    cdef double deviations(self, LinearPosterior posterior, Rng *rng) noexcept nogil
    # This scores the n options of one choice, which share any draw. It overwrites `weights`.
    cdef void score(
        self, LinearPosterior posterior, const double *rows, Py_ssize_t n, Rng *rng,
        double *weights, double *out,
    ) noexcept nogil
