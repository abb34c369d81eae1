cimport cython

from fastbandit_core.base.state cimport Stateful


# A non-negative mass for each arm, laid end to end. Sums are recomputed from their two parts,
# never adjusted, so that rounding does not build up.
@cython.final
cdef class SumTree(Stateful):
    cdef Py_ssize_t n_arms
    cdef double[::1] sums  # node i is the sum of nodes 2i and 2i + 1; arm a is node n_arms + a

    cdef inline double total(self) noexcept nogil:
        return self.sums[1]

    cdef inline double *masses(self) noexcept nogil:
        """Write these directly only if `sum_up` follows."""
        return &self.sums[self.n_arms]

    cdef inline void sum_up(self) noexcept nogil:
        cdef Py_ssize_t node
        for node in range(self.n_arms - 1, 0, -1):
            self.sums[node] = self.sums[2 * node] + self.sums[2 * node + 1]

    cdef inline void put(self, Py_ssize_t arm, double mass) noexcept nogil:
        cdef double *sums = &self.sums[0]
        cdef Py_ssize_t node = self.n_arms + arm
        if sums[node] != mass:
            sums[node] = mass
            while node > 1:
                mass += sums[node ^ 1]
                node >>= 1
                sums[node] = mass

    cdef inline Py_ssize_t find(self, double *point) noexcept nogil:
        """The arm that covers `point`, which becomes the offset within that arm's mass."""
        cdef const double *sums = &self.sums[0]
        cdef Py_ssize_t node = 1
        cdef double offset = point[0]
        cdef bint right
        while node < self.n_arms:
            right = offset >= sums[2 * node]
            offset -= right * sums[2 * node]
            node = 2 * node + right
        point[0] = offset
        return node - self.n_arms
