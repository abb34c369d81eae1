"""Exponential weights: Softmax, EXP3 and the gradient bandit."""

from libc.math cimport INFINITY, exp, fabs, log, sqrt
from libc.stdint cimport int64_t

from fastbandit_core.base.component cimport require_built
from fastbandit_core.base.state cimport CACHE, DERIVED
from fastbandit_core.finite.agent cimport FiniteAgent
from fastbandit_core.numerics.argmax cimport weighted_choice
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.moments cimport Moments, add_value, mean_square_of, variance_of
from fastbandit_core.rng cimport Rng, exponential, uniform

from fastbandit_core.base import checks

# The floor keeps importance-weighted sums finite whatever probabilities a log holds.
cdef double LEAST_PROBABILITY = 1e-100
cdef int64_t MOST_STEPS = 32  # A longer batch takes longer gradient steps, so its cost is bounded.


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


cdef void inherit_scores(
    ExponentialWeights rule, ExponentialWeights old, const Py_ssize_t[::1] targets
) noexcept:
    """The weights stay as they were, and a new arm gets the greatest."""
    cdef Py_ssize_t arm
    cdef double ratio = old.gain / rule.gain
    rule.scores[:] = ratio * old.top_score(&old.stats.all_arms[0], old.n_arms)
    for arm in range(old.n_arms):
        if targets[arm] >= 0:
            rule.scores[targets[arm]] = ratio * old.scores[arm]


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
        """Read a weight only after this, which rescales them all if their sum is extreme."""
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
    """The scores are the posterior's own array of means, so they need no updating here."""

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
        probability = max(probability, LEAST_PROBABILITY)
        self.scores[arm] += (reward - self.posterior.low) / (self.posterior.scale * probability)

    cdef void inherit(self, SamplingRule old, const Py_ssize_t[::1] targets) noexcept:
        inherit_scores(self, <EXP3> old, targets)


