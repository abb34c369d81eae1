"""NumPy arrays for compiled code."""

import numpy as np

cimport numpy as cnp
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer

from fastbandit_core.base import checks

cnp.import_array()

cdef Py_ssize_t CACHE_LINE = 64


cdef aligned(shape, dtype=float):
    size = 1
    for length in shape if isinstance(shape, tuple) else (shape,):
        if length < 0:
            raise ValueError(f"an array cannot have the shape {shape}")
        size *= int(length)
    if size > checks.MAX_CELLS:
        checks.cells("an array of this object", size)
    # With whole cache lines, no vector load straddles two, and no two threads' agents share one.
    cdef cnp.dtype kind = np.dtype(dtype)
    cdef cnp.npy_intp n_bytes = size * kind.itemsize + 2 * CACHE_LINE
    memory = cnp.PyArray_ZEROS(1, &n_bytes, cnp.NPY_UINT8, False)
    cdef char *start = address(memory)
    array = array_over(start + CACHE_LINE - <size_t> start % CACHE_LINE, shape, kind)
    cnp.set_array_base(array, memory)
    return array


cdef array_over(void *first, shape, dtype):
    cdef tuple axes = shape if isinstance(shape, tuple) else (shape,)
    cdef cnp.npy_intp lengths[8]
    cdef int axis
    if len(axes) > 8:
        raise ValueError(f"an array can have at most 8 axes, got the shape {shape}")
    for axis in range(len(axes)):
        lengths[axis] = axes[axis]
    cdef cnp.dtype kind = np.dtype(dtype)
    return cnp.PyArray_SimpleNewFromData(len(axes), lengths, kind.type_num, first)


cdef char *address(array) except? NULL:
    if cnp.PyArray_CheckExact(array) and cnp.PyArray_IS_C_CONTIGUOUS(array):
        return <char *> cnp.PyArray_DATA(array)
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef char *start = <char *> view.buf
    PyBuffer_Release(&view)
    return start
