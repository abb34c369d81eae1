"""The reward model, and which of its parts to trust."""

import numpy as np

from libc.math cimport log

from fastbandit_core.base.saved_data cimport SavedData
from fastbandit_core.contextual.regression cimport Prediction
from fastbandit_core.contextual.smoother cimport Correction
from fastbandit_core.contextual.weight_table cimport Weight

cdef Py_ssize_t FIRST_PRIOR = 2  # Each step away from this prior starts with a log loss of 1.
cdef double MEMORY = 2000        # Losses and errors are averaged over about this many rounds.
# The context is used while its gain is above a threshold. That starts low, since a context needs
# time to prove itself, and is halfway to its last value once each arm has had GRACE rounds.
cdef double FIRST_THRESHOLD = -4, LAST_THRESHOLD = 2, GRACE = 100
cdef double LEAST_GAIN = -5, GREATEST_GAIN = 30  # These let the verdict change when the data do.
cdef double MARGIN = 0.1  # A correction leaves this share of a probability's distance from 0 and 1.


cdef double loss(RewardModel model, double prediction, double reward) noexcept:
    """Return minus the log likelihood: Bernoulli, or else normal.

    A loss that resists outliers would ignore rare orders. The variance already counts this reward,
    so one wild value cannot decide between two predictions.
    """
    if model.regression.is_probit:
        return -log(max(prediction if reward else 1 - prediction, 1e-6))
    cdef double variance = min(model.error_variance, model.plain_error_variance)
    if not variance > 0:
        return 0
    return min((reward - prediction) ** 2 / (2 * variance), 1e6)


cdef inline double corrected(RewardModel model, double mean, double correction) noexcept:
    if not model.regression.is_probit:
        return mean + correction
    return min(max(mean + correction, MARGIN * mean), 1 - MARGIN * (1 - mean))


cdef void assess(RewardModel model, Py_ssize_t arm, const Weight *score, double reward) noexcept:
    """Record how well each part predicted the reward."""
    cdef double mean = model.regression.predict(score, model.prior).mean
    mean = corrected(model, mean, model.smoother.correction(model.arms.serials[arm], mean).total)
    cdef double plain = model.arm_means.predict(arm), rate = 1 / min(model.arm_means.count, MEMORY)
    cdef Py_ssize_t i
    model.error_variance += rate * ((reward - mean) ** 2 - model.error_variance)
    model.plain_error_variance += rate * ((reward - plain) ** 2 - model.plain_error_variance)
    if not model.arm_means.noise > 0:  # Equal rewards say nothing about which part is better.
        return
    for i in range(N_PRIORS):
        model.prior_losses[i] *= 1 - 1 / MEMORY
        model.prior_losses[i] += loss(model, model.regression.predict(score, i).mean, reward)
    model.context_gain += loss(model, plain, reward) - loss(model, mean, reward)
    model.context_gain = min(max(model.context_gain, LEAST_GAIN), GREATEST_GAIN)


cdef class RewardModel(Stateful):
    def __cinit__(self, Py_ssize_t max_weights):
        self.regression = self.keep_part("regression", Regression(max_weights))
        self.smoother = self.keep_part("smoother", Smoother())
        self.arms, self.arm_means = ArmFeatures(), ArmMeans(0)
        self.keep_fields("prior_losses", self.prior_losses, <int> N_PRIORS, float)
        self.keep_real("context_gain", &self.context_gain)
        self.keep_real("error_variance", &self.error_variance)
        self.keep_real("plain_error_variance", &self.plain_error_variance)
        self.array("prior_losses")[:] = np.abs(np.arange(N_PRIORS) - FIRST_PRIOR)

    cdef rearrange(self, sources, list added):
        self.set_arms(self.arms.rearranged(sources, added), self.arm_means.rearranged(sources))

    cdef set_arms(self, ArmFeatures arms, ArmMeans arm_means):
        self.regression.set_arms(arms)
        self.arms = self.keep_part("arm_features", arms)
        self.arm_means, self.context = self.keep_part("arms", arm_means), None

    cdef import_data(self, SavedData saved):
        Stateful.import_data(self, saved)
        self.set_arms(self.arms, self.arm_means)

    cdef int validate_state(self) except -1:
        for name in ("prior_losses", "error_variance", "plain_error_variance"):
            self.require_range(name, 0, 1e300)
        return self.require_range("context_gain", LEAST_GAIN, GREATEST_GAIN)

    cdef RewardModel copy(self):
        cdef RewardModel out = RewardModel(self.regression.table.max_slots)
        cdef SavedData saved = SavedData({})
        self.export_data(saved)
        out.rearrange(np.full(self.arm_means.n_arms, -1), [Tokens()] * self.arm_means.n_arms)
        out.import_data(saved)
        return out

    cdef bint uses_context(self) noexcept:
        cdef double rounds = <double> self.arm_means.count / self.arm_means.n_arms
        cdef double weighted = GRACE * FIRST_THRESHOLD + rounds * LAST_THRESHOLD
        return self.context_gain >= weighted / (GRACE + rounds) and self.arm_means.noise > 0

    cdef int read(self, Tokens context) except -1:
        cdef Py_ssize_t i
        if context.equals(self.context):
            return 0
        self.context = None
        self.regression.context.read_context(
            context, self.smoother.history, self.regression.table, self.arm_means.count
        )
        self.regression.read()
        self.smoother.read(context)
        self.context, self.prior = context, 0
        for i in range(N_PRIORS):
            if self.prior_losses[i] < self.prior_losses[self.prior]:
                self.prior = i
        return 0

    cdef Belief predict(self, Py_ssize_t arm) noexcept:
        if not self.uses_context():
            return Belief(self.arm_means.predict(arm), self.arm_means.variance(arm), 0, 0)
        cdef Weight score = self.regression.score(arm)
        cdef Prediction found = self.regression.predict(&score, self.prior)
        cdef Correction correction = self.smoother.correction(self.arms.serials[arm], found.mean)
        if not self.regression.is_probit:
            found.variance *= self.error_variance / (1 + found.variance)
        return Belief(
            corrected(self, found.mean, correction.total),
            self.arm_means.variance(arm) * self.unexplained(), found.variance, correction.rounds,
        )

    cdef int update(self, Py_ssize_t arm, Tokens context, double reward) except -1:
        cdef Regression regression = self.regression
        self.read(context)
        self.context = None
        regression.reserve(arm, context)
        self.smoother.history.reserve(context)
        # Nothing can fail from here on.
        if regression.is_probit and reward != 0 and reward != 1:
            regression.make_linear(self.arm_means.mean if self.arm_means.count else reward)
        cdef Weight score = regression.score(arm)
        if self.arm_means.count > 0:
            assess(self, arm, &score, reward)
        cdef double mean = regression.predict(&score, self.prior).mean
        self.smoother.update(context, self.arms.serials[arm], mean, reward, self.error_variance)
        regression.update(arm, context, &score, reward, 1 / min(self.arm_means.count + 1, MEMORY))
        self.arm_means.add(arm, reward)
        return 0

    cdef double cost(self, Tokens context) noexcept:
        cdef double n_rows = 3 + <double> self.arms.values.shape[0] / self.arm_means.n_arms
        return 2000 + (context.n + 1) * (200 * n_rows + self.smoother.history.n_rows)
