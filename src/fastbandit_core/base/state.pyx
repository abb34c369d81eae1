"""Registered state: how it is kept, copied and checked."""

import numpy as np

cimport numpy as cnp
from libc.string cimport memcpy

from fastbandit_core.base.arrays cimport address, aligned, array_over
from fastbandit_core.numerics.kernels.table cimport STREAMS
from fastbandit_core.rng cimport is_sound

cnp.import_array()


cdef register(Stateful owner, str name, array, Role role):
    owner.state_arrays[name] = array
    if role == DATA:
        owner.data_arrays[name] = array
    elif role == CACHE:
        owner.cache_names.append(name)
    return array


cdef filled(shape, dtype, double fill):
    array = aligned(shape, dtype)
    if fill != 0:
        array.fill(fill)
    return array


cdef class Stateful:
    def __cinit__(self):
        self.state_arrays, self.data_arrays, self.parts = {}, {}, {}
        self.cache_names, self.stream_names = [], []

    cdef keep(self, str name, shape, dtype=float, double fill=0):
        return register(self, name, filled(shape, dtype, fill), DATA)

    cdef keep_padded(self, str name, shape, padded_shape, double fill=0):
        array = self.keep(name, padded_shape, float, fill)
        axes = shape if isinstance(shape, tuple) else (shape,)
        self.data_arrays[name] = array[tuple([slice(length) for length in axes])]
        return array

    cdef keep_cache(self, str name, shape, dtype=float, double fill=0):
        return register(self, name, filled(shape, dtype, fill), CACHE)

    cdef keep_derived(self, str name, shape, dtype=float):
        return register(self, name, aligned(shape, dtype), DERIVED)

    cdef keep_real(self, str name, double *field, Role role=DATA):
        self.keep_fields(name, field, (), float, role)

    cdef keep_count(self, str name, int64_t *field, Role role=DATA):
        self.keep_fields(name, field, (), np.int64, role)

    cdef keep_fields(self, str name, void *first, shape, dtype, Role role=DATA):
        register(self, name, array_over(first, shape, dtype), role)

    cdef keep_rng(self, str name, Rng *field):
        # The variates in stock are a cache: without them, the generators just make new ones.
        cdef Py_ssize_t n_words = (sizeof(Rng) - sizeof(field.generators)) // 8
        self.keep_fields(name, field, (4, <int> STREAMS), np.uint64)
        self.keep_fields(f"{name}_stock", field.left, n_words, np.uint64, CACHE)
        self.stream_names.append(name)

    cdef Stateful keep_part(self, str name, Stateful part):
        self.parts[name] = part
        return part

    cdef array(self, str name):
        return self.state_arrays[name]

    cdef export_data(self, SavedData saved):
        for name, array in self.data_arrays.items():
            saved.put(name, array)
        for name, part in self.parts.items():
            (<Stateful> part).export_data(saved.under(name))

    cdef import_data(self, SavedData saved):
        for name, array in self.data_arrays.items():
            array[...] = saved.get(name, array.shape, array.dtype)
        for name, part in self.parts.items():
            (<Stateful> part).import_data(saved.under(name))

    cdef int validate_state(self) except -1:
        return 0

    cdef int rebuild_caches(self) except -1:
        return 0

    cdef int validate_caches(self) except -1:
        return 0

    cdef int require(self, str name, bint holds) except -1:
        if not holds:
            raise ValueError(f"the saved state is damaged: {name} holds an impossible value")
        return 0

    cdef int require_range(self, str name, double low, double high) except -1:
        cdef const double[::1] values = self.array(name).astype(float, copy=False).ravel()
        cdef Py_ssize_t i
        cdef bint inside = True
        for i in range(values.shape[0]):
            inside &= low <= values[i] <= high
        return self.require(name, inside)


cdef list parts_first(Stateful owner, list found):
    for part in owner.parts.values():
        parts_first(<Stateful> part, found)
    found.append(owner)
    return found


cdef list all_arrays(Stateful root):
    cdef list arrays = []
    for part in parts_first(root, []):
        for array in (<Stateful> part).state_arrays.values():
            arrays.append(array)
    return arrays


cdef dict named_arrays(Stateful root, bint caches_only):
    names = root.cache_names if caches_only else root.state_arrays
    cdef dict found = {name: root.state_arrays[name] for name in names}
    for prefix, part in root.parts.items():
        for name, array in named_arrays(part, caches_only).items():
            found[f"{prefix}.{name}" if prefix else name] = array
    return found


cdef int validate_streams(Stateful part) except -1:
    for name in part.stream_names:
        part.require(name, is_sound(<Rng *> address(part.state_arrays[name])))
    return 0


cdef int finish_loading(Stateful root, caches) except -1:
    cdef list parts = parts_first(root, []), own
    cdef Stateful part
    for part in parts:
        validate_streams(part)
        part.validate_state()
    for part in parts:
        part.rebuild_caches()
    if caches is None:
        return 0
    own = list(named_arrays(root, True).values())
    if not np.array_equal(caches["sizes"], [array.nbytes for array in own]):
        return 0  # This build lays its caches out differently, so the rebuilt ones stand.
    cdef const unsigned char[::1] content = caches["bytes"]
    cdef Py_ssize_t start = 0
    root.require("resume", content.shape[0] == np.sum(caches["sizes"]))
    for array in own:
        memcpy(address(array), &content[0] + start, cnp.PyArray_NBYTES(array))
        start += cnp.PyArray_NBYTES(array)
    for part in parts:
        validate_streams(part)
        part.validate_caches()
    return 0


cdef int copy_arrays(list targets, list sources) except -1:
    cdef Py_ssize_t i, n = len(sources)
    cdef bint fits = len(targets) == n
    for i in range(n if fits else 0):
        fits &= cnp.PyArray_NBYTES(targets[i]) >= cnp.PyArray_NBYTES(sources[i])
    if not fits:
        raise ValueError("the other was not built alike")
    for i in range(n):
        memcpy(address(targets[i]), address(sources[i]), cnp.PyArray_NBYTES(sources[i]))
    return 0


cdef int copy_state(Stateful target, Stateful source) except -1:
    return copy_arrays(all_arrays(target), all_arrays(source))


cdef class Snapshot:
    def __cinit__(self, Stateful source not None, tuple leave_out=()):
        cdef Py_ssize_t i, size = 0
        skipped = {id(source.state_arrays.get(name)) for name in leave_out}
        self.source = source
        self.arrays = [array for array in all_arrays(source) if id(array) not in skipped]
        for array in self.arrays:
            size += sizeof(Span) + cnp.PyArray_NBYTES(array)
        # NumPy may let other threads run while it allocates, so the copying comes last.
        self.memory = np.empty(size, np.uint8)
        self.spans, self.n_spans = <Span *> address(self.memory), len(self.arrays)
        cdef char *saved = <char *> (self.spans + self.n_spans)
        for i in range(self.n_spans):
            self.spans[i] = Span(address(self.arrays[i]), cnp.PyArray_NBYTES(self.arrays[i]))
            memcpy(saved, self.spans[i].live, self.spans[i].size)
            saved += self.spans[i].size

    cdef void restore(self) noexcept nogil:
        cdef Py_ssize_t i
        cdef const char *saved = <char *> (self.spans + self.n_spans)
        for i in range(self.n_spans):
            memcpy(self.spans[i].live, saved, self.spans[i].size)
            saved += self.spans[i].size
