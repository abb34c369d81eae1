"""Sequential Halving (Karnin, Koren and Somekh, 2013), a test with a fixed budget."""

from libc.stdint cimport int64_t

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.base.state cimport DERIVED
from fastbandit_core.best_arm.halving cimport drop_worst
from fastbandit_core.numerics.subset cimport Subset
from fastbandit_core.stopping.glr cimport ArmGLR
from fastbandit_core.stopping.sequential_test cimport SequentialTest


cdef class SequentialHalving(SequentialTest):
    """It drops the worse half of the live arms whenever each has had its quota of rewards.

    It needs only the means, so it never brings the GLRs up to date.
    """

    cdef int64_t budget
    cdef int64_t budget_left   # This much will be left after the present stage.
    cdef int64_t quota         # Each live arm will have had this many rewards when the stage ends.
    cdef int64_t n_short       # This many live arms have had fewer so far.
    cdef double[:, ::1] scratch

    def __init__(self, ArmGLR glr not None, budget):
        SequentialTest.__init__(self, glr, None, None, True, glr.n_arms == 1)
        self.live = self.keep_part("live", Subset(glr.n_arms))
        if budget < glr.n_arms * (stages := self.stages_left()):
            raise ValueError(
                f"budget must be at least {glr.n_arms * stages}, so that each of {glr.n_arms} "
                f"arms gets a pull in the first of {stages} rounds; got {budget}"
            )
        self.budget = self.budget_left = budget
        self.keep_count("budget_left", &self.budget_left)
        self.keep_count("quota", &self.quota)
        self.keep_count("n_short", &self.n_short, DERIVED)
        self.scratch = aligned((glr.n_arms, 3))
        self.open_stage()

    cdef int validate_state(self) except -1:
        SequentialTest.validate_state(self)
        self.require_range("budget_left", 0, 1e18)
        self.require_range("quota", 0, 1e18)
        return self.require("live", self.live.size > (self.verdict < 0))

    cdef int rebuild_caches(self) except -1:
        self.all_changed()
        return 0

    cdef int validate_caches(self) except -1:
        self.all_changed()
        return self.validate_state()

    cdef int64_t stages_left(self) noexcept nogil:
        cdef int64_t stages = 0
        while (<int64_t> 1 << stages) < self.live.size:
            stages += 1
        return stages

    cdef void open_stage(self) noexcept nogil:
        cdef int64_t each
        if self.live.size > 1:
            each = self.budget_left // (self.stages_left() * self.live.size)
            self.quota += each
            self.budget_left -= each * self.live.size
        self.all_changed()

    cdef void add(self, Py_ssize_t arm, double reward) noexcept nogil:
        if self.glr.stats.counts[arm] == self.quota and self.live.has(arm):
            self.n_short -= 1

    cdef void all_changed(self) noexcept nogil:
        cdef Py_ssize_t i
        self.n_short = 0
        for i in range(self.live.size):
            self.n_short += self.glr.stats.counts[self.live.order[i]] < self.quota

    cdef bint conclude(self) noexcept nogil:
        while self.n_short == 0 and self.verdict < 0:
            drop_worst(
                self.live, self.live.size // 2, &self.glr.stats.posterior.means[0], self.glr.sign,
                self.glr.salt, &self.scratch[0, 0],
            )
            self.open_stage()
            self.verdict = self.live.order[0] if self.live.size == 1 else -1
        # Batches and unplanned rewards may overrun the stages, but the budget still ends it.
        if self.glr.stats.rounds >= self.budget:
            self.verdict = self.recommend()
        return False

    cdef Py_ssize_t recommend(self) noexcept nogil:
        cdef Py_ssize_t i, best = self.live.order[0]
        if self.verdict >= 0:
            return self.verdict
        for i in range(1, self.live.size):
            if (<ArmGLR> self.glr).beats(self.live.order[i], best):
                best = self.live.order[i]
        return best
