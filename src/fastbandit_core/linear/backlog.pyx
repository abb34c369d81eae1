"""Many rows into the evidence: by the normal equations where those are safe, and else by QR.

The normal equations take half the arithmetic. Scale their matrix to a unit diagonal; rounding then
changes the variance along any direction by a few parts in 1e16, over the least eigenvalue. That
exceeds SAFE exactly when the matrix less SAFE times its diagonal has a Cholesky factor.
"""

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.ud_covariance cimport padded

cdef double SAFE = 1e-3
cdef Py_ssize_t TILE = 64
cdef Py_ssize_t MOST = 65536  # rows in one sum: where values repeat, its error grows with them


cdef class Backlog:
    @staticmethod
    cdef Backlog of(StreamingQR evidence, const double *rows, const double *rewards, InterruptGuard batch):
        cdef Backlog self = Backlog.__new__(Backlog)
        self.evidence, self.rows, self.rewards, self.batch = evidence, rows, rewards, batch
        self.size, self.stride = evidence.triangle.shape[0], evidence.triangle.shape[1]
        self.width, self.hopeful = padded(self.size), True
        self.memory = PyMem_Calloc((2 * self.width + TILE) * self.stride + 8, sizeof(double))
        if self.memory == NULL:
            raise MemoryError
        self.gram = <double *> ((<size_t> self.memory + 63) & ~(<size_t> 63))
        self.root = self.gram + self.width * self.stride
        self.tile = self.root + self.width * self.stride
        return self

    def __dealloc__(self):
        PyMem_Free(self.memory)

    cdef int fold(self, Py_ssize_t end) except -1:
        cdef Py_ssize_t i, stop, dim = self.size - 1
        while self.hopeful and end - self.done > 32 + dim // 2:
            stop = min(end, 8 * (self.done + dim + 32))  # so that a failure wastes little
            self.hopeful = self.fold_by_gram(min(stop, self.done + MOST))
        for i in range(self.done, end):
            self.evidence.add(self.rows + i * dim, self.rewards[i], 1)
            self.batch.spend(self.size * self.size)
        self.done = end
        return 0

    cdef bint fold_by_gram(self, Py_ssize_t end) except -1:
        cdef Py_ssize_t i, n, first = self.done, dim = self.size - 1, stride = self.stride
        cdef double *triangle = &self.evidence.triangle[0, 0]
        self.evidence.flush()
        memset(self.gram, 0, self.width * stride * sizeof(double))
        while first < end:
            n = min(TILE, end - first)
            for i in range(n):
                memcpy(self.tile + i * stride, self.rows + (first + i) * dim, dim * sizeof(double))
                self.tile[i * stride + dim] = self.rewards[first + i]
            self.add_gram(self.tile, n, False)
            first += n
        if self.evidence.rank() > 0 or self.evidence.residual() > 0:
            self.add_gram(triangle, self.size, True)
        if not (self.factorise(SAFE) and self.factorise(0)):
            return False
        memcpy(triangle, self.root, self.size * stride * sizeof(double))
        self.done = end
        return True

    cdef int add_gram(self, const double *rows, Py_ssize_t n, bint is_triangle) except -1:
        cdef Py_ssize_t j, depth, stride = self.stride
        for j in range(0, self.size, 8):
            depth = min(j + 8, n) if is_triangle else n
            kernels.add_cross(
                rows + j, stride, rows + j, stride, depth, self.width - j, 1,
                self.gram + j * stride + j, stride,
            )
            self.batch.spend(8.0 * depth * (self.width - j))
        return 0

    cdef bint factorise(self, double share) except -1:
        cdef Py_ssize_t first, i, j, n, stride = self.stride
        cdef double *band
        cdef double *row
        cdef double square, pivot, scale
        cdef double steps[8]
        for first in range(0, self.size, 8):
            band, n = self.root + first * stride + first, self.width - first
            for i in range(8):
                row = self.gram + (first + i) * stride + first
                memcpy(band + i * stride, row, n * sizeof(double))
            kernels.add_cross(
                self.root + first, stride, self.root + first, stride, first, n, -1, band, stride
            )
            for i in range(min(8, self.size - first)):
                row, square = band + i * stride, self.gram[(first + i) * (stride + 1)]
                pivot = row[i] - share * square
                if square != 0 and not pivot > 1e-250:  # a column of zeros does no harm
                    return False
                scale = 1 / sqrt(pivot) if square != 0 else 0
                row[i] = pivot
                for j in range(n):
                    row[j] *= scale
                for j in range(8):
                    row[j], steps[j] = row[j] if j >= i else 0, -row[j]
                for j in range(i + 1, 8):
                    kernels.add_outer(band + j * stride, 1, n, &steps[j], row)
            self.batch.spend(8.0 * first * n)
        return True
