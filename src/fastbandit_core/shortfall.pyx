"""A round's regret, from the means that any environment shows."""

cimport numpy as cnp

from fastbandit_core.kernels.table cimport kernels

cnp.import_array()


def shortfall(means, Py_ssize_t arm):
    """The highest mean less the arm's. NumPy takes longer to start on this than a pull takes."""
    cdef cnp.ndarray array = cnp.PyArray_FROMANY(
        means, cnp.NPY_DOUBLE, 0, 0, cnp.NPY_ARRAY_CARRAY_RO | cnp.NPY_ARRAY_FORCECAST
    )
    cdef const double *values = <const double *> cnp.PyArray_DATA(array)
    cdef Py_ssize_t ties, n = cnp.PyArray_SIZE(array), best = kernels.find_top(values, n, &ties)
    cdef double own = values[arm] if 0 <= arm < n else array.item(arm)
    return (values[best] if best >= 0 else <double> array.max()) - own
