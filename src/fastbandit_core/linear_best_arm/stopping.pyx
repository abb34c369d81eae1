"""The stopping rules for linear arms."""

import math

import numpy as np

from libc.math cimport INFINITY, log, log1p, sqrt

from fastbandit_core.base.state cimport DERIVED
from fastbandit_core.linear_best_arm.glr cimport LinearGLR
from fastbandit_core.stopping.mixture cimport LAG, MixtureMartingale
from fastbandit_core.stopping.rule cimport Chernoff, StoppingRule

from fastbandit_core.base import checks
from fastbandit_core.best_arm import parts


def read_ridge(dict settings not None):
    """Check the settings of the stopping rule against each other."""
    rule = checks.option(
        "stopping", settings["stopping"], ("mixture", "theorem", "heuristic", None)
    )
    if (rule == "theorem") != (settings["theta_bound"] is not None):
        raise ValueError("stopping='theorem' needs theta_bound, and no other rule takes it")
    settings["sub_gaussian"] = checks.flag("sub_gaussian", settings["sub_gaussian"])
    if rule == "theorem":
        settings["theta_bound"] = checks.positive("theta_bound", settings["theta_bound"])
    if settings["ridge"] is None:
        return float(rule == "theorem")
    ridge = settings["ridge"] = checks.real("ridge", settings["ridge"], 0)
    if rule == "mixture" and ridge > 0:
        raise ValueError("ridge biases the fit, so stopping='mixture' would not keep delta")
    return checks.positive("ridge", ridge) if ridge > 0 or rule == "theorem" else 0


def make_stopping(dict settings not None, LinearGLR fit not None, geometry, double ridge):
    delta = settings["delta"]
    if settings["stopping"] == "mixture":
        mixture = MixtureMartingale(parts.likelihood(settings["model"], fit.posterior), fit.sign)
        return LinearMixture(fit, delta, mixture, geometry.n_distinct, settings["sub_gaussian"])
    if settings["stopping"] == "theorem":
        longest = float(np.linalg.norm(settings["features"], axis=1).max())
        return LinearTheorem(fit, delta, longest, settings["theta_bound"], ridge)
    return Chernoff(fit, delta)


def mixture_constant(double delta, Py_ssize_t dim, bint sub_gaussian=False):
    """The threshold of the fit, less half of ln(det V / det V0)."""
    from scipy.special import gammainccinv

    if not sub_gaussian:
        return float(gammainccinv(dim / 2.0 + 1, delta))
    excess = -2 * math.log(delta) / dim  # Solve x - 1 - ln x = excess, for x = 2c / dim > 1.
    x = 1 + excess + math.sqrt(2 * excess)  # Newton's steps descend from this upper bound.
    for _ in range(30):
        x -= (x - 1 - math.log(x) - excess) / (1 - 1 / x)
    return x * dim / 2


