"""What the sampling rules for linear arms share."""

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.numerics.argmax cimport argmin_probabilities, finite_argmax


cdef class LinearRule(SearchRule):
    def __init__(self, stats, settings, test, bint adaptive=True):
        SearchRule.__init__(self, stats, settings, test)
        self.glr, self.separable = self.test.glr, False
        self.adaptive = self.yields_to_test = adaptive
        self.plan = self.glr.design
        if adaptive:
            self.plan = self.keep_part("plan", Design(self.glr.design.geometry))
        self.work, self.spare_distances = aligned((2, self.plan.width))

    cdef void add_choice(self, Py_ssize_t arm) noexcept nogil:
        SearchRule.add_choice(self, arm)
        if self.adaptive:
            self.plan.add(arm)

    cdef void add_unplanned(self, Py_ssize_t arm) noexcept nogil:
        SearchRule.add_unplanned(self, arm)
        if self.adaptive and self.stats.rounds < self.glr.due:  # Otherwise a refit follows.
            self.plan.add(arm)

    cdef void all_changed(self) noexcept nogil:
        if self.adaptive and self.has_pending():
            self.plan.refit(&self.planned[0], self.glr.floor(), NULL, NULL)
        elif self.adaptive:
            self.plan.copy_from(self.glr.design)

    cdef void conclude(self) noexcept nogil:
        if self.glr.refitted:
            LinearRule.all_changed(self)

    cdef bint forced(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef bint all_copies = self.glr.values[self.glr.nearest] > 1e300
        if self.glr.unseen == 0 and not all_copies:
            return SearchRule.forced(self, arms, n, out)
        cdef bint has_unseen = self.starved(arms, n, 0, out)
        argmin_probabilities(out, n, out)
        return has_unseen or all_copies

    cdef const double *distances(self, Py_ssize_t arm) noexcept nogil:
        if arm == self.glr.leader and not (self.adaptive and self.has_pending()):
            return &self.glr.distances[0]
        self.plan.distances(arm, &self.spare_distances[0])
        return &self.spare_distances[0]

    cdef void variance_reductions(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        cdef Py_ssize_t i
        cdef double *gains = &self.work[0]
        cdef const double *variances = &self.plan.variances[0]
        cdef double gain
        self.plan.contrast(first, second, gains)
        for i in range(self.n_arms):
            gain = gains[i] * gains[i] / (1 + variances[i])
            # Symmetric arms differ by rounding, which must not favour one: drop the last 20 bits.
            gains[i] = 1048577 * gain - (1048577 * gain - gain)

    cdef Py_ssize_t winner(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil:
        # Any arm will do if a value has overflowed.
        return max(finite_argmax(LinearRule.listed(self, arms, n), n, rng), 0)

    cdef const double *listed(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        if n == self.n_arms:
            return &self.work[0]
        for i in range(n):
            self.scratch[i] = self.work[arms[i]]
        return &self.scratch[0]
