cimport cython
from libc.stdint cimport int64_t, uint64_t

from fastbandit_core.base.state cimport Stateful
from fastbandit_core.contextual.arm_features cimport ArmFeatures
from fastbandit_core.contextual.features cimport Features
from fastbandit_core.contextual.tokens cimport Tokens
from fastbandit_core.contextual.weight_table cimport N_PRIORS, Weight, WeightTable


# A prediction of a reward, with the variance that is due to the uncertain weights.
cdef struct Prediction:
    double mean, variance


# These are running moments of the scores and the rewards that followed them.
cdef struct ScoreMoments:
    double score, reward, variance, covariance


# A regression with a weight for each pair of a context's feature and an arm's. The weights have
# independent normal posteriors, kept by assumed-density filtering. It is a probit regression while
# every reward has been 0 or 1, and after that a linear one, with variances in units of the noise.
@cython.final
cdef class Regression(Stateful):
    cdef WeightTable table
    cdef int64_t is_probit
    cdef Weight intercept
    cdef ScoreMoments moments[N_PRIORS]
    # These hold what `read` found for the present context. A sum is over the context's features,
    # for one feature of the arms.
    cdef Features context
    cdef ArmFeatures arms
    cdef Weight shared_sum
    cdef double[:, ::1] sums   # This has a `Weight` for each column of `arms`, and then each arm.
    cdef int64_t[::1] read_at  # Row j is valid if this equals `n_reads`.
    cdef int64_t n_reads

    cdef int set_arms(self, ArmFeatures arms) except -1
    cdef void read(self) noexcept  # Call this after any change to `context` or to the weights.
    cdef Weight score(self, Py_ssize_t arm) noexcept  # The score is what goes into the link.
    cdef Prediction predict(self, const Weight *score, Py_ssize_t prior) noexcept
    cdef int reserve(self, Py_ssize_t arm, Tokens tokens) except -1  # Call this before `update`.
    # `rate` is the weight of this round in `moments`.
    cdef void update(
        self, Py_ssize_t arm, Tokens tokens, const Weight *score, double reward, double rate
    ) noexcept
    # This is true if it has learned from lists under all the keys that hold lists here.
    cdef bint knows_lists(self, Tokens tokens) noexcept
    # This replaces the probit link by the line that has fitted the rewards best. If they have not
    # varied, it starts again from `reward`.
    cdef void make_linear(self, double reward) noexcept
