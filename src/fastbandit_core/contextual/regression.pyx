"""A sparse Bayesian regression on contexts crossed with arms.

The probit update is that of Graepel, Candela, Borchert and Herbrich (2010).
"""

import numpy as np

from libc.math cimport M_PI, M_SQRT1_2, erfc, exp, sqrt
from libc.string cimport memset

from fastbandit_core.contextual.features cimport CONSTANT, EVERY_ARM

# These are the prior variances of the weights. They were chosen on bench/contexts.
cdef double[4] CONTEXT_VARIANCES = [0.05, 0.6, 4, 25], CONSTANT_VARIANCES = [0.05, 0.08, 0.1, 0.1]
cdef double PROBIT_INTERCEPT = 2, WIDE = 1e6  # The second is for a linear regression's intercept.
cdef double OWN_SHARE = 0.07
cdef double SHARED = 0.25  # This is the value of the feature that all arms share.


cdef inline double density(double z) noexcept:
    return exp(-z * z / 2) / sqrt(2 * M_PI)


cdef inline double probability_below(double z) noexcept:
    return erfc(-z * M_SQRT1_2) / 2


cdef inline void add_term(Weight *total, const Weight *weight, double value) noexcept:
    cdef Py_ssize_t prior
    for prior in range(N_PRIORS):
        total.mean[prior] += value * weight.mean[prior]
        total.variance[prior] += value * value * weight.variance[prior]


cdef inline double own_share(ArmFeatures arms, Py_ssize_t arm) noexcept:
    """An arm's features are expected to account for most of how it responds to contexts."""
    return OWN_SHARE if arms.starts[arm + 1] > arms.starts[arm] else 1


cdef Weight sum_over_context(Regression regression, uint64_t arm_feature, double share) noexcept:
    cdef WeightTable table = regression.table
    cdef Features context = regression.context
    cdef Weight total
    cdef Py_ssize_t i, slot = table.find(CONSTANT ^ arm_feature)
    cdef double unseen = 0
    memset(&total, 0, sizeof(Weight))
    if slot >= 0:
        total = table.at(slot)[0]
    else:
        for i in range(N_PRIORS):
            total.variance[i] = CONSTANT_VARIANCES[i]
    for i in range(context.n):
        slot = table.find(context.at[i].name ^ arm_feature)
        if slot >= 0:
            add_term(&total, table.at(slot), context.at[i].value)
        else:
            unseen += context.at[i].value ** 2
    for i in range(N_PRIORS):
        total.variance[i] += unseen * share * CONTEXT_VARIANCES[i]
    return total


cdef inline Weight *known_sum(
    Regression regression, Py_ssize_t row, uint64_t arm_feature, double share
) noexcept:
    cdef Weight *total = <Weight *> &regression.sums[row, 0]
    if regression.read_at[row] != regression.n_reads:
        total[0] = sum_over_context(regression, arm_feature, share)
        regression.read_at[row] = regression.n_reads
    return total


cdef inline void move(Weight *weight, double value, const Weight *step) noexcept:
    """`step` has the first derivative of the log likelihood in the score, and minus the second."""
    cdef Py_ssize_t prior
    cdef double gain
    for prior in range(N_PRIORS):
        gain = value * weight.variance[prior]
        weight.mean[prior] += gain * step.mean[prior]
        weight.variance[prior] = max(weight.variance[prior] - gain * gain * step.variance[prior], 0)


cdef void add_score(ScoreMoments *moments, double score, double reward, double rate) noexcept:
    cdef double gap = score - moments.score
    moments.score += rate * gap
    moments.reward += rate * (reward - moments.reward)
    moments.variance += rate * (gap * (score - moments.score) - moments.variance)
    moments.covariance += rate * (gap * (reward - moments.reward) - moments.covariance)


cdef void update_row(
    Regression regression, uint64_t arm_feature, double value, double share, const Weight *step
) noexcept:
    cdef WeightTable table = regression.table
    cdef Features context = regression.context
    cdef Py_ssize_t i
    cdef Weight *weight
    cdef double variances[N_PRIORS]
    for i in range(N_PRIORS):
        variances[i] = share * CONTEXT_VARIANCES[i]
    move(table.claim(CONSTANT ^ arm_feature, CONSTANT_VARIANCES), value, step)
    for i in range(context.n):
        weight = table.claim(context.at[i].name ^ arm_feature, variances)
        move(weight, value * context.at[i].value, step)


