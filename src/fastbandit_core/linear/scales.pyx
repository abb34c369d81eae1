"""The units of features and rewards, as the data show them."""

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.base.state cimport DERIVED
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.ud_covariance cimport padded


cdef class Scales(Stateful):
    def __cinit__(self, Py_ssize_t dim, bint learned):
        self.dim, self.learned, self.unseen = dim, learned, dim if learned else 0
        if not learned:
            self.gauge = aligned(padded(dim))
            self.gauge[:] = 1
            return
        self.gauge = self.keep_padded("inverse", dim, padded(dim))
        self.squares, self.counts = self.keep("sum_squares", dim), self.keep("n_nonzero", dim)
        self.keep_count("n_rows", &self.rows)
        self.keep_count("n_entries", &self.entries)
        self.keep_count("n_unseen", &self.unseen, DERIVED)

    cdef int validate_state(self) except -1:
        if self.learned:
            self.require_range("n_nonzero", 0, 1e18)
            self.require_range("n_rows", -1e18, 1e18)  # A merge with a wrong `since` may lower it.
            self.require_range("n_entries", 0, 1e18)
        return 0

    cdef int rebuild_caches(self) except -1:
        cdef Py_ssize_t j
        self.unseen = 0
        for j in range(self.dim):
            self.unseen += self.gauge[j] == 0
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
