from libc.stdint cimport int64_t

from fastbandit_core.block cimport Block
from fastbandit_core.rng cimport Rng


# Anything with state that changes. A part registers all of that state when it is built and never
# reallocates it; copying, pickling, resetting and restarting a run then need no code of its own.
cdef class Part:
    # Its own arrays, and the parts that it has adopted. Their names are part of the pickle format.
    cdef dict blocks, parts

    # A new registered array. Only entries of 8 bytes can be given a fill.
    cdef Block keep(self, str name, shape, dtype=*, double fill=*)
    # The same, but never saved: `vet` must work it out again.
    cdef Block keep_cache(self, str name, shape, dtype=*)
    cdef keep_real(self, str name, double *field)  # a field of this object
    cdef keep_count(self, str name, int64_t *field)
    cdef keep_rng(self, str name, Rng *field)
    cdef keep_fields(self, str name, void *first, Py_ssize_t n, dtype)
    cdef Part adopt(self, str name, Part part)
    cdef array(self, str name)  # one of its own, live, for NumPy

    # Raise unless numbers that came from a file are safe to run on: no index out of range, and
    # nothing that would keep a loop from ending. Every state that use can reach must pass.
    # Adopted parts have been vetted already. An override calls its base's first.
    cdef int vet(self) except -1
    cdef int within(self, str name, double low, double high) except -1  # each entry; NaN fails
    cdef int require(self, str name, bint sound) except -1


cdef struct Span:
    char *live
    Py_ssize_t size


# A copy of a part's state, taken in one step as other Python threads see it.
cdef class Snapshot:
    cdef Part part
    cdef list blocks
    cdef Block memory  # the spans, and then what they held
    cdef Span *spans
    cdef Py_ssize_t n_spans

    cdef void restore(self) noexcept nogil


cdef list gather(Part part, list blocks)  # append all of its blocks, its parts' too
cdef dict lasting(Part part)              # those but the caches, by dotted name
cdef int vet_all(Part part) except -1
# These take one step too. The parts were built alike; no block is smaller than its source.
cdef int copy_state(Part target, Part source) except -1
cdef int copy_blocks(list targets, list sources) except -1
