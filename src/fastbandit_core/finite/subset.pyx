"""A set of arms."""

import numpy as np


cdef class Subset(Part):
    def __cinit__(self, Py_ssize_t n_arms):
        cdef Py_ssize_t arm
        self.size = n_arms
        self.keep_count("size", &self.size)
        self.order = self.keep("order", n_arms, np.intp)
        self.places = self.keep_cache("places", n_arms, np.intp)
        cdef Py_ssize_t[::1] order = self.order, places = self.places  # locals let it be vectorised
        for arm in range(n_arms):
            order[arm] = places[arm] = arm

    cdef int vet(self) except -1:
        cdef Py_ssize_t place, n_arms = self.order.shape[0]
        self.within("size", 0, n_arms)
        self.within("order", 0, n_arms - 1)
        self.places[:] = -1
        for place in range(n_arms):
            if self.places[self.order[place]] >= 0:
                self.require("order", False)
            self.places[self.order[place]] = place
        return 0
