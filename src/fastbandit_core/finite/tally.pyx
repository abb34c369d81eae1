"""A batch of rewards, summed by arm."""

from cpython.mem cimport PyMem_Calloc, PyMem_Free

from fastbandit_core.models.posterior cimport lost


cdef class Tallies:
    def __cinit__(self, Py_ssize_t n_arms):
        self.of = <Tally *> PyMem_Calloc(n_arms, sizeof(Tally))
        if self.of == NULL:
            raise MemoryError

    def __dealloc__(self):
        PyMem_Free(self.of)

    cdef void take(
        self, const Py_ssize_t *arms, const double *rewards, Py_ssize_t n, double low, double high
    ) noexcept nogil:
        cdef Py_ssize_t row
        cdef Tally *tally
        cdef double reward
        for row in range(n):
            tally, reward = &self.of[arms[row]], min(max(rewards[row], low), high)
            if tally.count == 0:
                tally.first = reward
            tally.count += 1
            tally.carry += lost(tally.total, reward)
            tally.total += reward
            tally.squares += (reward - tally.first) * (reward - tally.first)
