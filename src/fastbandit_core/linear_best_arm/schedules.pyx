"""Rules that draw nothing but their ties: LinGapE and fixed designs."""

import numpy as np

from libc.math cimport INFINITY, sqrt

from fastbandit_core.numerics.argmax cimport tie_key
from fastbandit_core.linear_best_arm.agent cimport LinearSearch

from fastbandit_core.base import checks


cdef class LinGapE(LinearSearch):
    cdef build(self):
        self.build_search(True)

    cdef void rank(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t arm, rival = 0, leader = self.fit.leader
        cdef const double *distances = self.distances(leader)
        cdef const double *merits = &self.fit.merits[0]
        cdef double *hopes = &self.work[0]
        cdef double top = -INFINITY, width = self.fit.sigma * sqrt(2 * self.stopping.threshold())
        for arm in range(self.n_arms):
            hopes[arm] = merits[arm] - merits[leader] + width * sqrt(distances[arm])
        for arm in range(self.n_arms):
            if hopes[arm] >= top and distances[arm] > 0:
                if hopes[arm] > top or tie_key(self.fit.salt, arm) > tie_key(self.fit.salt, rival):
                    rival, top = arm, hopes[arm]
        self.weigh_pulls(leader, rival)
        for arm in range(n):
            out[arm] = -self.work[arms[arm]]


cdef class FixedDesign(LinearSearch):
    cdef const double[::1] shares

    cdef build(self):
        self.build_search(False)
        weights = self.settings["weights"]
        if weights is None:
            weights = np.ones(self.n_arms)
        else:
            weights = self.settings["weights"] = checks.reals("weights", weights, 1, 0).copy()
        if len(weights) != self.n_arms:
            raise ValueError(f"there are {self.n_arms} arms but {len(weights)} weights")
        if not weights.any():
            raise ValueError("weights are all zero")
        self.shares = weights / weights.sum()

    cdef void rank(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i
        cdef double total = self.rounds + self.n_pending
        for i in range(n):
            out[i] = self.planned[arms[i]] - total * self.shares[arms[i]]
