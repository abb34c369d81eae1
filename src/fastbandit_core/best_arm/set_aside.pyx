"""The statistics of rewards that are no evidence."""

cimport cython

from fastbandit_core.base.saved_data cimport SavedData
from fastbandit_core.models.posterior cimport add_totals


cdef inline double total_of(Posterior posterior, Py_ssize_t arm) noexcept nogil:
    return posterior.totals[arm] + posterior.compensation[arm]


@cython.final
cdef class SetAside(Stateful):
    def __init__(self, Py_ssize_t n_arms):
        self.moments = self.keep_part("", Posterior(n_arms))
        self.moments.statistics_only = True
        self.keep_count("n_rewards", &self.n_rewards)
        self.keep_count("n_partial", &self.n_partial)
        self.keep_count("n_coming", &self.n_coming)

    cdef export_data(self, SavedData saved):
        """Most searches set nothing aside, and then save no statistics of it."""
        if self.n_rewards > 0:
            return Stateful.export_data(self, saved)
        for name, array in self.data_arrays.items():
            saved.put(name, array)

    cdef import_data(self, SavedData saved):
        for name, array in self.data_arrays.items():
            array[...] = saved.get(name, (), array.dtype)
        if self.n_rewards > 0:
            self.require("n_rewards", f"{saved.prefix}weights" in saved.arrays)
            Stateful.import_data(self, saved)

    cdef int validate_state(self) except -1:
        for name in self.data_arrays:
            self.require_range(name, 0, 4e18)
        return 0

    cdef void add(self, Py_ssize_t arm, double count, double total, double m2) noexcept nogil:
        add_totals(self.moments, arm, count, total, m2)
        self.n_rewards += <int64_t> count

    cdef void add_all(self, Posterior other) noexcept nogil:
        cdef Py_ssize_t arm
        for arm in range(other.n_arms):
            if other.weights[arm] > 0:
                self.add(arm, other.weights[arm], total_of(other, arm), other.m2[arm])

    cdef void join(self, Posterior other, Py_ssize_t arm, double *out) noexcept nogil:
        cdef double own = self.moments.weights[arm], rest = other.weights[arm]
        cdef double gap = self.moments.means[arm] - other.means[arm]
        out[0], out[1] = own + rest, total_of(self.moments, arm) + total_of(other, arm)
        out[2] = self.moments.m2[arm] + other.m2[arm] + own * rest / max(out[0], 1.0) * gap * gap
