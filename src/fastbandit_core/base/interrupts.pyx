"""Batches that are taken whole or not at all, Ctrl-C included."""

from cpython.exc cimport PyErr_CheckSignals

from fastbandit_core.base.forks import delaying_forks

cdef double LONG = 1e8  # This many multiplications take some tens of milliseconds.


cdef class InterruptGuard:
    def __enter__(self):
        if self.owner is None:
            return
        delaying_forks.__enter__()  # A signal handler would let other threads run.
        try:
            self.before = Snapshot(self.owner)
        except BaseException:
            delaying_forks.__exit__()
            raise
        self.slot[0] = <void *> self

    def __exit__(self, kind, *_):
        if self.before is None:
            return
        self.slot[0] = NULL
        if kind is not None or self.error is not None:
            self.before.restore()
        delaying_forks.__exit__()
        if kind is None and self.error is not None:
            raise self.error

    cdef int poll(self, double cost) except -1 nogil:
        return self.raise_error() if self.is_long and self.is_interrupted(cost) else 0

    cdef bint is_interrupted(self, double cost) noexcept nogil:
        self.cost_since_check += cost
        if self.cost_since_check > LONG / 100 and self.error is None:
            self.check_signals()
        return self.error is not None

    cdef void check_signals(self) noexcept with gil:
        self.cost_since_check = 0
        try:
            PyErr_CheckSignals()
        except BaseException as error:
            self.error = error

    cdef int raise_error(self) except -1 with gil:
        raise self.error


cdef InterruptGuard guard_reading(double cost):
    cdef InterruptGuard guard = InterruptGuard.__new__(InterruptGuard)
    guard.is_long = cost > LONG
    return guard


cdef InterruptGuard guard_change(Stateful owner, double cost, void **slot):
    if slot[0] != NULL:
        raise RuntimeError("an agent cannot be taught from inside one of its own calls")
    cdef InterruptGuard guard = guard_reading(cost)
    if guard.is_long:
        guard.owner, guard.slot = owner, slot
    return guard
