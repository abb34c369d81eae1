"""Batches that are taken whole or not at all, Ctrl-C included."""

from cpython.exc cimport PyErr_CheckSignals

cdef double LONG = 1e8  # some tens of milliseconds


cdef class InterruptGuard:
    def __enter__(self):
        if self.before is not None:
            self.slot[0] = <void *> self

    def __exit__(self, kind, *_):
        if self.before is None:
            return
        self.slot[0] = NULL
        if kind is not None or self.error is not None:
            self.before.restore()
        if kind is None and self.error is not None:
            raise self.error

    cdef int spend(self, double cost) except -1 nogil:
        return self.give_up() if self.is_long and self.is_cut(cost) else 0

    cdef bint is_cut(self, double cost) noexcept nogil:
        self.since_check += cost
        if self.since_check > LONG / 100 and self.error is None:
            self.listen()
        return self.error is not None

    cdef void listen(self) noexcept with gil:
        self.since_check = 0
        try:
            PyErr_CheckSignals()
        except BaseException as error:
            self.error = error

    cdef int give_up(self) except -1 with gil:
        raise self.error


cdef InterruptGuard begin_reading(double cost):
    cdef InterruptGuard batch = InterruptGuard.__new__(InterruptGuard)
    batch.is_long = cost > LONG
    return batch


cdef InterruptGuard begin_batch(Stateful part, double cost, void **slot):
    if slot[0] != NULL:
        raise RuntimeError("an agent cannot be taught from inside one of its own calls")
    cdef InterruptGuard batch = begin_reading(cost)
    if batch.is_long:
        batch.before, batch.slot = Snapshot(part), slot
    return batch
