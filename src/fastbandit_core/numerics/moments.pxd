# The weighted mean and variance of a stream of numbers.

from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt


cdef struct Moments:
    double weight  # This is the count of the values, less whatever has been discounted.
    double mean
    double m2      # This is the sum of squared deviations from the mean.


cdef inline double variance_of(const Moments *moments) noexcept nogil:
    return moments.m2 / max(moments.weight, 1.0)


cdef inline double mean_square_of(const Moments *moments) noexcept nogil:
    return moments.mean * moments.mean + variance_of(moments)


cdef inline void add_value(Moments *moments, double value, double discount) noexcept nogil:
    """Discount the earlier values, and add one by Welford's update."""
    cdef double gap = value - moments.mean, kept = discount * moments.weight
    moments.weight = kept + 1
    moments.mean += gap / moments.weight
    moments.m2 = discount * moments.m2 + gap * gap * (kept / moments.weight)


cdef inline void add_moments(Moments *moments, Moments more) noexcept nogil:
    """Pool two samples, by the formula of Chan, Golub and LeVeque."""
    cdef double gap = more.mean - moments.mean, weight = moments.weight + more.weight
    if weight <= 0:
        moments[0] = Moments(0, 0, 0)
        return
    cdef double between = gap * gap * (moments.weight * more.weight / weight)
    moments.m2 = max(moments.m2 + more.m2 + between, 0.0)
    moments.mean += gap * (more.weight / weight)
    moments.weight = weight


cdef inline Moments subtract_moments(Moments whole, Moments part) noexcept nogil:
    """Return the moments of the values that are in `whole` but not in `part`.

    A mean or an m2 within rounding error of zero becomes zero. Otherwise equal values would seem
    to have a tiny variance, which a model that learns the noise would believe.
    """
    cdef Moments rest = whole
    add_moments(&rest, Moments(-part.weight, part.mean, -part.m2))
    cdef double relative_error = DBL_EPSILON * (4 + rest.weight)  # Each addition was rounded.
    cdef double sum_error = relative_error * whole.weight * sqrt(mean_square_of(&whole))
    if rest.m2 <= relative_error * whole.m2 + 2 * sum_error * abs(rest.mean - whole.mean):
        rest.m2 = 0
    if abs(rest.mean) * rest.weight <= sum_error:
        rest.mean = 0
    return rest
