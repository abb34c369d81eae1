"""Exponential weights: Softmax and EXP3."""

from libc.math cimport INFINITY, exp, log

from fastbandit_core.agent cimport Offer, Outcome
from fastbandit_core.base.state cimport CACHE
from fastbandit_core.finite.agent cimport FiniteAgent
from fastbandit_core.numerics.sum_tree cimport SumTree
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.rng cimport exponential, uniform

from fastbandit_core.base import checks


cdef class ExponentialWeights(FiniteAgent):
    """Choose an arm in proportion to exp(gain * its score), in O(log K)."""

    cdef double gain
    cdef double[::1] scores
    cdef double origin  # the score whose weight is 1
    cdef SumTree weights

    cdef build_weights(self, double gain, double[::1] scores):
        self.gain, self.scores = gain, scores
        self.posterior.statistics_only = self.quick_chance = True
        self.weights = self.keep_part("weights", SumTree(self.n_arms))
        self.keep_real("origin", &self.origin, CACHE)
        self.all_changed()

    cdef int rebuild_caches(self) except -1:
        self.all_changed()
        return 0

    cdef inline double weight(self, Py_ssize_t arm, double origin) noexcept nogil:
        return exp(self.gain * (self.scores[arm] - origin))

    cdef double highest(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        cdef double top = -INFINITY
        for i in range(n):
            top = max(top, self.scores[arms[i]])
        return top

    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        self.weights.put(arm, self.weight(arm, self.origin))

    cdef void all_changed(self) noexcept nogil:
        cdef Py_ssize_t arm
        self.origin = self.highest(&self.untried.order[0], self.n_arms)
        for arm in range(self.n_arms):
            self.weights.masses()[arm] = self.weight(arm, self.origin)
        self.weights.sum_up()

    cdef inline double total(self) noexcept nogil:
        if not 1e-100 < self.weights.total() < 1e100:
            self.all_changed()
        return self.weights.total()

    cdef Py_ssize_t pick(self) noexcept nogil:
        cdef double point = uniform(&self.rng) * self.total()
        return self.weights.find(&point)

    cdef Py_ssize_t pick_among(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i, chosen = arms[0]
        cdef double top = self.highest(arms, n), total = 0, weight
        for i in range(n):
            weight = self.weight(arms[i], top)
            total += weight
            chosen = arms[i] if uniform(&self.rng) * total < weight else chosen
        return chosen

    cdef int chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        cdef Py_ssize_t i
        cdef double top = self.highest(arms, n), total = 0
        for i in range(n):
            out[i] = self.gain * (self.scores[arms[i]] - top)
        kernels.exps(out, n)
        for i in range(n):
            total += out[i]
        for i in range(n):
            out[i] /= total
        return 0

    cdef double chance_of(self, Py_ssize_t arm) noexcept nogil:
        cdef double total = self.total()
        return self.weights.masses()[arm] / total

    cdef void merits(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        """With Gumbel noise, the order is that of repeated choices without replacement."""
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = self.gain * (self.scores[arms[i]] - self.origin) - log(exponential(&self.rng))


cdef class Softmax(ExponentialWeights):
    cdef build(self):
        temperature = checks.positive("temperature", self.settings["temperature"])
        self.settings["temperature"] = temperature
        self.build_arms(1, means_only=True)
        self.keep_only_statistics()
        self.build_weights(1 / temperature, self.posterior.means)


cdef class EXP3(ExponentialWeights):
    cdef build(self):
        self.explore = self.settings["gamma"] = checks.real(
            "gamma", self.settings["gamma"], 0, 1, "(]"
        )
        self.build_arms(0, means_only=True)
        self.separable = True
        if self.posterior.high == checks.LARGEST:
            raise ValueError("EXP3 needs rewards in a known range: use Bernoulli() or Bounded()")
        self.build_weights(self.explore / self.n_arms, self.keep("scores", self.n_arms))

    cdef int validate_state(self) except -1:
        ExponentialWeights.validate_state(self)
        return self.require_range("scores", 0, 1e300)

    cdef inline double chance(self, Py_ssize_t arm) noexcept nogil:
        cdef double ruled = ExponentialWeights.chance_of(self, arm)
        return self.explore / self.n_arms + (1 - self.explore) * ruled

    cdef Py_ssize_t choose(self, const Offer *offer) except -1 nogil:
        cdef Py_ssize_t arm = FiniteAgent.choose(self, offer)
        self.probability = self.chance(arm) if offer.available == NULL else 0
        return arm

    cdef int learn(self, const Outcome *outcome) except -1 nogil:
        cdef double reward = self.accepted(outcome.reward, -1) - self.posterior.low
        cdef double chance = outcome.probability or self.chance(outcome.arm)
        # The floor keeps the scores finite whatever probabilities a log holds.
        self.scores[outcome.arm] += reward / (self.posterior.scale * max(chance, 1e-100))
        return FiniteAgent.learn(self, outcome)

    cdef permit(self, bint other_arms):
        if not other_arms:
            raise ValueError("EXP3 needs each reward with its probability: use update_many")

    cdef void inherit(self, FiniteAgent old, const Py_ssize_t *targets) noexcept:
        """The weights stay as they were, and a new arm gets the greatest."""
        cdef Py_ssize_t arm
        cdef double top = 0, ratio = (<EXP3> old).gain / self.gain
        FiniteAgent.inherit(self, old, targets)
        for arm in range(old.n_arms):
            top = max(top, (<EXP3> old).scores[arm])
        self.scores[:] = ratio * top
        for arm in range(old.n_arms):
            if targets[arm] >= 0:
                self.scores[targets[arm]] = ratio * (<EXP3> old).scores[arm]
