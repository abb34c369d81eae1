cimport cython

from fastbandit_core.base.state cimport Stateful


# A binary tree of partial sums over a non-negative mass for each arm. A sum is always recomputed
# from its two children, never adjusted, so that rounding errors do not build up.
@cython.final
cdef class SumTree(Stateful):
    cdef Py_ssize_t n_arms
    cdef double[::1] sums  # Node i sums nodes 2i and 2i + 1, and arm a is node n_arms + a.

    cdef inline double total(self) noexcept nogil:
        return self.sums[1]

    cdef inline double *masses(self) noexcept nogil:
        """A caller that writes to these must then call `sum_up`."""
        return &self.sums[self.n_arms]

    cdef inline void sum_up(self) noexcept nogil:
        cdef Py_ssize_t node
        for node in range(self.n_arms - 1, 0, -1):
            self.sums[node] = self.sums[2 * node] + self.sums[2 * node + 1]

    cdef inline void put(self, Py_ssize_t arm, double mass) noexcept nogil:
        cdef Py_ssize_t node = self.n_arms + arm
        if self.sums[node] != mass:
            self.sums[node] = mass
            while node > 1:
                mass += self.sums[node ^ 1]
                node >>= 1
                self.sums[node] = mass

    cdef inline Py_ssize_t find(self, double *point) noexcept nogil:
        """Return the arm whose mass covers `point`, and set `point` to the offset within it."""
        cdef Py_ssize_t node = 1
        cdef double offset = point[0]
        cdef bint right
        while node < self.n_arms:
            right = offset >= self.sums[2 * node]
            offset -= right * self.sums[2 * node]
            node = 2 * node + right
        point[0] = offset
        return node - self.n_arms
