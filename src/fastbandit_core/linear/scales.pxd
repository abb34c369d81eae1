cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.numerics.moments cimport Moments
from fastbandit_core.numerics.stack cimport Stack


cdef struct Totals:
    double weight      # This counts the rows, less whatever has been discounted.
    double n_slopes    # A row has this many nonzero entries on average, the constants aside.
    int64_t constant   # This is the position of a feature that has never varied, or -1.
    int64_t n_unseen   # This many features have always been zero.


# The moments of the features, over the rows of all arms, and the scales that a prior takes from
# them. Only `refresh` changes the second group of arrays, except to give a new feature its scale.
@cython.final
cdef class FeatureScales(Stack):
    cdef Py_ssize_t dim
    cdef Totals *totals
    # The nonzero values are summed as gaps from an origin near their mean. That keeps the spread of
    # a feature such as a Unix time, and leaves a constant with no spread at all.
    cdef double[::1] origins, counts, sums, squares

    cdef double[::1] inverse  # This is 1 / the nonzero values' root mean square, or 0 if none.
    cdef double[::1] centres  # These are the means if there is a constant, and otherwise zeros.
    cdef double[::1] inverse_spread  # The prior is alike for the centred features times these.
    cdef double[::1] limits   # A gap beyond its limit shows that the scales are out of date.

    cdef bint add(self, const double *x) noexcept nogil  # This returns what `is_outlier` did.
    cdef bint is_outlier(self, const double *x) noexcept nogil
    cdef Moments moments(self, Py_ssize_t j) noexcept nogil  # These are the nonzero values'.
    cdef void set_moments(self, Py_ssize_t j, Moments moments) noexcept nogil
    cdef void refresh(self, double decay) noexcept nogil  # It first multiplies every row's weight.


cdef inline bint is_nonzero(double value) noexcept nogil:
    return value * value > 1e-200
