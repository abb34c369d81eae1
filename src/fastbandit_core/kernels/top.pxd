from fastbandit_core.kernels.table cimport kernels
from fastbandit_core.rng cimport Rng, below, uniform


cdef inline Py_ssize_t greatest(const double *scores, Py_ssize_t n, Rng *rng) noexcept nogil:
    """The place of the greatest score, with ties broken at random; -1 if any is not finite."""
    cdef Py_ssize_t ties = 0, choice = kernels.find_top(scores, n, &ties)
    cdef Py_ssize_t first = choice, skip = below(rng, ties) if ties > 1 else 0
    while skip > 0:
        choice += 1
        skip -= scores[choice] == scores[first]
    return choice


cdef inline Py_ssize_t by_weight(
    const double *weights, Py_ssize_t n, double total, Rng *rng
) noexcept nogil:
    """A place drawn in proportion to its weight; -1 if none is above 0."""
    cdef Py_ssize_t i, choice = -1
    cdef double left = total * (1 - uniform(rng))
    for i in range(n):
        if left > 0 and weights[i] > 0:
            choice, left = i, left - weights[i]
    return choice