cdef class Gradient(ExponentialWeights):
    """An arm's score is its preference, which follows the gradient of the expected reward.

    `update` only adds to sums and `conclude` takes the steps, so a batch's order does not matter.
    """

    cdef double step_size
    cdef double scale  # This is 0 if the scale is learned.
    cdef bint has_baseline
    cdef Moments rewards
    # If the last choice was among only some arms and no reward has come since, these hold its arm
    # and a flag for each arm on offer. Otherwise `chosen` is -1.
    cdef int64_t chosen
    cdef int64_t[::1] offered
    cdef Py_ssize_t[::1] offer  # `conclude` lists the flagged arms here.
    # These describe the call in progress, and are zero between calls. For each arm they sum 1 / p
    # and (reward - first) / p. Subtracting the call's first reward saves the digits of an offset.
    cdef int64_t rows
    cdef double first
    cdef double[::1] inverses, sums

    def __init__(self, stats, dict settings not None):
        SamplingRule.__init__(self, stats, settings, means_only=True)
        self.step_size = settings["step_size"] = checks.positive("step_size", settings["step_size"])
        self.has_baseline = settings["baseline"] = checks.flag("baseline", settings["baseline"])
        if settings["scale"] is not None:
            self.scale = settings["scale"] = checks.positive("scale", settings["scale"])
        self.sees_rewards = self.wants_probability = True
        self.keep_real("rewards.weight", &self.rewards.weight)
        self.keep_real("rewards.mean", &self.rewards.mean)
        self.keep_real("rewards.m2", &self.rewards.m2)
        self.chosen = -1
        self.keep_count("chosen", &self.chosen)
        self.offered = self.keep("offered", self.n_arms, "int64")
        self.offer = self.keep_derived("offer", self.n_arms, "intp")
        self.keep_count("rows", &self.rows, DERIVED)
        self.inverses = self.keep_derived("inverses", self.n_arms)
        self.sums = self.keep_derived("sums", self.n_arms)
        self.use_scores(1, self.keep("preferences", self.n_arms))

    cdef int validate_state(self) except -1:
        self.require_range("rewards.weight", 0, 1e18)
        self.require_range("rewards.mean", -2 * checks.LARGEST, 2 * checks.LARGEST)
        self.require_range("rewards.m2", 0, 1e300)
        self.require_range("chosen", -1, self.n_arms - 1)
        return self.require_range("preferences", -1e300, 1e300)

    cdef Py_ssize_t select(self, Rng *rng) noexcept nogil:
        self.chosen = -1
        return ExponentialWeights.select(self, rng)

    cdef Py_ssize_t select_among(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng
    ) noexcept nogil:
        cdef Py_ssize_t i
        self.offered[:] = 0
        for i in range(n):
            self.offered[arms[i]] = 1
        self.chosen = ExponentialWeights.select_among(self, arms, n, rng)
        return self.chosen

    cdef void update(self, Py_ssize_t arm, double reward, double probability) noexcept nogil:
        cdef double total
        if probability == 0:
            total = self.total_weight()
            probability = self.weights.masses()[arm] / total
        probability = max(probability, LEAST_PROBABILITY)
        if self.rows == 0:
            self.first = reward
        self.rows += 1
        self.inverses[arm] += 1 / probability
        self.sums[arm] += (reward - self.first) / probability
        add_value(&self.rewards, reward, 1)

    cdef void conclude(self) noexcept nogil:
        if self.rows == 0:
            return
        cdef const Py_ssize_t *arms = &self.stats.all_arms[0]
        cdef Py_ssize_t arm, n = self.n_arms
        cdef int64_t _, steps = min(self.rows, MOST_STEPS)
        cdef double scale = self.scale, baseline = self.rewards.mean if self.has_baseline else 0
        if scale == 0 and self.has_baseline:
            scale = sqrt(variance_of(&self.rewards))
        elif scale == 0:
            scale = sqrt(mean_square_of(&self.rewards))
        if self.rows == 1 and self.chosen >= 0 and self.inverses[self.chosen] > 0:
            arms, n = &self.offer[0], self.recall_offer()
        for arm in range(self.n_arms):
            self.sums[arm] += (self.first - baseline) * self.inverses[arm]
        for _ in range(steps if scale > 0 else 0):
            self.ascend(arms, n, self.step_size / (steps * scale))
        self.sums[:] = 0
        self.inverses[:] = 0
        self.rows, self.chosen = 0, -1
        self.all_changed()

    cdef Py_ssize_t recall_offer(self) noexcept nogil:
        """List the last offer, weigh the reward by its probability there, and return its size."""
        cdef Py_ssize_t arm, n = 0, position = 0
        for arm in range(self.n_arms):
            if arm == self.chosen:
                position = n
            if arm == self.chosen or self.offered[arm]:
                self.offer[n] = arm
                n += 1
        cdef double total = relative_weights(self, &self.offer[0], n, &self.scratch[0])
        self.inverses[self.chosen] = total / max(self.scratch[position], LEAST_PROBABILITY)
        return n

    cdef void ascend(self, const Py_ssize_t *arms, Py_ssize_t n, double rate) noexcept nogil:
        """Take a step along the gradient of the policy's mean of `sums`, over the listed arms."""
        cdef Py_ssize_t i
        cdef double *gradient = &self.scratch[0]
        cdef double total = relative_weights(self, arms, n, gradient), mean = 0, largest = 0
        for i in range(n):
            gradient[i] /= total
            mean += gradient[i] * self.sums[arms[i]]
        for i in range(n):
            gradient[i] *= self.sums[arms[i]] - mean
            largest = max(largest, fabs(gradient[i]))
        # An arm that is rarely chosen is slow to recover, so no one step may write it off.
        if rate * largest > 1:
            rate = 1 / largest
        for i in range(n):
            self.scores[arms[i]] += rate * gradient[i]

    cdef void inherit(self, SamplingRule old, const Py_ssize_t[::1] targets) noexcept:
        inherit_scores(self, <Gradient> old, targets)
        self.rewards = (<Gradient> old).rewards


def preferences(FiniteAgent agent not None):
    require_built(agent)
    with agent.lock:
        return agent.rule.array("preferences").copy()
