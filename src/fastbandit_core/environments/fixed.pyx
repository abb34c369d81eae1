"""Arms whose means never change."""

from fastbandit_core.environment cimport Environment
from fastbandit_core.rng cimport normal, uniform

from fastbandit_core.base import checks, labels


cdef set_means(Environment env, double low, double high):
    means = checks.reals("means", labels.unlabelled(env.settings["means"]), 1, low, high)
    labels.note_arms(env.settings, labels.labels_of(env.settings["means"]))
    env.settings["means"] = means.copy()
    env.lay_out(len(means))
    env.array("truth")[:] = means
    env.rank()


cdef class BernoulliBandit(Environment):
    cdef build(self):
        set_means(self, 0, 1)

    cdef double reward(self, Py_ssize_t arm) except? -1 nogil:
        return uniform(&self.noise) < self.truth[arm]


cdef class GaussianBandit(Environment):
    cdef const double[:] sigmas

    cdef build(self):
        means = self.settings["means"]
        set_means(self, -checks.LARGEST, checks.LARGEST)
        sigma = labels.like("sigma", self.settings["sigma"], means, self.offer.n_options)
        sigma = self.settings["sigma"] = checks.one_or_many("sigma", sigma, checks.positive)
        self.sigmas = checks.per_arm("sigma", sigma, self.offer.n_options)

    cdef double reward(self, Py_ssize_t arm) except? -1 nogil:
        return self.truth[arm] + self.sigmas[arm] * normal(&self.noise)
