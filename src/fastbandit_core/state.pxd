from libc.stdint cimport int64_t

from fastbandit_core.rng cimport Rng


# Anything with state that changes. A part registers all of that state when it is built and never
# reallocates it; copying, pickling, resetting and restarting a run then need no code of its own.
cdef class Part:
    cdef dict state  # name -> the live array. The names are part of the pickle format.
    cdef list parts  # those that it has adopted

    cdef keep(self, str name, shape, dtype=*, fill=*)       # a new registered array
    # The same, but never saved: `vet` must work it out again.
    cdef keep_cache(self, str name, shape, dtype=*)
    cdef keep_real(self, str name, double *field)           # a field of this object
    cdef keep_count(self, str name, int64_t *field)
    cdef keep_rng(self, str name, Rng *field)
    cdef keep_fields(self, str name, void *first, Py_ssize_t n, dtype)
    cdef Part adopt(self, str name, Part part)

    # Raise unless numbers that came from a file are safe to run on: no index out of range, and
    # nothing that would keep a loop from ending. Every state that use can reach must pass.
    # Adopted parts have been vetted already. An override calls its base's first.
    cdef int vet(self) except -1
    cdef int within(self, str name, double low, double high) except -1  # each entry; NaN fails
    cdef int require(self, str name, bint sound) except -1


cdef struct Span:
    char *live
    char *saved
    Py_ssize_t size


# A copy of a part's state, taken in one step as other Python threads see it; or, to be
# restored in one step, the arrays `given`, which are those of a part built alike.
cdef class Snapshot:
    cdef Part part
    cdef dict arrays
    cdef Span *spans
    cdef Py_ssize_t n_spans

    cdef void restore(self) noexcept nogil


cdef dict lasting(Part part)  # its live arrays by name, but for the caches
cdef int refill(Part part, dict saved) except -1  # from such arrays, in any shape; and vet it
cdef char *address(array) except? NULL
cdef aligned(shape, dtype=*)  # a zeroed array for scratch space, which is not state
