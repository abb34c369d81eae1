"""The units of features and rewards, as the data show them."""

from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.ud_covariance cimport padded


cdef class Scales(Stateful):
    def __cinit__(self, Py_ssize_t dim, bint learned):
        self.dim, self.learned, self.unseen = dim, learned, dim if learned else 0
        self.gauge = self.keep("gauge", padded(dim), float, 0 if learned else 1)
        if learned:
            self.squares, self.counts = self.keep("squares", dim), self.keep("counts", dim)
            self.keep_count("unseen", &self.unseen)
            self.keep_count("rows", &self.rows)
            self.keep_count("entries", &self.entries)

    cdef int validate_state(self) except -1:
        if self.learned:
            self.require_range("counts", 0, 1e18)
            self.require_range("unseen", 0, self.dim)
            self.require_range("rows", -1e18, 1e18)  # a merge with the wrong `since` can take rows away
            self.require_range("entries", 0, 1e18)
        return 0

    cdef bint note(self, const double *x) noexcept nogil:
        cdef int is_far
        cdef Py_ssize_t j, entries = kernels.count_features(
            x, self.dim, &self.gauge[0], &self.squares[0], &self.counts[0], &is_far
        )
        self.entries += entries
        self.rows += entries > 0
        for j in range(self.dim if self.unseen > 0 else 0):
            if self.gauge[j] == 0 and self.counts[j] > 0:
                self.gauge[j] = unit_gauge(self, j)
                self.unseen -= 1
        return is_far or (entries > 0 and self.rows == 1)

    cdef bint would_regauge(self, const double *x, double *work) noexcept nogil:
        cdef int is_far
        kernels.count_features(x, self.dim, &self.gauge[0], work, work + self.dim, &is_far)
        return is_far or self.rows == 0

    cdef void add(
        self, const double *squares, const double *counts, int64_t rows, int64_t entries
    ) noexcept:
        cdef Py_ssize_t j
        for j in range(self.dim):
            self.unseen -= self.counts[j] == 0 and counts[j] > 0
            self.squares[j] += squares[j]
            self.counts[j] += counts[j]
        self.rows += rows
        self.entries += entries

    cdef void regauge(self) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.dim):
            if self.counts[j] > 0:
                self.gauge[j] = unit_gauge(self, j)
