"""The covariance of the fitted means, kept as a square root (Potter's update)."""

from libc.math cimport log, sqrt
from libc.string cimport memcpy, memset

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.ud_covariance cimport padded


cdef class Design(Stateful):
    def __cinit__(self, geometry):
        self.geometry, self.rows, self.root = geometry, geometry.rows, geometry.root
        self.n_arms, self.dim = geometry.rows.shape
        self.width = padded(self.n_arms)
        self.whitened = self.keep_cache("whitened", (self.dim, self.width))
        self.variances = self.keep_cache("variances", self.width)
        self.covariances = aligned(self.width)
        self.vector, self.factors = aligned(self.dim), aligned(self.dim)
        self.qr = StreamingQR(self.dim)

    cdef double refit(
        self, const double *pulls, double floor, const double *rewards, double *means
    ) noexcept nogil:
        cdef Py_ssize_t arm, i, j, stride = self.qr.triangle.shape[1]
        cdef double *triangle = &self.qr.triangle[0, 0]
        cdef double *row
        cdef double inverse, log_det = 0
        memset(triangle, 0, (self.dim + 1) * stride * sizeof(double))
        for i in range(self.dim):
            for j in range(i, self.dim):
                triangle[i * stride + j] = self.root[i, j]
            if self.root[i, i] < sqrt(floor):
                triangle[i * stride + i] = sqrt(floor)
        for arm in range(self.n_arms):
            if pulls[arm] > 0:
                self.qr.add(&self.rows[arm, 0], rewards[arm] if rewards else 0, pulls[arm])
        self.qr.flush()

        for j in range(self.dim):  # This is forward substitution, for all the arms at once.
            row, inverse = &self.whitened[j, 0], 1 / triangle[j * stride + j]
            for arm in range(self.n_arms):
                row[arm] = self.rows[arm, j] * inverse
            for i in range(j):
                self.factors[i] = -triangle[i * stride + j] * inverse
            if not kernels.all_within(&self.factors[0], j, 0):  # All are 0 before any pull.
                kernels.add_rows(&self.whitened[0, 0], j, self.width, &self.factors[0], row)
        self.distances(-1, &self.variances[0])
        if means == NULL:
            return 0
        for j in range(self.dim):
            self.vector[j] = triangle[j * stride + self.dim]
            log_det += 2 * log(triangle[j * stride + j])
        memset(means, 0, self.width * sizeof(double))
        self.add_projections(&self.vector[0], means)
        return log_det

    cdef void copy_from(self, Design other) noexcept nogil:
        memcpy(&self.whitened[0, 0], &other.whitened[0, 0], self.dim * self.width * sizeof(double))
        memcpy(&self.variances[0], &other.variances[0], self.width * sizeof(double))

    cdef double add(self, Py_ssize_t arm) noexcept nogil:
        cdef Py_ssize_t j
        cdef double *covariances = &self.covariances[0]
        cdef double *variances = &self.variances[0]
        cdef double *vector = &self.vector[0]
        for j in range(self.dim):
            vector[j] = self.whitened[j, arm]
        memset(covariances, 0, self.width * sizeof(double))
        self.add_projections(vector, covariances)
        cdef double growth = 1 + covariances[arm]
        cdef double step = -1 / (growth + sqrt(growth)), inverse = 1 / growth
        for j in range(self.dim):
            vector[j] *= step
        kernels.add_outer(&self.whitened[0, 0], self.dim, self.width, vector, covariances)
        if growth > STEEP:
            self.distances(-1, &self.variances[0])
        else:
            for j in range(self.width):
                variances[j] -= covariances[j] * covariances[j] * inverse
        return growth

    cdef void distances(self, Py_ssize_t arm, double *out) noexcept nogil:
        cdef Py_ssize_t j
        cdef const double *row
        memset(out, 0, self.width * sizeof(double))
        for j in range(self.dim):  # Expanding the square would cancel for arms that are close.
            row = &self.whitened[j, 0]
            kernels.add_squares(row, self.width, row[arm] if arm >= 0 else 0, 1, False, out)

    cdef void contrast(self, Py_ssize_t first, Py_ssize_t second, double *out) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.dim):
            self.vector[j] = self.whitened[j, first] - self.whitened[j, second]
        memset(out, 0, self.width * sizeof(double))
        self.add_projections(&self.vector[0], out)

    cdef void add_projections(self, const double *vector, double *out) noexcept nogil:
        kernels.add_rows(&self.whitened[0, 0], self.dim, self.width, vector, out)
