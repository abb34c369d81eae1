"""A set of arms."""

import numpy as np

from fastbandit_core.base.saved_data cimport SavedData
from fastbandit_core.base.state cimport CACHE


cdef class Subset(Stateful):
    def __cinit__(self, Py_ssize_t n_arms, bint is_data=True):
        self.size, self.is_data = n_arms, is_data
        self.keep_count("size", &self.size, CACHE)
        self.order = self.keep_cache("order", n_arms, np.intp)
        self.positions = self.keep_cache("positions", n_arms, np.intp)
        cdef Py_ssize_t arm
        for arm in range(n_arms):
            self.order[arm] = self.positions[arm] = arm

    cdef export_data(self, SavedData saved):
        if self.is_data:
            saved.put("members", self.array("order")[:self.size])

    cdef import_data(self, SavedData saved):
        if not self.is_data:
            return
        cdef const Py_ssize_t[:] members = saved.get("members", (-1,), np.intp)
        cdef Py_ssize_t i
        self.size = 0
        for i in range(members.shape[0]):
            self.require("members", 0 <= members[i] < self.order.shape[0])
            self.put(members[i], True)

    cdef int validate_caches(self) except -1:
        cdef Py_ssize_t i, n_arms = self.order.shape[0]
        self.require_range("size", 0, n_arms)
        self.require_range("order", 0, n_arms - 1)
        for i in range(n_arms):
            self.require("order", self.positions[self.order[i]] == i)
        return 0
