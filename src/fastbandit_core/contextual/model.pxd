cimport cython

from fastbandit_core.base.state cimport Stateful
from fastbandit_core.contextual.arm_features cimport ArmFeatures
from fastbandit_core.contextual.arm_means cimport ArmMeans
from fastbandit_core.contextual.regression cimport Regression
from fastbandit_core.contextual.smoother cimport Smoother
from fastbandit_core.contextual.tokens cimport Tokens
from fastbandit_core.contextual.weight_table cimport N_PRIORS


# What is believed of one arm's mean reward in one context.
cdef struct Belief:
    double mean
    double arm_variance     # This is due to the number of rewards that the arm has had.
    double weight_variance  # This is due to the regression's weights.
    double rounds_nearby    # The arm has been played this often in contexts with similar numbers.


# All that a contextual bandit has learned. Every part predicts each reward before it learns from
# it, and those that have predicted best are used.
@cython.final
cdef class RewardModel(Stateful):
    cdef ArmFeatures arms
    cdef ArmMeans arm_means
    cdef Regression regression
    cdef Smoother smoother
    cdef double prior_losses[N_PRIORS]  # These are the regression's discounted log losses.
    cdef double context_gain  # This is how much lower the loss is with the context than without.
    cdef double error_variance, plain_error_variance  # The second is that of `arm_means`.
    cdef Tokens context       # This is what the parts last read, or None after any change.
    cdef Py_ssize_t prior     # This is the regression's best prior, as `read` found it.

    cdef rearrange(self, sources, list added)  # See `ArmFeatures.rearranged`.
    cdef set_arms(self, ArmFeatures arms, ArmMeans arm_means)
    cdef RewardModel copy(self)
    cdef bint uses_context(self) noexcept
    cdef int read(self, Tokens context) except -1
    cdef Belief predict(self, Py_ssize_t arm) noexcept  # This is for the context last read.
    cdef int update(self, Py_ssize_t arm, Tokens context, double reward) except -1
    cdef double cost(self, Tokens context) noexcept  # This is the work for one arm, for a guard.

    cdef inline double unexplained(self) noexcept:
        """Return the share of the noise that is left once the context is known."""
        return min(self.error_variance / self.arm_means.noise, 1)
