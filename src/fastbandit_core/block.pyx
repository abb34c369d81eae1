"""Light arrays, for state and scratch space."""

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Calloc, PyMem_Free

from fastbandit_core import checks

cnp.import_array()

cdef Py_ssize_t LINE = 64
cdef Py_ssize_t HUGE = 1 << 22  # bytes, from which NumPy asks the system for huge pages
cdef object MAX_CELLS = checks.MAX_CELLS, INT64 = np.int64
cdef cnp.dtype REAL = np.dtype(float), COUNT = np.dtype(np.int64)


@cython.final
@cython.no_gc
cdef class Block:
    def __cinit__(self):
        self.kind, self.width, self.format[0], self.ndim = b"u", 1, b"B", 1  # and empty

    def __dealloc__(self):
        PyMem_Free(self.memory)

    def __getbuffer__(self, Py_buffer *view, int flags):
        view.obj, view.buf, view.len, view.readonly = self, self.entries, self.size * self.width, 0
        view.itemsize, view.format, view.ndim = self.width, self.format, self.ndim
        view.shape, view.strides, view.suboffsets = self.shape, self.strides, NULL

    def __iter__(self):
        cdef Py_ssize_t i
        cdef list rows = []
        cdef Block row
        if self.ndim < 2:
            raise TypeError("a block with one axis has no rows")
        for i in range(self.shape[0]):
            row = Block.__new__(Block)
            row.kind, row.width, row.format[0] = self.kind, self.width, self.format[0]
            lay_out(row, self.ndim - 1, &self.shape[1])
            row.entries, row.owner = self.entries + i * self.strides[0], self
            rows.append(row)
        return iter(rows)


cdef void lay_out(Block block, int ndim, const Py_ssize_t *shape) noexcept:
    cdef int axis
    block.ndim, block.size = ndim, 1
    for axis in reversed(range(ndim)):
        block.shape[axis], block.strides[axis] = shape[axis], block.size * block.width
        block.size *= shape[axis]


cdef Block view_of(void *entries, int ndim, const Py_ssize_t *shape, dtype):
    cdef cnp.dtype kind = (
        REAL if dtype is float else COUNT if dtype is INT64
        else dtype if isinstance(dtype, cnp.dtype) else cnp.dtype(dtype)
    )
    cdef Block block = Block.__new__(Block)
    block.kind, block.width, block.format[0] = kind.kind, kind.itemsize, kind.type
    block.entries = <char *> entries
    lay_out(block, ndim, shape)
    return block


cdef Block block_over(array):
    if type(array) is Block:
        return array
    cdef bint plain = cnp.PyArray_Check(array) and cnp.PyArray_ISCARRAY(array)
    if not (plain and array.dtype.kind in "biuf"):
        raise ValueError(f"expected a contiguous array of numbers, got {checks.show(array)}")
    cdef Py_ssize_t size = cnp.PyArray_SIZE(array)
    cdef Block block = view_of(cnp.PyArray_DATA(array), 1, &size, array.dtype)
    block.owner = array
    return block


cdef Block aligned(shape, dtype=float):
    cdef Py_ssize_t lengths[3]
    cdef tuple axes = shape if isinstance(shape, tuple) else (shape,)
    cdef int axis
    size = axes[0]
    for axis in range(1, len(axes)):
        size *= axes[axis]
    if size > MAX_CELLS:
        checks.cells("an array of this object", size)
    for axis in range(len(axes)):
        lengths[axis] = axes[axis]
        if lengths[axis] < 0:
            raise ValueError(f"an array cannot have the shape {axes}")
    return allocated(view_of(NULL, len(axes), lengths, dtype), True)


cdef Block allocated(Block block, bint zeroed):
    # Whole cache lines: vector loads stay inside one, and two threads' agents never share one.
    cdef cnp.npy_intp n_bytes = block.size * block.width + 2 * LINE
    cdef char *start
    if n_bytes < HUGE and zeroed:
        block.memory = start = <char *> PyMem_Calloc(n_bytes, 1)
        if start == NULL:
            raise MemoryError
    else:
        block.owner = (
            cnp.PyArray_ZEROS(1, &n_bytes, cnp.NPY_UINT8, False) if zeroed
            else cnp.PyArray_EMPTY(1, &n_bytes, cnp.NPY_UINT8, False)
        )
        start = address(block.owner)
    block.entries = start + LINE - <size_t> start % LINE
    return block


cdef char *address(array) except? NULL:
    if type(array) is Block:
        return (<Block> array).entries
    if cnp.PyArray_CheckExact(array) and cnp.PyArray_IS_C_CONTIGUOUS(array):
        return <char *> cnp.PyArray_DATA(array)
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef char *start = <char *> view.buf
    PyBuffer_Release(&view)
    return start
