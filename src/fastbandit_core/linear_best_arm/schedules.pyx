"""Rules that draw nothing but their ties: LinGapE and fixed designs."""

import numpy as np

from libc.math cimport INFINITY, sqrt

from fastbandit_core.numerics.argmax cimport tie_key
from fastbandit_core.linear_best_arm.rule cimport LinearRule

from fastbandit_core.base import checks


cdef class LinGapE(LinearRule):
    cdef void rank(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t arm, rival = 0, leader = self.glr.leader
        cdef const double *distances = self.distances(leader)
        cdef const double *scores = &self.glr.scores[0]
        cdef double *bounds = &self.work[0]
        cdef double top = -INFINITY
        cdef double width = self.glr.sigma * sqrt(2 * self.test.stopping.threshold())
        for arm in range(self.n_arms):
            bounds[arm] = scores[arm] - scores[leader] + width * sqrt(distances[arm])
        for arm in range(self.n_arms):
            if bounds[arm] >= top and distances[arm] > 0:
                if bounds[arm] > top or tie_key(self.glr.salt, arm) > tie_key(self.glr.salt, rival):
                    rival, top = arm, bounds[arm]
        self.variance_reductions(leader, rival)
        for arm in range(n):
            out[arm] = -self.work[arms[arm]]


cdef class FixedDesign(LinearRule):
    cdef const double[::1] shares

    def __init__(self, stats, settings, test):
        LinearRule.__init__(self, stats, settings, test, adaptive=False)
        weights = settings["weights"]
        if weights is None:
            weights = np.ones(self.n_arms)
        else:
            weights = settings["weights"] = checks.reals("weights", weights, 1, 0).copy()
        if len(weights) != self.n_arms:
            raise ValueError(f"there are {self.n_arms} arms but {len(weights)} weights")
        if not weights.any():
            raise ValueError("weights are all zero")
        self.shares = weights / weights.sum()

    cdef void rank(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = self.planned[arms[i]] - self.n_planned * self.shares[arms[i]]