cdef class LinearMixture(StoppingRule):
    """The default rule. Each rival must be beaten through the fit, or else by its own rewards and
    the leader's alone. The two tests share delta; docs/linear-best-arm.md has the proof."""

    cdef LinearGLR fit
    cdef MixtureMartingale mixture
    cdef double constant  # The fit's threshold is this plus half of its `log_det`.
    cdef double level     # A pair's log wealth must reach this.
    cdef double share
    cdef bint sub_gaussian

    def __init__(
        self, LinearGLR fit not None, double delta, MixtureMartingale mixture not None,
        Py_ssize_t n_distinct, bint sub_gaussian,
    ):
        StoppingRule.__init__(self, fit, delta)
        self.fit, self.mixture, self.sub_gaussian = fit, mixture, sub_gaussian
        # The pairs get this share of delta. They nearly always finish first if the features tie no
        # arms together, and seldom in few dimensions, where the fit's threshold is low.
        self.share = 0.9 if fit.design.dim == n_distinct else 0.1 if fit.design.dim <= 3 else 0.5
        self.keep_count("direct", &self.direct)
        self.keep_real("constant", &self.constant, DERIVED)
        self.keep_real("level", &self.level, DERIVED)
        self.set_delta(delta)

    cdef set_delta(self, double delta):
        dim = self.fit.design.dim
        self.constant = mixture_constant((1 - self.share) * delta, dim, self.sub_gaussian)
        self.level = self.mixture.level_for(self.share * delta / max(self.fit.n_arms - 1, 1))

    cdef double threshold(self) noexcept nogil:
        return self.constant + max(self.fit.log_det, 0.0) / 2

    cdef double own_glr(self, Py_ssize_t rival, const double *counts) noexcept nogil:
        """The GLR from the two arms' own means, if they had the given counts."""
        cdef Py_ssize_t leader = self.fit.leader
        cdef double lead = self.fit.posterior.means[leader] - self.fit.posterior.means[rival]
        cdef double gap = max(self.fit.sign * lead + self.fit.epsilon, 0.0) / self.fit.sigma
        return gap * gap * counts[leader] * counts[rival] / (2 * (counts[leader] + counts[rival]))

    cdef Py_ssize_t weakest(self, const double *counts) noexcept nogil:
        """Of the rivals not beaten through the fit, the one whose own GLR is least, or -1."""
        cdef Py_ssize_t rival, found = -1
        cdef double value, bottom = INFINITY, threshold = self.threshold()
        for rival in range(self.fit.n_arms):
            if self.fit.values[rival] <= threshold:
                value = self.own_glr(rival, counts)
                if value < bottom or found < 0:
                    found, bottom = rival, value
        return found

    cdef bint is_beaten(self, Py_ssize_t rival) noexcept nogil:
        cdef Py_ssize_t leader = self.fit.leader
        cdef double shift = self.fit.epsilon / self.mixture.likelihood.unit
        if self.fit.sign > 0:
            return self.mixture.min_log_wealth(leader, rival, shift, self.level) >= self.level
        return self.mixture.min_log_wealth(rival, leader, shift, self.level) >= self.level

    cdef double direct_pulls(self) noexcept nogil:
        """Roughly how many more pulls the pairs need to beat every rival that is left."""
        cdef const double *counts = &self.fit.posterior.weights[0]
        cdef Py_ssize_t rival, leader = self.fit.leader
        cdef double enough, most = 0, total = 0, threshold = self.threshold()
        for rival in range(self.fit.n_arms):
            if self.fit.values[rival] <= threshold:
                enough = 4 * (self.level + LAG) / self.fit.margin(leader, rival) ** 2
                most = max(enough, most)
        # The leader's pulls serve every pair, so a rival further back needs little over half.
        for rival in range(self.fit.n_arms):
            if self.fit.values[rival] <= threshold:
                enough = 4 * (self.level + LAG) / self.fit.margin(leader, rival) ** 2
                total += max(enough / (2 - enough / most) - counts[rival], 0.0)
        return total + max(most - counts[leader], 0.0)

    cdef Py_ssize_t bottleneck(self, const double *planned, bint pending) noexcept nogil:
        if not self.direct:
            return -1
        return self.blocker if self.blocker >= 0 and not pending else self.weakest(planned)

    cdef bint holds(self) noexcept nogil:
        cdef double statistic = self.statistic(), threshold = self.threshold()
        cdef const double *counts = &self.fit.posterior.weights[0]
        cdef Py_ssize_t rival, weakest, last = self.blocker
        self.blocker, self.direct = -1, False
        if statistic > threshold:
            return True
        if not statistic > self.level:  # Skipping a test can only delay a verdict.
            return False
        # Pulling the rivals themselves may be the quicker way to finish.
        self.direct = self.direct_pulls() < self.fit.stats.rounds * (threshold / statistic - 1)
        weakest = self.weakest(counts)
        if weakest < 0 or not self.own_glr(weakest, counts) > self.level:
            return False
        # Testing a pair is slow, so the two rivals most likely to fail it go first.
        if last >= 0 and self.fit.values[last] <= threshold and not self.is_beaten(last):
            self.blocker = last
            return False
        if not self.is_beaten(weakest):
            return False
        for rival in range(self.fit.n_arms):
            if self.fit.values[rival] <= threshold and rival != weakest:
                if not self.is_beaten(rival):
                    self.blocker = rival
                    return False
        return True


cdef class LinearTheorem(Chernoff):
    """Degenne, Menard, Shang and Valko (2020), for a ridge fit and weights of bounded length."""

    cdef double dim, growth, bias

    def __init__(self, LinearGLR fit not None, delta, longest, theta_bound, ridge):
        Chernoff.__init__(self, fit, delta)
        self.dim = fit.design.dim
        self.growth = longest * longest / (ridge * self.dim)
        self.bias = theta_bound / fit.sigma * sqrt(ridge / 2)

    cdef double threshold(self) noexcept nogil:
        cdef double volume = self.dim / 2 * log1p(self.glr.stats.rounds * self.growth)
        return (sqrt(volume - log(self.delta)) + self.bias) ** 2
