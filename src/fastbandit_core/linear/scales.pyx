"""The scales of features and rewards, as the data show them."""

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.base.state cimport DERIVED
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.ud_covariance cimport padded


cdef class FeatureScales(Stateful):
    def __cinit__(self, Py_ssize_t dim, bint learned):
        self.dim, self.learned, self.n_unseen = dim, learned, dim if learned else 0
        if not learned:
            self.inverse = aligned(padded(dim))
            self.inverse[:] = 1
            return
        self.inverse = self.keep_padded("inverse", dim, padded(dim))
        self.sum_squares = self.keep("sum_squares", dim)
        self.n_nonzero = self.keep("n_nonzero", dim)
        self.keep_count("n_rows", &self.n_rows)
        self.keep_count("n_entries", &self.n_entries)
        self.keep_count("n_unseen", &self.n_unseen, DERIVED)

    cdef int validate_state(self) except -1:
        if self.learned:
            self.require_range("n_nonzero", 0, 1e18)
            self.require_range("n_rows", -1e18, 1e18)  # A merge with a wrong `since` may lower it.
            self.require_range("n_entries", 0, 1e18)
        return 0

    cdef int rebuild_caches(self) except -1:
        cdef Py_ssize_t j
        self.n_unseen = 0
        for j in range(self.dim):
            self.n_unseen += self.inverse[j] == 0
        return 0

    cdef bint add(self, const double *x) noexcept nogil:
        cdef int has_outlier
        cdef Py_ssize_t j, entries = kernels.count_features(
            x, self.dim, &self.inverse[0], &self.sum_squares[0], &self.n_nonzero[0], &has_outlier
        )
        self.n_entries += entries
        self.n_rows += entries > 0
        for j in range(self.dim if self.n_unseen > 0 else 0):
            if self.inverse[j] == 0 and self.n_nonzero[j] > 0:
                self.inverse[j] = inverse_rms(self, j)
                self.n_unseen -= 1
        return has_outlier or (entries > 0 and self.n_rows == 1)

    cdef bint needs_refresh(self, const double *x, double *work) noexcept nogil:
        cdef int has_outlier
        kernels.count_features(x, self.dim, &self.inverse[0], work, work + self.dim, &has_outlier)
        return has_outlier or self.n_rows == 0

    cdef void merge(
        self, const double[::1] sum_squares, const double[::1] n_nonzero, int64_t n_rows,
        int64_t n_entries,
    ) noexcept:
        cdef Py_ssize_t j
        for j in range(self.dim):
            self.n_unseen -= self.n_nonzero[j] == 0 and n_nonzero[j] > 0
            self.sum_squares[j] += sum_squares[j]
            self.n_nonzero[j] += n_nonzero[j]
        self.n_rows += n_rows
        self.n_entries += n_entries

    cdef void refresh(self) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.dim):
            if self.n_nonzero[j] > 0:
                self.inverse[j] = inverse_rms(self, j)
