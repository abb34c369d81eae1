from fastbandit_core.kernels.table cimport kernels
from fastbandit_core.rng cimport Rng, below


cdef inline Py_ssize_t greatest(const double *scores, Py_ssize_t n, Rng *rng) noexcept nogil:
    """The place of the greatest score, with ties broken at random; -1 if any is not finite."""
    cdef Py_ssize_t ties = 0, choice = kernels.find_top(scores, n, &ties)
    cdef Py_ssize_t first = choice, skip = below(rng, ties) if ties > 1 else 0
    while skip > 0:
        choice += 1
        skip -= scores[choice] == scores[first]
    return choice
