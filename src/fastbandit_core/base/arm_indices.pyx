"""Lists of checked arm indices."""

import numpy as np

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdlib cimport qsort
from libc.string cimport memcpy

from fastbandit_core.base.arrays cimport address


cdef class ArmIndices:
    def __cinit__(self, Py_ssize_t n):
        self.n, self.at = n, <Py_ssize_t *> PyMem_Malloc((n + 1) * sizeof(Py_ssize_t))
        if self.at == NULL:
            raise MemoryError

    def __dealloc__(self):
        PyMem_Free(self.at)

    cdef array(self):
        out = np.empty(self.n, np.intp)
        memcpy(address(out), self.at, self.n * sizeof(Py_ssize_t))
        return out


cdef int compare(const void *a, const void *b) noexcept nogil:
    return (<const Py_ssize_t *> a)[0] - (<const Py_ssize_t *> b)[0]


cdef ArmIndices put_in_order(ArmIndices arms, Py_ssize_t n_arms):
    """Sort in place and drop repeats. A counting sort is used unless the list is short."""
    cdef Py_ssize_t i, kept = 0
    cdef bytearray ticks
    cdef char *listed
    if 64 * arms.n < n_arms:
        qsort(arms.at, arms.n, sizeof(Py_ssize_t), compare)
        for i in range(arms.n):
            arms.at[kept] = arms.at[i]
            kept += kept == 0 or arms.at[i] != arms.at[kept - 1]
    else:
        listed = ticks = bytearray(n_arms)
        for i in range(arms.n):
            listed[arms.at[i]] = True
        for i in range(n_arms):
            arms.at[kept] = i  # The list was allocated with one spare entry.
            kept += listed[i]
    arms.n = kept
    return arms
