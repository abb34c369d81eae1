"""Arms whose means never change."""

import numpy as np

from fastbandit_core.environment cimport Environment
from fastbandit_core.rng cimport normal, uniform

from fastbandit_core.base import checks


cdef class FixedMeans(Environment):
    cdef take_means(self, double low, double high):
        means = self.settings["means"] = checks.reals(
            "means", self.settings["means"], 1, low, high
        ).copy()
        self.lay_out(len(means))
        np.asarray(self.truth)[:] = means
        self.rank()


cdef class BernoulliBandit(FixedMeans):
    cdef build(self):
        self.take_means(0, 1)

    cdef double reward(self, Py_ssize_t arm) except? -1 nogil:
        return uniform(&self.noise) < self.truth[arm]


cdef class GaussianBandit(FixedMeans):
    cdef const double[:] sigmas

    cdef build(self):
        self.take_means(-checks.LARGEST, checks.LARGEST)
        sigma = self.settings["sigma"] = checks.one_or_many(
            "sigma", self.settings["sigma"], checks.positive
        )
        self.sigmas = checks.per_arm("sigma", sigma, self.offer.n_options)

    cdef double reward(self, Py_ssize_t arm) except? -1 nogil:
        return self.truth[arm] + self.sigmas[arm] * normal(&self.noise)
