"""Exponential weights: Softmax and EXP3."""

from libc.math cimport INFINITY, exp, log

from fastbandit_core.base.state cimport CACHE
from fastbandit_core.numerics.argmax cimport weighted_choice
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.rng cimport Rng, exponential, uniform

from fastbandit_core.base import checks


cdef inline double weight_of(ExponentialWeights rule, Py_ssize_t arm) noexcept nogil:
    return exp(rule.gain * (rule.scores[arm] - rule.origin))


cdef double relative_weights(
    ExponentialWeights rule, const Py_ssize_t *arms, Py_ssize_t n, double *out
) noexcept nogil:
    """Write the listed arms' weights, of which the largest is 1, and return their sum."""
    cdef Py_ssize_t i
    cdef double top = rule.top_score(arms, n), total = 0
    for i in range(n):
        out[i] = rule.gain * (rule.scores[arms[i]] - top)
    kernels.exps(out, n)
    for i in range(n):
        total += out[i]
    return total


cdef class ExponentialWeights(SamplingRule):
    cdef use_scores(self, double gain, double[::1] scores):
        self.gain, self.scores = gain, scores
        self.weights = self.keep_part("weights", SumTree(self.n_arms))
        self.keep_real("origin", &self.origin, CACHE)
        self.all_changed()

    cdef double top_score(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        cdef double top = -INFINITY
        for i in range(n):
            top = max(top, self.scores[arms[i]])
        return top

    cdef double total_weight(self) noexcept nogil:
        if not 1e-100 < self.weights.total() < 1e100:
            self.all_changed()
        return self.weights.total()

    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        self.weights.put(arm, weight_of(self, arm))

    cdef void all_changed(self) noexcept nogil:
        cdef Py_ssize_t arm
        self.origin = self.top_score(&self.stats.all_arms[0], self.n_arms)
        for arm in range(self.n_arms):
            self.weights.masses()[arm] = weight_of(self, arm)
        self.weights.sum_up()

    cdef Py_ssize_t select(self, Rng *rng) noexcept nogil:
        cdef double point = uniform(rng) * ExponentialWeights.total_weight(self)
        return self.weights.find(&point)

    cdef Py_ssize_t select_among(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng
    ) noexcept nogil:
        cdef double total = relative_weights(self, arms, n, &self.scratch[0])
        return arms[max(weighted_choice(&self.scratch[0], n, total, rng), 0)]

    cdef int probabilities(
        self, const Py_ssize_t *arms, Py_ssize_t n, const Rng *rng, double *out
    ) except -1:
        cdef Py_ssize_t i
        cdef double total = relative_weights(self, arms, n, out)
        for i in range(n):
            out[i] /= total
        return 0

    cdef double probability(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t position, const Rng *rng
    ) except -1 nogil:
        if n < self.n_arms:
            return SamplingRule.probability(self, arms, n, position, rng)
        cdef double total = ExponentialWeights.total_weight(self)
        return self.weights.masses()[position] / total

    cdef void draw_scores(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        """With Gumbel noise, the order is that of repeated choices without replacement."""
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = self.gain * (self.scores[arms[i]] - self.origin) - log(exponential(rng))


cdef class Softmax(ExponentialWeights):
    def __init__(self, stats, dict settings not None):
        settings["temperature"] = checks.positive("temperature", settings["temperature"])
        SamplingRule.__init__(self, stats, settings, warmup=1, means_only=True)
        self.use_scores(1 / settings["temperature"], self.posterior.means)


cdef class EXP3(ExponentialWeights):
    """An arm's score is the sum of its rewards, each scaled to [0, 1] and importance-weighted."""

    def __init__(self, stats, dict settings not None):
        SamplingRule.__init__(self, stats, settings, means_only=True)
        self.explore = settings["gamma"] = checks.real("gamma", settings["gamma"], 0, 1, "(]")
        if self.posterior.high == checks.LARGEST:
            raise ValueError("EXP3 needs rewards in a known range: use Bernoulli() or Bounded()")
        self.sees_rewards = self.wants_probability = True
        self.use_scores(self.explore / self.n_arms, self.keep("scores", self.n_arms))

    cdef int validate_state(self) except -1:
        return self.require_range("scores", 0, 1e300)

    cdef void update(self, Py_ssize_t arm, double reward, double probability) noexcept nogil:
        cdef double total
        if probability == 0:
            total = self.total_weight()
            probability = self.with_exploration(self.weights.masses()[arm] / total, self.n_arms)
        # The floor keeps the scores finite whatever probabilities a log holds.
        reward -= self.posterior.low
        self.scores[arm] += reward / (self.posterior.scale * max(probability, 1e-100))

    cdef void inherit(self, SamplingRule old, const Py_ssize_t[::1] targets) noexcept:
        """The weights stay as they were, and a new arm gets the greatest."""
        cdef EXP3 before = <EXP3> old
        cdef Py_ssize_t arm
        cdef double ratio = before.gain / self.gain
        self.scores[:] = ratio * before.top_score(&before.stats.all_arms[0], before.n_arms)
        for arm in range(before.n_arms):
            if targets[arm] >= 0:
                self.scores[targets[arm]] = ratio * before.scores[arm]
