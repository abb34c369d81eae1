"""A round's regret, from the means that any environment shows."""

cimport numpy as cnp

from fastbandit_core.kernels.table cimport kernels

cnp.import_array()


def shortfall(means, Py_ssize_t arm):
    """The highest mean less the arm's. NumPy takes longer to start on this than a pull takes."""
    cdef cnp.ndarray array = cnp.PyArray_FROM_OF(means, cnp.NPY_ARRAY_ENSUREARRAY)
    cdef const double *values = <const double *> cnp.PyArray_DATA(array)
    cdef Py_ssize_t ties, n = cnp.PyArray_SIZE(array), best = -1
    cdef bint plain = cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE and cnp.PyArray_ISCARRAY_RO(array)
    if plain and 0 <= arm < n:
        best = kernels.find_top(values, n, &ties)
    if best >= 0:
        return values[best] - values[arm]
    return float(array.item(array.argmax()) - array.item(arm))
