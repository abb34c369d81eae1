"""What the data say about the weights, apart from any prior."""

from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from fastbandit_core.numerics.kernels.table cimport FOLDED_ROWS, kernels
from fastbandit_core.numerics.ud_covariance cimport row_stride


cdef class StreamingQR(Stateful):
    def __cinit__(self, Py_ssize_t dim):
        self.dim = dim
        self.triangle = self.keep("triangle", (dim + 1, row_stride(dim + 1)))
        self.block = self.keep("block", (dim + 1, FOLDED_ROWS))
        self.keep_count("waiting", &self.waiting)

    cdef int validate_state(self) except -1:
        return self.require_range("waiting", 0, FOLDED_ROWS - 1)

    cdef void add(self, const double *x, double y, double weight) noexcept nogil:
        cdef double root = sqrt(weight)
        cdef double *slot = &self.block[0, self.waiting]
        cdef Py_ssize_t j
        for j in range(self.dim):
            slot[j * FOLDED_ROWS] = root * x[j]
        slot[self.dim * FOLDED_ROWS] = root * y
        self.waiting += 1
        if self.waiting == FOLDED_ROWS:
            self.flush()

    cdef Py_ssize_t copy_to(self, double *out) noexcept:
        cdef Py_ssize_t i, j, n = self.waiting, width = self.dim + 1
        for i in range(n):  # first, so that only one block of them all lacks leading zeros
            for j in range(width):
                out[i * width + j] = self.block[j, i]
        for i in range(width):
            if self.triangle[i, i] != 0:
                memcpy(out + n * width, &self.triangle[i, 0], width * sizeof(double))
                n += 1
        return n

    cdef void flush(self) noexcept nogil:
        cdef Py_ssize_t j, stride = self.triangle.shape[1], spare = FOLDED_ROWS - self.waiting
        if self.waiting == 0:
            return
        for j in range(self.dim + 1 if spare > 0 else 0):
            memset(&self.block[j, self.waiting], 0, spare * sizeof(double))
        kernels.fold_rows(&self.triangle[0, 0], self.dim + 1, stride, &self.block[0, 0])
        self.waiting = 0

    cdef void fade(self, double weight) noexcept nogil:
        cdef double root = sqrt(weight), kept
        cdef Py_ssize_t i, j
        for i in range(self.dim + 1):
            for j in range(i, self.dim + 1):
                # What has faded away goes to zero, not through the slow subnormal numbers.
                kept = root * self.triangle[i, j]
                self.triangle[i, j] = kept if abs(kept) > 1e-140 else 0

    cdef void prune(self, const double *blur) noexcept nogil:
        cdef Py_ssize_t j
        cdef double *row
        for j in range(self.dim):
            row = &self.triangle[j, 0]
            if 0 < row[j] < blur[j]:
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
