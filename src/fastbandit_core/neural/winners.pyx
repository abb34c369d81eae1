"""The best option under each of many indices."""

import numpy as np

from libc.math cimport fabsf
from libc.stdint cimport INT32_MAX, int32_t

from fastbandit_core.base.arrays cimport address, aligned
from fastbandit_core.numerics.kernels.table cimport BLOCK, kernels

TOGETHER = BLOCK  # indices cost as much as the next multiple of this many
cdef float TAME = 1e25  # no sum of such terms times an index's entries overflows


def sole_winners(const float[:, ::1] terms not None, const float[:, ::1] indices not None):
    """For each index, the row of terms whose product with it is highest.

    None if there is any tie for that, or a term is huge or NaN. No score is ever stored.
    """
    cdef Py_ssize_t n = terms.shape[0], depth = terms.shape[1], draws = indices.shape[0]
    cdef Py_ssize_t first, j, lane, some
    cdef int32_t best[BLOCK]
    cdef int doubt = 0
    if not (0 < n <= INT32_MAX and 0 < depth == indices.shape[1]):
        raise ValueError("there must be a row of terms, with one for each entry of an index")
    found, work = np.empty(draws, np.intp), aligned(depth * BLOCK, np.float32)
    cdef Py_ssize_t *winners = <Py_ssize_t *> address(found)
    cdef float *columns = <float *> address(work)
    cdef const float *rows = &terms[0, 0]
    for j in range(n * depth):
        doubt |= not fabsf(rows[j]) <= TAME
    for first in range(0, draws, <Py_ssize_t> BLOCK):
        some = min(draws - first, <Py_ssize_t> BLOCK)
        for lane in range(some):
            for j in range(depth):
                columns[j * BLOCK + lane] = indices[first + lane, j]
        kernels.best_rows(rows, n, depth, columns, best)
        for lane in range(some):
            winners[first + lane] = best[lane]
            doubt |= best[lane] < 0
    return None if doubt else found
