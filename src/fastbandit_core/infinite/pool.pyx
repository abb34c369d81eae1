"""Storage for a number of arms that grows."""

import numpy as np

from libc.string cimport memcpy

from fastbandit_core.base.arrays cimport aligned

from fastbandit_core.best_arm.tilt import BetaTilt
from fastbandit_core.infinite.capped import CappedPosterior
from fastbandit_core.models.beta import BetaPosterior

cdef double MAX_PULLS = 1e15


cdef class Pool(Stateful):
    def __cinit__(self, Py_ssize_t room, *others):
        self.room = room
        self.pulls = self.keep("pulls", room, np.int64)
        self.means, self.peaks = self.keep("means", room), self.keep("peaks", room)
        self.totals = self.keep("totals", room)

    cdef int validate_state(self) except -1:
        self.require_range("pulls", 0, MAX_PULLS)
        self.require_range("totals", 0, MAX_PULLS)
        self.require_range("means", 0, 1)
        return self.require_range("peaks", 0, 1)

    cdef void mend(self, Pool old) noexcept:
        pass


cdef class QuotaPool(Pool):
    def __cinit__(self, Py_ssize_t room):
        self.alive = self.keep_part("alive", Subset(room))
        self.alive.size = 0
        self.asked, self.keys = self.keep("asked", room, np.int64), self.keep("keys", room)
        self.ranks = aligned((room, 3))

    cdef int validate_state(self) except -1:
        Pool.validate_state(self)
        self.require_range("asked", 0, 1e18)
        return self.require_range("keys", -1e300, 0)


cdef class BeliefPool(Pool):
    def __cinit__(self, Py_ssize_t room, double cap):
        if cap < 1:
            self.posterior = CappedPosterior(room, cap)
        else:
            self.posterior = BetaPosterior(room, 1.0, 1.0, 0, 1, False, "")
            self.upset = self.keep_part("upset", BetaTilt(self.posterior, 1))
        self.keep_part("posterior", self.posterior)
        self.screen = self.keep_part("screen", LazyArgmaxSampler(self.posterior))
        self.slots = np.arange(room, dtype=np.intp)
        # Start with one slot, and with nothing that depends on the room.
        self.posterior.n_arms, self.screen.plain, self.screen.stretch.margin = 1, cap < 1, 3
        self.screen.all_changed()

    cdef void mend(self, Pool old) noexcept:
        cdef const double *masses = (<BeliefPool> old).screen.rates.masses()
        memcpy(self.screen.rates.masses(), masses, old.room * sizeof(double))
        self.screen.rates.sum_up()
