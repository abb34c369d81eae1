"""A set of arms."""

import numpy as np


cdef class Subset(Part):
    def __cinit__(self, Py_ssize_t n_arms):
        self.size = n_arms
        self.keep_count("size", &self.size)
        self.order = self.keep("order", n_arms, np.intp, np.arange(n_arms))
        self.places = self.keep("places", n_arms, np.intp, np.arange(n_arms))
