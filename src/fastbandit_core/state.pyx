"""Registered state, and snapshots of it."""

import math

import numpy as np

from cpython.buffer cimport PyBUF_SIMPLE, PyBUF_WRITE, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.string cimport memcpy

from fastbandit_core import checks

cdef Py_ssize_t LINE = 64
cdef object MAX_CELLS = checks.MAX_CELLS, BYTE = np.dtype(np.uint8)
# Looked up once: an object makes some dozens of arrays.
cdef object as_dtype = np.dtype, asarray = np.asarray, ndarray = np.ndarray, zeros = np.zeros


cdef char *address(array) except? NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef char *start = <char *> view.buf
    PyBuffer_Release(&view)
    return start


cdef aligned(shape, dtype=float):
    # Whole cache lines: vector loads stay inside one, and two threads' agents never share one.
    size = math.prod(shape) if isinstance(shape, tuple) else shape
    if size > MAX_CELLS:
        checks.cells("an array of this object", size)
    dtype = as_dtype(dtype)
    block = zeros(size * dtype.itemsize + 2 * LINE, BYTE)
    return ndarray(shape, dtype, block, LINE - <size_t> address(block) % LINE)


cdef class Part:
    def __cinit__(self):
        self.state, self.parts = {}, []

    cdef keep(self, str name, shape, dtype=float, fill=None):
        array = self.state[name] = aligned(shape, dtype)
        if fill is not None:
            array[...] = fill
        return array

    cdef keep_real(self, str name, double *field):
        self.keep_fields(name, field, 1, float)

    cdef keep_count(self, str name, int64_t *field):
        self.keep_fields(name, field, 1, np.int64)

    cdef keep_rng(self, str name, Rng *field):
        self.keep_fields(name, field, sizeof(Rng) // 8, np.uint64)

    cdef keep_fields(self, str name, void *first, Py_ssize_t n, dtype):
        dtype = as_dtype(dtype)
        memory = PyMemoryView_FromMemory(<char *> first, n * dtype.itemsize, PyBUF_WRITE)
        self.state[name] = ndarray(n, dtype, memory)

    cdef Part adopt(self, str name, Part part):
        cdef str prefix = name + ".", key
        for key, array in part.state.items():
            self.state[prefix + key] = array
        self.parts.append(part)
        return part

    cdef int vet(self) except -1:
        return 0

    cdef int within(self, str name, double low, double high) except -1:
        array = self.state[name]
        cdef const double *reals = <double *> address(array)
        cdef const int64_t *counts = <int64_t *> reals
        cdef Py_ssize_t i, n = array.size
        cdef bint whole = array.dtype.kind == "i", sound = True
        if array.itemsize != 8:
            return self.require(name, n == 0 or low <= array.min() and array.max() <= high)
        for i in range(n):
            sound &= low <= (counts[i] if whole else reals[i]) <= high
        return self.require(name, sound)

    cdef int require(self, str name, bint sound) except -1:
        if not sound:
            raise ValueError(f"the saved state is damaged: {name} holds an impossible value")
        return 0


cdef int vet_all(Part part) except -1:
    for inner in part.parts:
        vet_all(inner)
    return part.vet()


cdef class Snapshot:
    def __cinit__(self, Part part not None, tuple leave_out=(), dict given=None):
        cdef Py_ssize_t i
        self.part = part
        self.arrays = fitted(given, part.state) if given is not None else {
            name: ndarray(live.shape, live.dtype)
            for name, live in part.state.items() if name not in leave_out
        }
        self.spans = <Span *> PyMem_Malloc((len(self.arrays) + 1) * sizeof(Span))
        if self.spans == NULL:
            raise MemoryError
        for name, saved in self.arrays.items():
            self.spans[self.n_spans] = Span(address(part.state[name]), address(saved), saved.nbytes)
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


cdef dict fitted(dict arrays, dict state):
    """The arrays, laid out as the live ones are."""
    if arrays.keys() != state.keys():
        odd = sorted(arrays.keys() ^ state.keys())
        raise ValueError(f"the saved state does not fit: {odd} missing or unknown")
    out = {}
    for name, live in state.items():
        array = asarray(arrays[name])
        if array.shape != live.shape:
            raise ValueError(f"the saved state does not fit: {name} has the wrong shape")
        out[name] = array.astype(live.dtype, "C", "equiv", False, False)
    return out
