"""A batch of rewards, summed by arm."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.string cimport memset

from fastbandit_core.numerics.kernels.bits cimport bits


cdef bint are_coins(const double *rewards, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t row, start = 0
    cdef uint64_t odd = 0
    while start < n and odd == 0:  # no branch inside a stretch, so that it is vectorised
        for row in range(start, min(start + 256, n)):
            odd |= bits(rewards[row] * (1 - rewards[row]))
        start += 256
    return odd == 0


cdef bint are_within(const double *rewards, Py_ssize_t n, double low, double high) noexcept nogil:
    cdef Py_ssize_t row
    cdef uint64_t odd = 0
    for row in range(n):
        odd |= bits(0.0 if (low <= rewards[row]) & (rewards[row] <= high) else 1.0)
    return odd == 0


cdef class Tallies:
    def __cinit__(self, Py_ssize_t n_arms, bint coins):
        self.n_arms = n_arms
        self.flips = <uint64_t *> PyMem_Malloc(n_arms * (8 if coins else sizeof(Tally)))
        if self.flips == NULL:
            raise MemoryError
        self.of = NULL if coins else <Tally *> self.flips

    def __dealloc__(self):
        PyMem_Free(self.flips)

    cdef void take(
        self, const Py_ssize_t *arms, const double *rewards, Py_ssize_t n
    ) noexcept nogil:
        cdef Py_ssize_t row
        cdef uint64_t *flips = self.flips
        cdef Tally *tally
        cdef double reward, gap
        memset(flips, 0, self.n_arms * (8 if self.of == NULL else sizeof(Tally)))
        if self.of == NULL:
            for row in range(n):
                flips[arms[row]] += 1 + (<uint64_t> <int> rewards[row] << 32)
            return
        for row in range(n):
            tally, reward = &self.of[arms[row]], rewards[row]
            tally.first |= bits(reward) * (tally.count == 0)
            gap = reward - first_of(tally)
            tally.count += 1
            tally.carry += rounding_error(tally.total, reward)
            tally.total += reward
            tally.squares += gap * gap