cdef class Regression(Stateful):
    def __cinit__(self, Py_ssize_t max_weights):
        self.table, self.context = self.keep_part("weights", WeightTable(max_weights)), Features()
        self.keep_count("is_probit", &self.is_probit)
        self.keep_fields("intercept_means", self.intercept.mean, <int> N_PRIORS, float)
        self.keep_fields("intercept_variances", self.intercept.variance, <int> N_PRIORS, float)
        self.keep_fields("score_moments", self.moments, (<int> N_PRIORS, 4), float)
        self.array("intercept_variances")[:] = PROBIT_INTERCEPT
        self.is_probit = True

    cdef int validate_state(self) except -1:
        self.require_range("intercept_means", -1e300, 1e300)
        return self.require_range("intercept_variances", 0, WIDE)

    cdef int set_arms(self, ArmFeatures arms) except -1:
        n = arms.distinct.shape[0] + arms.serials.shape[0]
        self.sums, self.read_at = np.empty((n, 2 * N_PRIORS)), np.full(n, -1, np.int64)
        self.arms = arms
        return 0

    cdef void read(self) noexcept:
        cdef Weight total = sum_over_context(self, EVERY_ARM, 1)
        self.shared_sum = self.intercept
        add_term(&self.shared_sum, &total, SHARED)
        self.n_reads += 1

    cdef Weight score(self, Py_ssize_t arm) noexcept:
        cdef ArmFeatures arms = self.arms
        cdef Weight total = known_sum(
            self, arms.distinct.shape[0] + arm, arms.identities[arm], own_share(arms, arm)
        )[0]
        cdef Py_ssize_t i, column
        add_term(&total, &self.shared_sum, 1)
        for i in range(arms.starts[arm], arms.starts[arm + 1]):
            column = arms.columns[i]
            add_term(&total, known_sum(self, column, arms.distinct[column], 1), arms.values[i])
        return total

    cdef Prediction predict(self, const Weight *score, Py_ssize_t prior) noexcept:
        cdef double variance = score.variance[prior]
        if not self.is_probit:
            return Prediction(score.mean[prior], variance)
        cdef double z = score.mean[prior] / sqrt(1 + variance)
        return Prediction(probability_below(z), density(z) ** 2 * variance / (1 + variance))

    cdef int reserve(self, Py_ssize_t arm, Tokens tokens) except -1:
        cdef Py_ssize_t n_own = self.arms.starts[arm + 1] - self.arms.starts[arm]
        return self.table.reserve((self.context.n + 1) * (n_own + 2) + len(tokens.list_keys or ()))

    cdef bint knows_lists(self, Tokens tokens) noexcept:
        for key in tokens.list_keys or ():
            if self.table.find(~<uint64_t> key) < 0:
                return False
        return True

    cdef void update(
        self, Py_ssize_t arm, Tokens tokens, const Weight *score, double reward, double rate
    ) noexcept:
        cdef ArmFeatures arms = self.arms
        cdef Weight step
        cdef Py_ssize_t i
        cdef double total, z, ratio, sign = 2 * reward - 1
        for i in range(N_PRIORS):
            total = 1 + score.variance[i]
            if self.is_probit:
                add_score(&self.moments[i], score.mean[i], reward, rate)
                z = max(sign * score.mean[i] / sqrt(total), -30)  # Further out, both underflow.
                ratio = density(z) / probability_below(z)
                step.mean[i] = sign * ratio / sqrt(total)
                step.variance[i] = ratio * (ratio + z) / total
            else:
                step.mean[i], step.variance[i] = (reward - score.mean[i]) / total, 1 / total
        move(&self.intercept, 1, &step)
        update_row(self, EVERY_ARM, SHARED, 1, &step)
        update_row(self, arms.identities[arm], 1, own_share(arms, arm), &step)
        for i in range(arms.starts[arm], arms.starts[arm + 1]):
            update_row(self, arms.distinct[arms.columns[i]], arms.values[i], 1, &step)
        for key in tokens.list_keys or ():
            self.table.claim(~<uint64_t> key, CONSTANT_VARIANCES)

    cdef void make_linear(self, double reward) noexcept:
        cdef Py_ssize_t place, prior
        cdef double slopes[N_PRIORS]
        cdef const ScoreMoments *moments
        for prior in range(N_PRIORS):
            moments = &self.moments[prior]
            slopes[prior] = 0
            if 0 < moments.reward < 1:
                # The link is nowhere steeper than 0.4.
                slopes[prior] = min(max(moments.covariance / (moments.variance + 1e-9), 0), 0.4)
                self.intercept.mean[prior] = (
                    moments.reward + slopes[prior] * (self.intercept.mean[prior] - moments.score)
                )
            else:
                self.intercept.mean[prior], self.intercept.variance[prior] = reward, WIDE
        for place in range(self.table.n_used):
            for prior in range(N_PRIORS):
                self.table.weights[place].mean[prior] *= slopes[prior]
        self.is_probit = False
        self.read()
