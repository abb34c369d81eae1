"""Many like objects in one set of arrays."""

import numpy as np

from libc.string cimport memcpy

from fastbandit_core.base.arrays cimport address


cdef class Stack(Stateful):
    cdef set_stack(self, tuple stack_shape):
        self.stack_shape, self.member_names = stack_shape, []
        self.n_members = stack_shape[0] if stack_shape else 1

    cdef keep_each(self, str name, shape, tuple padded_shape):
        array = self.keep_derived(name, self.stack_shape + padded_shape)
        self.member_names.append(name)
        if shape is not None:
            self.data_arrays[name] = array[(..., *[slice(length) for length in shape])]
        return array[0] if self.stack_shape else array

    cdef void *keep_structs(self, str name, tuple fields, size_t size, bint shared=0) except NULL:
        reals = self.keep_derived(name, (() if shared else self.stack_shape) + (size // 8,))
        if not shared:
            self.member_names.append(name)
        integers = reals.view(np.int64)
        cdef str field
        for i, field in enumerate(fields):
            self.data_arrays[field.rstrip("#")] = (integers if "#" in field else reals)[..., i]
        return address(reals)

    cdef int require_each(self, str name, double low, double high) except -1:
        values = self.data_arrays[name]
        return self.require(name, low <= values.min() and values.max() <= high)


cdef class Pair:
    cdef object owners
    cdef char *target
    cdef const char *source
    cdef Py_ssize_t size  # This is in bytes, and is one member's unless the array is shared.
    cdef bint shared


cdef list pair_arrays(Stack target, Stack source):
    cdef list pairs = []
    cdef Pair pair
    for name, array in target.state_arrays.items():
        if name in source.state_arrays:
            pair = Pair()
            pair.owners = array, source.state_arrays[name]
            pair.target, pair.source = address(array), address(source.state_arrays[name])
            pair.shared = name not in target.member_names
            pair.size = array.nbytes // (1 if pair.shared else target.n_members)
            pairs.append(pair)
    for name, part in target.parts.items():
        pairs += pair_arrays(part, source.parts[name])
    return pairs


cdef void copy_members(list pairs, const Py_ssize_t[::1] positions) noexcept:
    cdef Py_ssize_t i
    cdef Pair pair
    for pair in pairs:
        if pair.shared:
            memcpy(pair.target, pair.source, pair.size)
            continue
        for i in range(positions.shape[0]):
            if positions[i] >= 0:
                memcpy(
                    pair.target + i * pair.size, pair.source + positions[i] * pair.size, pair.size
                )
