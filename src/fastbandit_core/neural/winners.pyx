"""The best option under each of many indices."""

import numpy as np

cdef Py_ssize_t WIDE = 64  # entries to a row, from which NumPy's argmax beats a plain loop


cdef inline Py_ssize_t argmax(const float *row, Py_ssize_t n) noexcept:
    cdef Py_ssize_t j, place = 0
    cdef float top = row[0]
    for j in range(1, n):
        place += (j - place) * (row[j] > top)  # no branch, as it could not be predicted
        top = max(top, row[j])
    return place


def sole_winners(const float[:, ::1] scores not None):
    """The place of each row's highest score; None if any row has a tie for it, or a NaN."""
    cdef Py_ssize_t i, j, n = scores.shape[1]
    found = np.empty(scores.shape[0], np.intp) if 0 < n < WIDE else scores.base.argmax(1)
    cdef Py_ssize_t[::1] winners = found
    cdef const float *row
    cdef float top
    cdef int beaten
    for i in range(scores.shape[0]):
        row, beaten = &scores[i, 0], 0
        if n < WIDE:
            winners[i] = argmax(row, n)
        top = row[winners[i]]
        for j in range(n):
            beaten += row[j] < top
        if beaten != n - 1 or top != top:
            return None
    return found
