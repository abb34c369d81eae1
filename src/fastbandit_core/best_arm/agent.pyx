"""A search over independent arms: its sequential test, and what it can report."""

import numpy as np

from libc.math cimport INFINITY

from fastbandit_core.base.component cimport require_built
from fastbandit_core.best_arm.search cimport Search
from fastbandit_core.best_arm.tails cimport log_rival_probabilities
from fastbandit_core.finite.quadrature cimport probabilities_best
from fastbandit_core.models.normal cimport NormalPosterior
from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.stopping.audit cimport Audit
from fastbandit_core.stopping.glr cimport ArmGLR
from fastbandit_core.stopping.likelihood cimport Likelihood
from fastbandit_core.stopping.mixture cimport MixtureMartingale
from fastbandit_core.stopping.race cimport Race
from fastbandit_core.stopping.sequential_test cimport SequentialTest

from fastbandit_core.base import checks
from fastbandit_core.best_arm import parts
from fastbandit_core.stopping.forecast import growth
from fastbandit_core.stopping.halving import SequentialHalving
from fastbandit_core.stopping.intervals import confidence_sequence


cdef Posterior refreshed(Posterior posterior):
    """A rule that reads only the means leaves the posterior stale until it is asked for."""
    if posterior.statistics_only:
        posterior.refresh_all()
    return posterior


cdef probabilities_in_race(Search search):
    """Pooled means mislead when the level moves, so this is a normal approximation to the lifts."""
    cdef Race race = search.test.race
    cdef NormalPosterior normals = NormalPosterior(race.n_arms, 1, 0.0, 1.0)
    cdef double[::1] out = np.full(race.n_arms, 1.0 / race.n_arms)
    weights, counts = race.bets.array("weights"), search.posterior.array("weights")
    if weights.all():
        # One reward at an end of the range keeps equal rewards from looking certain.
        variances = (search.posterior.array("m2") / race.unit**2 + 0.25) / (counts + 1)
        np.asarray(normals.centres)[:] = race.lifts(race.leader())[0] / race.unit
        np.asarray(normals.deviations)[:] = np.sqrt(variances / weights)
        probabilities_best(normals, &search.stats.all_arms[0], race.n_arms, 1, &out[0])
    return out.base


cdef class ArmSearch(Search):
    cdef SequentialTest make_test(self):
        settings, model = self.settings, self.settings["model"]
        cdef Likelihood likelihood = parts.likelihood(model, self.posterior)
        if "budget" in settings:
            settings["budget"] = checks.count("budget", settings["budget"], 0)
            glr = ArmGLR(self.stats, likelihood, self.sign, 0)
            return SequentialHalving(glr, settings["budget"])
        span = min((likelihood.greatest - likelihood.least) * likelihood.unit, 1e100)
        settings["epsilon"] = checks.real("epsilon", settings["epsilon"], 0, span, "[)")
        glr = ArmGLR(self.stats, likelihood, self.sign, settings["epsilon"])
        cdef SequentialTest test
        if "stopping" not in settings:
            if not parts.has_race(self.posterior):
                raise ValueError(
                    "a race needs rewards in a known range: use model=Bernoulli() or "
                    f"Bounded(low, high), not {checks.show(model)}"
                )
            test = SequentialTest(glr, None, None, True, self.n_arms == 1)
            test.set_race(Race(glr, settings["delta"]))
            return test
        mixture = MixtureMartingale(likelihood, self.sign)
        rule, check = parts.stopping(settings["stopping"], model, self.posterior, mixture)
        if rule is None or self.n_arms == 1:
            return SequentialTest(glr, None, None, rule is not None, self.n_arms == 1)
        check = check and check(self.posterior)
        test = SequentialTest(glr, rule(glr, settings["delta"]), check, True, False)
        if settings["stopping"] == "mixture":
            race = Race(glr, settings["delta"] / 2) if parts.has_race(self.posterior) else None
            test.set_audit(Audit(self.stats, likelihood, self.sign), race)
        return test

    def probability_best(self):
        """The posterior probability that each arm is the best."""
        require_built(self)
        cdef const Py_ssize_t[::1] known
        cdef double[::1] found
        with self.lock:
            if self.test.racing:
                return probabilities_in_race(self)
            known = np.flatnonzero(self.stats.array("counts") >= self.posterior.warmup)
            n, found = known.shape[0], np.empty(known.shape[0])
            if n > 0:
                probabilities_best(refreshed(self.posterior), &known[0], n, self.sign, &found[0])
            # Under a flat prior, an arm with too few rewards is far above or far below the others.
            share = 0.5 ** (self.n_arms - n) if n > 0 else 0
            out = np.full(self.n_arms, (1 - share) / max(self.n_arms - n, 1))
        out[known.base] = share * found.base
        return out

    def _log_probability_not_best(self, Py_ssize_t position):
        """It is accurate however small that posterior probability is."""
        require_built(self)
        if not 0 <= position < self.n_arms or np.min(self.stats.counts) < self.posterior.warmup:
            raise ValueError("there must be such an arm, and a posterior for every arm")
        if self.n_arms == 1:
            return -INFINITY
        logs = log_rival_probabilities(
            refreshed(self.posterior), &self.stats.all_arms[0], self.n_arms, position, self.sign
        )
        return min(float(np.logaddexp.reduce(logs)), 0.0)

    def _intervals(self, delta, base=-1):
        require_built(self)
        mixture = MixtureMartingale((<ArmGLR> self.test.glr).likelihood, self.sign)
        return confidence_sequence(mixture, delta, base)

    def _growth(self, guess):
        require_built(self)
        return growth((<ArmSearch> self.duplicate()).test, guess)

    def _violation(self):
        """Why the rewards rule a verdict out, or None."""
        require_built(self)
        if self.test.check is not None and self.test.check.should_report():
            return self.test.check.reason
