"""Storage for a number of arms that grows."""

import numpy as np

from libc.string cimport memcpy

from fastbandit_core.base.arrays cimport address, aligned
from fastbandit_core.base.saved_data cimport SavedData
from fastbandit_core.base.state cimport all_arrays

from fastbandit_core.best_arm.tilt import BetaTilt
from fastbandit_core.infinite.truncated_beta import TruncatedBetaPosterior
from fastbandit_core.models.beta import BetaPosterior


cdef class ArmStorage(Stateful):
    def __cinit__(self, Py_ssize_t capacity, *others):
        self.capacity = capacity
        self.pulls = self.keep_derived("pulls", capacity, np.int64)
        self.totals = self.keep_derived("totals", capacity)
        self.means = self.keep_derived("means", capacity)
        self.max_rewards = self.keep_derived("max_rewards", capacity)

    cdef export_data(self, SavedData saved):
        pass

    cdef import_data(self, SavedData saved):
        pass

    cdef copy_from(self, ArmStorage source):
        for own, other in zip(all_arrays(self), all_arrays(source)):
            memcpy(address(own), address(other), min(own.nbytes, other.nbytes))


cdef class QuotaStorage(ArmStorage):
    def __cinit__(self, Py_ssize_t capacity):
        self.active = self.keep_part("active", Subset(capacity))
        self.active.size = 0
        self.selections = self.keep_derived("selections", capacity, np.int64)
        self.scores = self.keep_derived("scores", capacity)
        self.ranks = aligned((capacity, 3))


cdef class PosteriorStorage(ArmStorage):
    def __cinit__(self, Py_ssize_t capacity, double best_mean):
        if best_mean < 1:
            self.posterior = TruncatedBetaPosterior(capacity, best_mean)
        else:
            self.posterior = BetaPosterior(capacity, 1.0, 1.0, 0, 1, False, "")
            self.challenger_sampler = self.keep_part("challenger", BetaTilt(self.posterior, 1))
        self.keep_part("posterior", self.posterior)
        self.leader_sampler = self.keep_part("leader", LazyArgmaxSampler(self.posterior))
        self.slots = np.arange(capacity, dtype=np.intp)
        # The sampler starts with one slot, and with no setting that depends on the capacity.
        self.posterior.n_arms = 1
        self.leader_sampler.plain, self.leader_sampler.stretch.margin = best_mean < 1, 3
        self.leader_sampler.all_changed()

    cdef copy_from(self, ArmStorage source):
        ArmStorage.copy_from(self, source)
        # The leaves of a sum tree start at an offset that depends on the capacity.
        cdef const double *leaves = (<PosteriorStorage> source).leader_sampler.rates.masses()
        cdef Py_ssize_t n = min(self.capacity, source.capacity)
        memcpy(self.leader_sampler.rates.masses(), leaves, n * sizeof(double))
        self.leader_sampler.rates.sum_up()
