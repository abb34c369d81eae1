"""A round's regret, from the means that any environment shows."""

cimport numpy as cnp
from libc.math cimport NAN

from fastbandit_core.base import checks

cnp.import_array()


def shortfall(means, Py_ssize_t arm):
    """The highest mean less the arm's. NumPy takes longer to start on this than a pull takes."""
    cdef cnp.ndarray array = cnp.PyArray_FROM_OF(means, cnp.NPY_ARRAY_ENSUREARRAY)
    if cnp.PyArray_TYPE(array) != cnp.NPY_DOUBLE or not cnp.PyArray_ISCARRAY_RO(array):
        array = checks.numbers("means", array.ravel(), 1)
    cdef const double *values = <const double *> cnp.PyArray_DATA(array)
    cdef Py_ssize_t i, n = cnp.PyArray_SIZE(array)
    if n == 0:
        raise ValueError("the environment's means are empty")
    cdef double own = values[arm] if 0 <= arm < n else array.item(arm), best = own
    for i in range(n):
        if not values[i] <= best:
            if values[i] != values[i]:
                return NAN
            best = values[i]
    return best - own
