"""The interface between any agent and whatever drives it."""

import numpy as np

from fastbandit_core.base import checks

cdef frozenset NUMPY_REALS = frozenset(np.dtype(code).type for code in "?bhilqBHILQefd")


cdef double convert_number(str name, value) except? -1:
    if value is True or value is False:
        return value is True
    if type(value) in NUMPY_REALS or (type(value) is int and -1e300 < value < 1e300):
        return value
    return checks.number(name, value)


cdef double check_probability(probability) except -1:
    cdef double value = to_number("probability", probability)
    return value if 0 < value <= 1 else checks.real("probability", value, 0, 1, "(]")


cdef check_probabilities(probabilities, Py_ssize_t n):
    if probabilities is None:
        return None
    array = checks.reals("probabilities", probabilities, 1, 1e-300, 1)
    if len(array) != n:
        raise ValueError(f"there are {n} rewards but {len(array)} probabilities")
    return array


cdef class Agent(Component):
    def __cinit__(self):
        self.sign = 1

    cdef accept(self, const Offer *offer):
        raise NotImplementedError

    cdef bint takes(self, double reward) noexcept nogil:
        return True

    cdef Py_ssize_t choose(self, const Offer *offer) except -1 nogil:
        raise NotImplementedError

    cdef int learn(self, const Outcome *outcome) except -1 nogil:
        raise NotImplementedError

    cdef int conclude(self) except -1 nogil:
        return 0

    cdef Py_ssize_t answer(self) except -1 nogil:
        raise TypeError("this agent does not name a best arm")

    @property
    def _can_stop(self):
        return self.can_stop
