"""The units of features and rewards, as the data show them."""

from fastbandit_core.linear.factor cimport padded

cdef double FAR = 1000  # units


cdef class Scales(Part):
    def __cinit__(self, Py_ssize_t dim, bint learned):
        self.dim, self.learned, self.unseen = dim, learned, dim if learned else 0
        self.gauge = self.keep("gauge", padded(dim), float, None if learned else 1)
        if learned:
            self.squares, self.counts = self.keep("squares", dim), self.keep("counts", dim)
            self.keep_count("unseen", &self.unseen)
            self.keep_count("rows", &self.rows)
            self.keep_count("entries", &self.entries)

    cdef bint note(self, const double *x) noexcept nogil:
        cdef double *squares = &self.squares[0]
        cdef double *counts = &self.counts[0]
        cdef double *gauge = &self.gauge[0]
        cdef int64_t entries = 0, far = 0
        cdef Py_ssize_t j
        for j in range(self.dim):
            squares[j] += x[j] * x[j]
            counts[j] += 1.0 if is_seen(x[j]) else 0.0
            entries += is_seen(x[j])
            far += abs(x[j]) * gauge[j] > FAR
        self.entries += entries
        self.rows += entries > 0
        for j in range(self.dim if self.unseen > 0 else 0):
            if gauge[j] == 0 and counts[j] > 0:
                gauge[j] = unit_gauge(self, j)
                self.unseen -= 1
        return far > 0 or (entries > 0 and self.rows == 1)

    cdef void regauge(self) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.dim):
            if self.counts[j] > 0:
                self.gauge[j] = unit_gauge(self, j)
