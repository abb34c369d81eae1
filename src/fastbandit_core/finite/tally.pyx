"""A batch of rewards, summed by arm."""

from cpython.mem cimport PyMem_Calloc, PyMem_Free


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
        cdef double gap
        for row in range(n):
            tally, gap = &self.of[arms[row]], min(max(rewards[row], low), high)
            if tally.count == 0:
                tally.first = gap
            gap -= tally.first
            tally.count += 1
            tally.gaps += gap
            tally.squares += gap * gap
