"""Points on spheres. In NumPy they would add a tenth to a small network's round."""

import numpy as np

from libc.math cimport sqrt
from libc.stdint cimport uint64_t

from fastbandit_core.base.arrays cimport address
from fastbandit_core.rng cimport Rng, fill_normal, seed_stream

cdef Py_ssize_t MANY = 1024  # This many normal variates or more come from the vector kernels.
cdef object empty = np.empty, DOUBLE = np.dtype(float), SINGLE = np.dtype(np.float32)


cdef inline double length(const double *point, Py_ssize_t dim) noexcept:
    cdef Py_ssize_t j
    cdef double square = 0
    for j in range(dim):
        square += point[j] * point[j]
    return sqrt(square)


def points(rng, tuple shape, double radius=1):
    """Draw points uniformly from a sphere. The last axis holds their coordinates."""
    found = empty(shape)
    rng.standard_normal(None, DOUBLE, found)
    cdef Py_ssize_t j, dim = shape[len(shape) - 1]
    cdef double *point = <double *> address(found)
    cdef double factor
    for _ in range(<Py_ssize_t> found.size // max(dim, 1)):
        factor = radius / length(point, dim)
        for j in range(dim):
            point[j] *= factor
        point += dim
    return found


def indices(rng, tuple shape, double radius=1):
    """Draw such points as float32, each after a 1 that picks out the mean of an `IndexHead`."""
    cdef Py_ssize_t j, dim = shape[len(shape) - 1]
    found = empty(shape[:len(shape) - 1] + (1 + dim,), SINGLE)
    cdef Py_ssize_t n = found.size // (1 + dim)
    cdef bint many = n * dim >= MANY
    cdef uint64_t key[4]
    cdef Rng stream
    normals = empty(dim if many else shape)
    if many:
        key = rng.bit_generator.random_raw(4).tolist()
        seed_stream(&stream, key, 0)
    else:
        rng.standard_normal(None, DOUBLE, normals)
    cdef double *point = <double *> address(normals)
    cdef float *index = <float *> address(found)
    cdef double factor
    for _ in range(n):
        if many:
            fill_normal(&stream, dim, point)
        index[0], factor = 1, radius / length(point, dim)
        for j in range(dim):
            index[1 + j] = point[j] * factor
        point, index = point + (0 if many else dim), index + 1 + dim
    return found
