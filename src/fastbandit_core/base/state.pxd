from libc.stdint cimport int64_t

from fastbandit_core.base.saved_data cimport SavedData
from fastbandit_core.rng cimport Rng


# An array's role says how it is saved. Arrays of every role are copied, reset and restarted.
cdef enum Role:
    # What was learned. Its name, shape and meaning are part of the file format.
    DATA
    # What only makes choices quick or repeatable, and may change freely. It is saved, but is used
    # only by the release and instruction set that wrote it. Others rebuild it from the data.
    CACHE
    # What is worked out exactly on every load, by `import_data` or `rebuild_caches`.
    DERIVED


# An object whose state changes. It registers all of that state when it is built and never
# reallocates it, so that copying, saving, resetting and restarting need no code of its own.
cdef class Stateful:
    cdef dict state_arrays  # These are its own arrays by name, whatever their role.
    cdef dict data_arrays   # These are the data among them, with any padding cut off.
    cdef list cache_names, stream_names
    cdef dict parts         # These are the Stateful objects that it holds, by name.

    # Each of these returns a new array.
    cdef keep(self, str name, shape, dtype=*, double fill=*)
    cdef keep_padded(self, str name, shape, padded_shape, double fill=*)  # Only `shape` is saved.
    cdef keep_cache(self, str name, shape, dtype=*, double fill=*)
    cdef keep_derived(self, str name, shape, dtype=*)
    # Each of these registers fields of the object itself.
    cdef keep_real(self, str name, double *field, Role role=*)
    cdef keep_count(self, str name, int64_t *field, Role role=*)
    cdef keep_fields(self, str name, void *first, shape, dtype, Role role=*)
    cdef keep_rng(self, str name, Rng *field)
    # The part's data are saved as "name.array", or under their own names if `name` is empty.
    cdef Stateful keep_part(self, str name, Stateful part)
    cdef array(self, str name)  # This returns one of its own arrays, not a copy.

    # These two handle the DATA arrays and the parts. Override both, calling the base first, for
    # data whose layout in memory is chosen for speed.
    cdef export_data(self, SavedData saved)
    cdef import_data(self, SavedData saved)

    # Loading then calls the next three in turn, each on the parts before their owner.
    # This raises unless the data are safe to run on, with no index out of range and nothing that
    # would keep a loop from ending. Every state that use can reach must pass.
    cdef int validate_state(self) except -1
    # This works out the CACHE and DERIVED arrays of a new object from its data.
    cdef int rebuild_caches(self) except -1
    # If saved caches have then replaced the rebuilt ones, this raises unless they are safe too.
    cdef int validate_caches(self) except -1

    cdef int require(self, str name, bint holds) except -1
    cdef int require_range(self, str name, double low, double high) except -1  # NaN fails.


cdef struct Span:
    char *live
    Py_ssize_t size


# A copy of an object's state, to put back later. Other Python threads see it taken in one step.
cdef class Snapshot:
    cdef Stateful source
    cdef list arrays
    cdef object memory  # This holds the spans, and then their contents.
    cdef Span *spans
    cdef Py_ssize_t n_spans

    cdef void restore(self) noexcept nogil


cdef list all_arrays(Stateful root)  # The arrays of its parts are included.
cdef dict named_arrays(Stateful root, bint caches_only)
# This makes a new object usable after `import_data`. `caches` is None, or what was saved of them.
cdef int finish_loading(Stateful root, caches) except -1
# These copy in one step too. No target may be smaller than its source.
cdef int copy_state(Stateful target, Stateful source) except -1
cdef int copy_arrays(list targets, list sources) except -1
