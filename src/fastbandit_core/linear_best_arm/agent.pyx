"""A search over linear arms: its sequential test, and what it can report."""

import numpy as np

from fastbandit_core.agent cimport Offer
from fastbandit_core.base.component cimport Component, require_built
from fastbandit_core.best_arm.search cimport Search
from fastbandit_core.linear_best_arm.glr cimport LinearGLR
from fastbandit_core.rng cimport Rng
from fastbandit_core.stopping.assumptions cimport AssumptionCheck
from fastbandit_core.stopping.audit cimport Audit
from fastbandit_core.stopping.sequential_test cimport SequentialTest

from fastbandit_core.base import checks
from fastbandit_core.best_arm import parts
from fastbandit_core.linear_best_arm.assumptions import Residuals
from fastbandit_core.base.columns import order_by_arm
from fastbandit_core.linear_best_arm.geometry import geometry, read_features
from fastbandit_core.linear_best_arm.stopping import make_stopping, read_ridge

# A variance this many times what one pull of each arm would leave is only the prior's.
cdef double UNIDENTIFIED = 1e8


cdef class LinearSearch(Search):
    cdef LinearGLR glr

    cdef build(self):
        order_by_arm(self.settings)
        features = self.settings["features"] = read_features(self.settings["features"])
        if self.settings["arms"] is None:
            self.settings["arms"] = len(features)
        Search.build(self)

    cdef SequentialTest make_test(self):
        settings, features = self.settings, self.settings["features"]
        if self.n_arms != len(features):
            raise ValueError(f"there are {self.n_arms} arms but {len(features)} rows of features")
        if not self.posterior.scale > 0:
            raise ValueError("the noise must be known: give sigma")
        settings["epsilon"] = checks.real("epsilon", settings["epsilon"], 0)
        ridge, name = read_ridge(settings), settings["stopping"]
        rank = settings.pop("rank", None)
        shape = settings.pop("geometry", None) or geometry(features, ridge, rank)
        self.glr = LinearGLR(self.stats, shape, self.sign, settings["epsilon"])
        stopping = make_stopping(settings, self.glr, shape, ridge)
        check = Residuals(self.glr) if name == "mixture" else None
        cdef SequentialTest test = SequentialTest(
            self.glr, stopping, check, name is not None, shape.n_distinct == 1
        )
        if name == "mixture":
            likelihood = parts.likelihood(settings["model"], self.posterior)
            test.set_audit(Audit(self.stats, likelihood, self.sign), None)
        return test

    cdef Component clone(self, dict settings):
        """The arms are fixed, so a clone may share their geometry, which nothing writes to."""
        return Search.clone(self, {"geometry": self.glr.design.geometry, **settings})

    def __getstate__(self):
        saved = Search.__getstate__(self)
        saved["settings"]["rank"] = self.glr.design.dim  # Another machine may round it otherwise.
        return saved

    cdef accept(self, const Offer *offer):
        Search.accept(self, offer)
        if offer.features == NULL:
            return
        cdef const double[:, ::1] own = self.settings["features"]
        cdef Py_ssize_t i, size = own.shape[0] * own.shape[1]
        if offer.shared or offer.dim != own.shape[1] or not all(
            [offer.features[i] == (&own[0, 0])[i] for i in range(size)]
        ):
            raise ValueError("the environment's features are not the fixed ones of the agent")

    def probability_best(self):
        """The posterior probability that each arm is the best.

        It is exact if only two arms could be; otherwise its standard error is under 0.005.
        """
        require_built(self)
        cdef double[::1] out = np.zeros(self.n_arms)
        cdef Rng rng = self.rng  # It draws from a copy, so that looking changes no decision.
        self.glr.lead_probabilities(&self.stats.all_arms[0], self.n_arms, -1, &rng, &out[0])
        return out.base

    @property
    def features(self):
        """The arms' features, one row for each."""
        require_built(self)
        return self.settings["features"].copy()

    @property
    def estimates(self):
        """Each arm's mean as fitted from all the rewards; NaN while they leave it open."""
        require_built(self)
        if self.aside is not None and self.aside.n_rewards > 0:
            return self.with_all_rewards()._fitted()[0]
        return self._fitted()[0]

    def _violation(self):
        """Why the model cannot be trusted, or None."""
        require_built(self)
        cdef AssumptionCheck check = Residuals(self.glr)
        return check.reason if check.should_report() else None

    def _fitted(self):
        """The fitted means, their standard errors, ln(det V / det V0) and the dimension."""
        require_built(self)
        cdef LinearGLR glr = self.glr
        variances = glr.design.array("variances")[:self.n_arms].copy()
        known = ~(variances > UNIDENTIFIED * np.square(glr.design.geometry.rows).sum(axis=1))
        means = np.where(known, self.sign * glr.array("scores")[:self.n_arms], np.nan)
        errors = np.where(known, glr.sigma * np.sqrt(np.maximum(variances, 0)), np.nan)
        return means, errors, glr.log_det, glr.design.dim

    def _lift_errors(self, arm):
        """The standard error of each arm's fitted lift over the one at this position."""
        require_built(self)
        cdef double[::1] out = np.empty(self.glr.design.width)
        self.glr.design.distances(checks.count("arm", arm, 0, self.n_arms - 1), &out[0])
        return self.glr.sigma * np.sqrt(out[:self.n_arms])
