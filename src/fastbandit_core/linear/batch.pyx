"""Batches that are taken whole or not at all, Ctrl-C included."""

from cpython.exc cimport PyErr_CheckSignals

cdef double LONG = 1e8  # some tens of milliseconds


cdef class Batch:
    cdef int spend(self, double cost) except -1:
        self.since_check += cost
        if self.is_long and self.since_check > LONG / 100:
            self.since_check = 0
            PyErr_CheckSignals()
        return 0

    cdef void undo(self) noexcept:
        if self.before is not None:
            self.before.restore()


cdef Batch begin_batch(Part part, double cost):
    cdef Batch batch = Batch.__new__(Batch)
    batch.is_long = cost > LONG
    if batch.is_long and part is not None:
        batch.before = Snapshot(part)
    return batch
