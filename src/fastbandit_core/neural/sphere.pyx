"""Normal draws as indices."""

import numpy as np

from libc.math cimport sqrt


def to_indices(const double[:, ::1] normals not None, double radius):
    """As float32, each row scaled to this length, after a 1."""
    cdef Py_ssize_t i, j, dim = normals.shape[1]
    cdef double square, factor
    found = np.empty((normals.shape[0], 1 + dim), np.float32)
    cdef float[:, ::1] out = found
    for i in range(normals.shape[0]):
        square = 0
        for j in range(dim):
            square += normals[i, j] * normals[i, j]
        out[i, 0], factor = 1, radius / sqrt(square)
        for j in range(dim):
            out[i, 1 + j] = normals[i, j] * factor
    return found
