from libc.stdint cimport uint64_t

from fastbandit_core.numerics.subset cimport Subset


# This removes the n worst arms by sign * means. `scratch` holds three doubles for each arm alive.
cdef void drop_worst(
    Subset alive, Py_ssize_t n, const double *means, double sign, uint64_t salt, void *scratch
) noexcept nogil
