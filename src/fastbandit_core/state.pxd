from libc.stdint cimport int64_t

from fastbandit_core.rng cimport Rng


# Anything with state that changes. A part registers all of that state when it is built and never
# reallocates it; copying, pickling, resetting and restarting a run then need no code of its own.
cdef class Part:
    cdef dict state  # name -> the live array. The names are part of the pickle format.

    cdef keep(self, str name, shape, dtype=*, fill=*)       # a new registered array
    cdef keep_real(self, str name, double *field)           # a field of this object
    cdef keep_count(self, str name, int64_t *field)
    cdef keep_rng(self, str name, Rng *field)
    cdef keep_fields(self, str name, void *first, Py_ssize_t n, dtype)
    cdef Part adopt(self, str name, Part part)              # the caller holds on to the part


cdef struct Span:
    char *live
    char *saved
    Py_ssize_t size


# A copy of a part's state, taken in one step as other Python threads see it.
cdef class Snapshot:
    cdef Part part
    cdef dict arrays
    cdef Span *spans
    cdef Py_ssize_t n_spans

    cdef fill(self, dict arrays)
    cdef void restore(self) noexcept nogil


cdef char *address(array) except? NULL
cdef aligned(shape, dtype=*)  # a zeroed array for scratch space, which is not state
