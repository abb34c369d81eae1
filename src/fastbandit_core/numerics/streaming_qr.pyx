"""Least squares over a stream of rows, by blocked Householder QR."""

import numpy as np

from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from fastbandit_core.base.saved_data cimport SavedData
from fastbandit_core.numerics.kernels.table cimport FOLDED_ROWS, kernels
from fastbandit_core.numerics.ud_covariance cimport export_triangle, import_triangle, row_stride


cdef class StreamingQR(Stack):
    def __cinit__(self, Py_ssize_t dim, tuple stack_shape=()):
        self.set_stack(stack_shape)
        self.dim = dim
        self.triangle = self.keep_each("triangle", None, (dim + 1, row_stride(dim + 1)))
        self.pending = self.keep_each("pending", None, (dim + 1, FOLDED_ROWS))
        self.n_pending = <int64_t *> self.keep_structs("n_pending", (), sizeof(int64_t))

    cdef export_data(self, SavedData saved):
        """The members have different numbers of pending rows, so those are saved end to end."""
        counts = self.array("n_pending").view(np.int64)
        export_triangle(saved, "r", self.array("triangle"), self.dim + 1, 0)
        rows = self.array("pending").swapaxes(-1, -2)
        saved.put("pending_rows", rows[np.arange(FOLDED_ROWS) < counts])
        if self.stack_shape:
            saved.put("pending_counts", counts[:, 0])

    cdef import_data(self, SavedData saved):
        import_triangle(saved, "r", self.array("triangle"), self.dim + 1, 0)
        cdef const double[:, ::1] rows = np.ascontiguousarray(
            saved.get("pending_rows", (-1, self.dim + 1))
        )
        counts = [rows.shape[0]]
        if self.stack_shape:
            counts = saved.get("pending_counts", self.stack_shape, np.int64).tolist()
            self.require("pending_counts", min(counts) >= 0 and sum(counts) == rows.shape[0])
        cdef Py_ssize_t member, i = 0, _
        for member in range(self.n_members):
            self.seek(member)
            self.n_pending[0] = 0
            for _ in range(counts[member]):
                self.add(&rows[i, 0], rows[i, self.dim], 1)
                i += 1
        self.seek(0)

    cdef void seek(self, Py_ssize_t member) noexcept nogil:
        cdef Py_ssize_t shift = member - self.member
        self.member = member
        self.triangle._data += shift * (self.dim + 1) * self.triangle.strides[0]
        self.pending._data += shift * (self.dim + 1) * self.pending.strides[0]
        self.n_pending += shift

    cdef void add(self, const double *x, double y, double weight) noexcept nogil:
        cdef double root = sqrt(weight)
        cdef double *slot = &self.pending[0, self.n_pending[0]]
        cdef Py_ssize_t j
        for j in range(self.dim):
            slot[j * FOLDED_ROWS] = root * x[j]
        slot[self.dim * FOLDED_ROWS] = root * y
        self.n_pending[0] += 1
        if self.n_pending[0] == FOLDED_ROWS:
            self.flush()

    cdef Py_ssize_t copy_to(self, double *out) noexcept:
        cdef Py_ssize_t i, j, n = self.n_pending[0], width = self.dim + 1
        # The pending rows go first, so that only one block of the output lacks leading zeros.
        for i in range(n):
            for j in range(width):
                out[i * width + j] = self.pending[j, i]
        for i in range(width):
            if self.triangle[i, i] != 0:
                memcpy(out + n * width, &self.triangle[i, 0], width * sizeof(double))
                n += 1
        return n

    cdef void flush(self) noexcept nogil:
        cdef Py_ssize_t j, stride = self.triangle.shape[1], spare = FOLDED_ROWS - self.n_pending[0]
        if self.n_pending[0] == 0:
            return
        for j in range(self.dim + 1 if spare > 0 else 0):
            memset(&self.pending[j, self.n_pending[0]], 0, spare * sizeof(double))
        kernels.fold_rows(&self.triangle[0, 0], self.dim + 1, stride, &self.pending[0, 0])
        self.n_pending[0] = 0

    cdef void discount(self, double weight) noexcept nogil:
        cdef double root = sqrt(weight), kept
        cdef Py_ssize_t i, j
        for i in range(self.dim + 1):
            for j in range(i, self.dim + 1):
                # Tiny entries go straight to zero, because subnormal numbers are slow.
                kept = root * self.triangle[i, j]
                self.triangle[i, j] = kept if abs(kept) > 1e-140 else 0

    cdef void prune(self, const double *tolerances) noexcept nogil:
        cdef Py_ssize_t j
        cdef double *row
        for j in range(self.dim):
            row = &self.triangle[j, 0]
            if 0 < row[j] < tolerances[j]:
                row[j] = 0
                self.add(row, row[self.dim], 1)
                memset(row, 0, (self.dim + 1) * sizeof(double))
                self.flush()

    cdef Py_ssize_t rank(self) noexcept nogil:
        cdef Py_ssize_t j, rank = 0
        for j in range(self.dim):
            rank += self.triangle[j, j] != 0
        return rank

    cdef double residual(self) noexcept nogil:
        return self.triangle[self.dim, self.dim] ** 2
