"""Sparse weights in bounded memory."""

import numpy as np

from fastbandit_core.base.arrays cimport address, aligned
from fastbandit_core.base.saved_data cimport SavedData

cdef Py_ssize_t MIN_SLOTS = 256
cdef Py_ssize_t SLOTS_PER_WEIGHT = 4  # At this load, a window is hardly ever full.


cdef Py_ssize_t slot_for(WeightTable table, uint64_t name) noexcept:
    """Return the name's own slot, or an empty one, or else the least updated of its window."""
    cdef Py_ssize_t slot, first = name >> table.shift, least = first
    for slot in range(first, first + WINDOW):
        if table.names[slot] == name or table.names[slot] == 0:
            return slot
        if table.updates[slot] < table.updates[least]:
            least = slot
    return least


cdef inline void take_slot(WeightTable table, Py_ssize_t slot, uint64_t name) noexcept:
    if table.names[slot] == 0:
        table.places[slot] = table.n_used
        table.n_used += 1
    table.names[slot] = name


cdef refill(WeightTable table, Py_ssize_t n_slots, tuple arrays):
    """Weights that come in the order of their slots, at the same size, get the same slots."""
    cdef const uint64_t[::1] names = arrays[0]
    cdef const uint32_t[::1] updates = arrays[1], places = arrays[2]
    cdef const double[:, :, ::1] weights = arrays[3]
    cdef Py_ssize_t i, slot
    table.allocate(n_slots)
    for i in range(names.shape[0]):
        if names[i] != 0:
            slot = slot_for(table, names[i])
            take_slot(table, slot, names[i])
            table.updates[slot] = updates[i]
            table.at(slot)[0] = (<Weight *> &weights[places[i], 0, 0])[0]


cdef class WeightTable(Stateful):
    def __cinit__(self, Py_ssize_t max_slots):
        self.max_slots = max_slots
        self.allocate(MIN_SLOTS)

    cdef allocate(self, Py_ssize_t n_slots):
        n = n_slots + WINDOW
        arrays = (
            aligned(n, np.uint64), aligned(n, np.uint32), aligned(n, np.uint32),
            aligned((n, 2, <int> N_PRIORS)),
        )
        self.shift = 65 - int(n_slots).bit_length()
        self.arrays, self.n_slots, self.n_used = arrays, n_slots, 0
        self.names, self.updates = <uint64_t *> address(arrays[0]), <uint32_t *> address(arrays[1])
        self.places, self.weights = <uint32_t *> address(arrays[2]), <Weight *> address(arrays[3])

    cdef int reserve(self, Py_ssize_t n) except -1:
        cdef Py_ssize_t n_slots = self.n_slots
        while n_slots < SLOTS_PER_WEIGHT * (self.n_used + n) and 2 * n_slots <= self.max_slots:
            n_slots *= 2
        if n_slots > self.n_slots:
            refill(self, n_slots, self.arrays)
        return 0

    cdef Weight *claim(self, uint64_t name, const double *variances) noexcept:
        name |= 1
        cdef Py_ssize_t prior, slot = self.find(name)
        cdef Weight *weight
        if slot < 0:
            slot = slot_for(self, name)
            take_slot(self, slot, name)
            weight, self.updates[slot] = self.at(slot), 0
            for prior in range(N_PRIORS):
                weight.mean[prior], weight.variance[prior] = 0, variances[prior]
        self.updates[slot] += self.updates[slot] < 0xFFFFFFFFU
        return self.at(slot)

    cdef export_data(self, SavedData saved):
        names, updates, places, weights = self.arrays
        used = np.flatnonzero(names)
        saved.put("slots", np.int64(self.n_slots))
        saved.put("names", names[used])
        saved.put("updates", updates[used])
        saved.put("means", weights[places[used], 0])
        saved.put("variances", weights[places[used], 1])

    cdef import_data(self, SavedData saved):
        n_slots = int(saved.get("slots", (), np.int64))
        self.require("slots", MIN_SLOTS <= n_slots <= self.max_slots and n_slots.bit_count() == 1)
        names = saved.get("names", (-1,), np.uint64)
        shape = len(names), <int> N_PRIORS
        weights = np.stack([saved.get("means", shape), saved.get("variances", shape)], axis=1)
        self.require("means", np.isfinite(weights).all())
        self.require("variances", (weights[:, 1] >= 0).all())
        updates = saved.get("updates", (len(names),), np.uint32)
        arrays = names, updates, np.arange(len(names), dtype=np.uint32), weights
        refill(self, n_slots, tuple([np.array(array, order="C") for array in arrays]))
