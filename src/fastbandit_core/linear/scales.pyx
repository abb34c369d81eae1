"""The centres and scales of features, as the data show them."""

from libc.math cimport sqrt

from fastbandit_core.numerics.kernels.table cimport kernels

cdef double OUTLIER = 1000       # A value this many scales from the rest is an outlier.
cdef double RESOLUTION = 1e-11   # A spread under this fraction of a feature's size is rounding.
cdef double MOSTLY_OFFSET = 4    # Past this ratio for all features together, the prior is widened.
cdef double FAR_FROM_ZERO = 25   # Past this ratio of mean square to variance, a mean is an offset.


cdef inline double relative_variance(Moments moments) noexcept nogil:
    """Return the variance over the mean square, or 0 if that is only rounding."""
    cdef double variance = moments.m2 / moments.weight
    cdef double ratio = variance / (variance + moments.mean * moments.mean)
    return ratio if ratio > RESOLUTION * RESOLUTION else 0


cdef inline double share_of_zeros(FeatureScales scales, Py_ssize_t j) noexcept nogil:
    cdef double share = 1 - scales.counts[j] / scales.totals.weight
    return share if share > 1e-9 else 0


cdef void centre(FeatureScales scales) noexcept nogil:
    """Spread each feature by its variance over its share of nonzeros, which spares rare ones."""
    cdef double zeros, ratio
    cdef Py_ssize_t j
    for j in range(scales.dim):
        if is_nonzero(scales.counts[j]):
            zeros, ratio = share_of_zeros(scales, j), relative_variance(scales.moments(j))
            scales.centres[j] = scales.origins[j] * (1 - zeros)
            ratio += (1 - ratio) * zeros
            if ratio > 0:
                scales.inverse_spread[j] /= sqrt(ratio)
            else:
                scales.totals.n_slopes -= 1


cdef void allow_for_offsets(FeatureScales scales) noexcept nogil:
    """With no constant, dummies may stand in for one, and take up the offset of a feature.

    Which of them do so is not known, so the prior is widened for them all. With no dummies, the
    features must cancel each other's offsets, which takes larger weights.
    """
    cdef double ratio, widening = 1, varying = 0, zeros
    cdef bint has_dummies = False
    cdef Py_ssize_t j
    for j in range(scales.dim):
        has_dummies |= scales.counts[j] >= 2 and relative_variance(scales.moments(j)) == 0
        if is_nonzero(scales.counts[j]):
            zeros, ratio = share_of_zeros(scales, j), relative_variance(scales.moments(j))
            varying += (1 - zeros) * (ratio + (1 - ratio) * zeros)
    if not has_dummies and 0 < MOSTLY_OFFSET * varying < scales.totals.n_slopes:
        for j in range(scales.dim):
            scales.inverse_spread[j] *= sqrt(scales.totals.n_slopes / (MOSTLY_OFFSET * varying))
    for j in range(scales.dim if has_dummies else 0):
        ratio = FAR_FROM_ZERO * relative_variance(scales.moments(j))
        if scales.counts[j] >= 10 and 0 < ratio < 1:  # A few values may be close by accident.
            scales.inverse_spread[j] /= sqrt(ratio)
            widening += 1 / ratio - 1
    for j in range(scales.dim if widening > 1 else 0):
        if is_nonzero(scales.counts[j]) and relative_variance(scales.moments(j)) == 0:
            scales.inverse_spread[j] *= sqrt(widening)


cdef class FeatureScales(Stack):
    def __cinit__(self, Py_ssize_t dim):
        self.set_stack(())
        self.dim = dim
        self.totals = <Totals *> self.keep_structs(
            "totals", ("weight", "n_slopes", "constant#"), sizeof(Totals), True
        )
        self.totals.constant, self.totals.n_unseen = -1, dim
        self.origins, self.counts = self.keep("origins", dim), self.keep("counts", dim)
        self.sums, self.squares = self.keep("sums", dim), self.keep("squares", dim)
        self.inverse, self.centres = self.keep("inverse", dim), self.keep("centres", dim)
        self.inverse_spread = self.keep("inverse_spread", dim)
        self.limits = self.keep("limits", dim)

    cdef int validate_state(self) except -1:
        self.require_range("counts", 0, 1e18)
        return self.require_each("constant", -1, self.dim - 1)

    cdef int rebuild_caches(self) except -1:
        self.totals.n_unseen = (self.array("inverse") == 0).sum()
        return 0

    cdef bint add(self, const double *x) noexcept nogil:
        self.totals.weight += 1
        if not kernels.count_features(
            x, self.dim, &self.origins[0], &self.limits[0], &self.counts[0], &self.sums[0],
            &self.squares[0],
        ):
            return False
        cdef bint is_outlier = self.is_outlier(x)
        cdef Py_ssize_t j
        for j in range(self.dim if self.totals.n_unseen > 0 else 0):
            if self.inverse[j] == 0 and is_nonzero(x[j]):
                self.set_moments(j, Moments(1, x[j], 0))
                self.inverse[j], self.limits[j] = 1 / abs(x[j]), OUTLIER * abs(x[j])
                self.totals.n_unseen -= 1
        return is_outlier

    cdef bint is_outlier(self, const double *x) noexcept nogil:
        cdef bint is_first = self.totals.n_unseen == self.dim
        cdef Py_ssize_t j
        for j in range(self.dim):
            if abs(x[j] - self.origins[j]) > self.limits[j] and (
                self.inverse[j] != 0 or (is_first and is_nonzero(x[j]))
            ):
                return True
        return False

    cdef Moments moments(self, Py_ssize_t j) noexcept nogil:
        cdef double gap = self.sums[j] / self.counts[j] if self.counts[j] > 0 else 0
        return Moments(
            self.counts[j], self.origins[j] + gap, max(self.squares[j] - gap * self.sums[j], 0.0)
        )

    cdef void set_moments(self, Py_ssize_t j, Moments moments) noexcept nogil:
        self.counts[j], self.origins[j] = moments.weight, moments.mean
        self.sums[j], self.squares[j] = 0, moments.m2

    cdef void refresh(self, double decay) noexcept nogil:
        cdef Totals *totals = self.totals
        cdef Moments moments
        cdef double size, ratio
        cdef Py_ssize_t j
        totals.weight *= decay
        totals.n_slopes, totals.constant, totals.n_unseen = 0, -1, 0
        for j in range(self.dim):
            moments = self.moments(j)
            moments.weight, moments.m2 = decay * moments.weight, decay * moments.m2
            self.centres[j] = 0
            if is_nonzero(moments.weight):
                self.set_moments(j, moments)
                size = sqrt(moments.mean * moments.mean + moments.m2 / moments.weight)
                self.inverse[j], self.limits[j] = 1 / max(size, 1e-100), OUTLIER * size
                totals.n_slopes += moments.weight / totals.weight
                if share_of_zeros(self, j) == 0:
                    ratio = relative_variance(moments)
                    self.limits[j] *= sqrt(ratio) or RESOLUTION / OUTLIER
                    if ratio == 0 and totals.constant < 0:
                        totals.constant = j
            else:  # It was never seen, or is forgotten and keeps its last scale.
                self.set_moments(j, Moments(0, 0, 0))
                self.limits[j] = OUTLIER / self.inverse[j] if self.inverse[j] else 0
            self.inverse_spread[j] = self.inverse[j]
            totals.n_unseen += self.inverse[j] == 0
        if totals.constant >= 0:
            centre(self)
        else:
            allow_for_offsets(self)
