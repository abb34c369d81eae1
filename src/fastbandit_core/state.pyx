"""Registered state, and snapshots of it."""

import numpy as np

from libc.string cimport memcpy

from fastbandit_core.block cimport aligned, allocated, view_of

cdef Py_ssize_t MANY = 2048  # entries, from which a call to NumPy beats a plain loop
cdef object COUNT = np.dtype(np.int64), WORD = np.dtype(np.uint64), BYTE = np.dtype(np.uint8)


cdef class Part:
    def __cinit__(self):
        self.blocks, self.parts = {}, {}

    cdef Block keep(self, str name, shape, dtype=float, double fill=0):
        cdef Block block = aligned(shape, dtype)
        cdef Py_ssize_t i, n = block.size if fill != 0 else 0
        cdef double *reals = <double *> block.entries
        if block.kind == b"f":
            for i in range(n):
                reals[i] = fill
        else:
            for i in range(n):
                (<int64_t *> reals)[i] = <int64_t> fill
        self.blocks[name] = block
        return block

    cdef Block keep_cache(self, str name, shape, dtype=float):
        cdef Block block = self.keep(name, shape, dtype)
        block.is_cache = True
        return block

    cdef keep_real(self, str name, double *field):
        self.keep_fields(name, field, 1, float)

    cdef keep_count(self, str name, int64_t *field):
        self.keep_fields(name, field, 1, COUNT)

    cdef keep_rng(self, str name, Rng *field):
        self.keep_fields(name, field, sizeof(Rng) // 8, WORD)

    cdef keep_fields(self, str name, void *first, Py_ssize_t n, dtype):
        self.blocks[name] = view_of(first, 1, &n, dtype)

    cdef Part adopt(self, str name, Part part):
        self.parts[name] = part
        return part

    cdef array(self, str name):
        return np.asarray(self.blocks[name])

    cdef int vet(self) except -1:
        return 0

    cdef int within(self, str name, double low, double high) except -1:
        cdef Block block = self.blocks[name]
        cdef const double *reals = <double *> block.entries
        cdef const int64_t *counts = <int64_t *> reals
        cdef Py_ssize_t i
        cdef bint whole = block.kind == b"i", sound = True
        if block.size > MANY or block.width != 8:
            array = self.array(name)
            return self.require(name, block.size == 0 or low <= array.min() and array.max() <= high)
        for i in range(block.size):
            sound &= low <= (counts[i] if whole else reals[i]) <= high
        return self.require(name, sound)

    cdef int require(self, str name, bint sound) except -1:
        if not sound:
            raise ValueError(f"the saved state is damaged: {name} holds an impossible value")
        return 0


cdef list gather(Part part, list blocks):
    for block in part.blocks.values():
        blocks.append(block)
    for inner in part.parts.values():
        gather(<Part> inner, blocks)
    return blocks


cdef dict name_lasting(Part part, str prefix, dict found):
    cdef str name
    for name, block in part.blocks.items():
        if not (<Block> block).is_cache:
            found[prefix + name] = block
    for name, inner in part.parts.items():
        name_lasting(<Part> inner, f"{prefix}{name}.", found)
    return found


cdef dict lasting(Part part):
    return name_lasting(part, "", {})


cdef int vet_all(Part part) except -1:
    for inner in part.parts.values():
        vet_all(<Part> inner)
    return part.vet()


cdef int copy_blocks(list targets, list sources) except -1:
    cdef Py_ssize_t i, n = len(sources)
    cdef Block target, source
    cdef bint fits = len(targets) == n
    for i in range(n if fits else 0):
        target, source = targets[i], sources[i]
        fits &= target.width == source.width and target.size >= source.size
    if not fits:
        raise ValueError("the other was not built alike")
    for i in range(n):
        target, source = targets[i], sources[i]
        memcpy(target.entries, source.entries, source.size * source.width)
    return 0


cdef int copy_state(Part target, Part source) except -1:
    cdef list targets = [], sources = []
    return copy_blocks(gather(target, targets), gather(source, sources))


cdef class Snapshot:
    def __cinit__(self, Part part not None, tuple leave_out=()):
        cdef Py_ssize_t i, size = 0
        cdef Block block
        self.part, self.blocks = part, gather(part, [])
        for name in leave_out:
            if name in part.blocks:
                self.blocks.remove(part.blocks[name])
        for block in self.blocks:
            size += sizeof(Span) + block.size * block.width
        # NumPy may let other threads run while it allocates, so the copying comes last.
        self.memory = allocated(view_of(NULL, 1, &size, BYTE), False)
        self.spans, self.n_spans = <Span *> self.memory.entries, len(self.blocks)
        cdef char *saved = <char *> (self.spans + self.n_spans)
        for i in range(self.n_spans):
            block = self.blocks[i]
            self.spans[i] = Span(block.entries, block.size * block.width)
            memcpy(saved, block.entries, self.spans[i].size)
            saved += self.spans[i].size

    cdef void restore(self) noexcept nogil:
        cdef Py_ssize_t i
        cdef const char *saved = <char *> (self.spans + self.n_spans)
        for i in range(self.n_spans):
            memcpy(self.spans[i].live, saved, self.spans[i].size)
            saved += self.spans[i].size
