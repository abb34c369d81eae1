"""Registered state, and snapshots of it."""

import math

import numpy as np

cimport numpy as cnp
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.ref cimport Py_INCREF
from libc.string cimport memcpy

from fastbandit_core import checks

cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        type kind, cnp.dtype dtype, int ndim, cnp.npy_intp *shape, void *strides, void *entries,
        int flags, void *prototype
    )
    object PyArray_NewLikeArray(cnp.ndarray like, cnp.NPY_ORDER order, void *dtype, bint subclass)

# An object makes some dozens of arrays, so they come from NumPy's C interface.
cnp.import_array()

cdef Py_ssize_t LINE = 64
cdef Py_ssize_t MANY = 8192  # entries, from which a call to NumPy beats a plain loop
cdef object MAX_CELLS = checks.MAX_CELLS
cdef cnp.dtype REAL = np.dtype(float), COUNT = np.dtype(np.int64), WORD = np.dtype(np.uint64)
cdef str CACHE = "*"  # ends a cache's name


cdef char *address(array) except? NULL:
    if cnp.PyArray_CheckExact(array) and cnp.PyArray_IS_C_CONTIGUOUS(array):
        return <char *> cnp.PyArray_DATA(array)
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef char *start = <char *> view.buf
    PyBuffer_Release(&view)
    return start


cdef inline cnp.dtype as_dtype(dtype):
    return REAL if dtype is float else cnp.dtype(dtype)


cdef cnp.ndarray view_of(void *entries, cnp.npy_intp n, cnp.dtype dtype):
    Py_INCREF(dtype)  # the array takes this reference
    return PyArray_NewFromDescr(
        <type> cnp.ndarray, dtype, 1, &n, NULL, entries, cnp.NPY_ARRAY_CARRAY, NULL
    )


cdef aligned(shape, dtype=float):
    # Whole cache lines: vector loads stay inside one, and two threads' agents never share one.
    size = math.prod(shape) if isinstance(shape, tuple) else shape
    if size > MAX_CELLS:
        checks.cells("an array of this object", size)
    cdef cnp.dtype kind = as_dtype(dtype)
    cdef cnp.npy_intp n_bytes = size * kind.itemsize + 2 * LINE
    cdef cnp.ndarray block = cnp.PyArray_ZEROS(1, &n_bytes, cnp.NPY_UINT8, False)
    cdef char *start = <char *> cnp.PyArray_DATA(block)
    cdef cnp.ndarray array = view_of(start + LINE - <size_t> start % LINE, size, kind)
    cnp.set_array_base(array, block)
    return cnp.PyArray_Reshape(array, shape) if isinstance(shape, tuple) else array


cdef class Part:
    def __cinit__(self):
        self.state, self.parts = {}, []

    cdef keep(self, str name, shape, dtype=float, fill=None):
        array = self.state[name] = aligned(shape, dtype)
        if fill is not None:
            array[...] = fill
        return array

    cdef keep_cache(self, str name, shape, dtype=float):
        return self.keep(name + CACHE, shape, dtype)

    cdef keep_real(self, str name, double *field):
        self.keep_fields(name, field, 1, float)

    cdef keep_count(self, str name, int64_t *field):
        self.keep_fields(name, field, 1, COUNT)

    cdef keep_rng(self, str name, Rng *field):
        self.keep_fields(name, field, sizeof(Rng) // 8, WORD)

    cdef keep_fields(self, str name, void *first, Py_ssize_t n, dtype):
        self.state[name] = view_of(first, n, as_dtype(dtype))

    cdef Part adopt(self, str name, Part part):
        cdef str prefix = name + ".", key
        for key, array in part.state.items():
            self.state[prefix + key] = array
        self.parts.append(part)
        return part

    cdef int vet(self) except -1:
        return 0

    cdef int within(self, str name, double low, double high) except -1:
        cdef cnp.ndarray array = self.state[name]
        cdef const double *reals = <double *> cnp.PyArray_DATA(array)
        cdef const int64_t *counts = <int64_t *> reals
        cdef Py_ssize_t i, n = cnp.PyArray_SIZE(array)
        cdef bint whole = array.descr.kind == b"i", sound = True
        if n > MANY or cnp.PyArray_ITEMSIZE(array) != 8:
            return self.require(name, n == 0 or low <= array.min() and array.max() <= high)
        for i in range(n):
            sound &= low <= (counts[i] if whole else reals[i]) <= high
        return self.require(name, sound)

    cdef int require(self, str name, bint sound) except -1:
        if not sound:
            raise ValueError(f"the saved state is damaged: {name} holds an impossible value")
        return 0


cdef dict lasting(Part part):
    cdef str name
    return {name: array for name, array in part.state.items() if not name.endswith(CACHE)}


cdef int refill(Part part, dict saved) except -1:
    cdef cnp.ndarray live, array
    cdef Py_ssize_t count, n
    for name, live in lasting(part).items():
        if name not in saved:
            raise ValueError(f"the saved state does not fit: {name} is missing")
        size, entries = saved[name]
        array = cnp.PyArray_Ravel(entries, cnp.NPY_CORDER)
        live = cnp.PyArray_Ravel(live, cnp.NPY_CORDER)
        count, n = cnp.PyArray_SIZE(array), cnp.PyArray_SIZE(live)
        if size != n or not min(n, 1) <= count <= n:
            raise ValueError(f"the saved state does not fit: {name} has the wrong size")
        if not cnp.PyArray_CanCastTo(array.descr, live.descr):
            raise ValueError(f"the saved state does not fit: {name} has the wrong type")
        if 1 < count < n:
            cnp.PyArray_CopyInto(live[:count], array)
            live, array = live[count:], array[count - 1:]
        cnp.PyArray_CopyInto(live, array)
    return vet_all(part)


cdef int vet_all(Part part) except -1:
    for inner in part.parts:
        vet_all(inner)
    return part.vet()


cdef class Snapshot:
    def __cinit__(self, Part part not None, tuple leave_out=(), dict given=None):
        cdef Py_ssize_t i, size
        self.part = part
        self.arrays = given if given is not None else {
            name: PyArray_NewLikeArray(live, cnp.NPY_CORDER, NULL, False)
            for name, live in part.state.items() if name not in leave_out
        }
        self.spans = <Span *> PyMem_Malloc((len(self.arrays) + 1) * sizeof(Span))
        if self.spans == NULL:
            raise MemoryError
        for name, saved in self.arrays.items():
            size = cnp.PyArray_NBYTES(saved)
            if size != cnp.PyArray_NBYTES(part.state[name]):
                raise ValueError(f"the other's {name} has another size")
            self.spans[self.n_spans] = Span(address(part.state[name]), address(saved), size)
            self.n_spans += 1
        # NumPy may let other threads run while it allocates, so the copying comes last.
        for i in range(self.n_spans if given is None else 0):
            memcpy(self.spans[i].saved, self.spans[i].live, self.spans[i].size)

    def __dealloc__(self):
        PyMem_Free(self.spans)

    cdef void restore(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n_spans):
            memcpy(self.spans[i].live, self.spans[i].saved, self.spans[i].size)
