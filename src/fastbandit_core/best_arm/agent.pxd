from libc.stdint cimport int64_t

from fastbandit_core.best_arm.evidence cimport Evidence
from fastbandit_core.best_arm.misfit cimport Misfit
from fastbandit_core.best_arm.mixture cimport Mixture
from fastbandit_core.best_arm.standings cimport ArmStandings
from fastbandit_core.best_arm.stopping cimport Stopping
from fastbandit_core.finite.agent cimport FiniteAgent


# Joins a model's evidence, a stopping rule and the recommendation. A sampling rule subclasses it
# and fills in the second group of methods.
cdef class BestArmAgent(FiniteAgent):
    cdef Evidence evidence
    cdef Mixture mixture
    cdef ArmStandings standings
    cdef Stopping stopping     # None if there is no rule, or only one arm
    cdef Misfit misfit         # None if the rule covers every reward that the model takes
    cdef bint warned
    cdef int64_t verdict       # the answer, once `done`
    cdef Py_ssize_t changed    # since `conclude`: an arm, or NONE or MANY
    cdef bint steered          # the sampling rule yields to arms that hold the verdict up
    cdef bint fixated          # it may go on pulling a runner-up that is already beaten
    cdef int64_t laggard       # the arm that holds the verdict up, or -1
    cdef bint scheduled        # it counts pending pulls, and does its own warm-up
    cdef int64_t[::1] booked   # if so: pulls, and choices not yet answered by a reward
    cdef const Py_ssize_t[::1] every_arm
    cdef double[::1] scores    # scratch, one for each arm

    # From `build`, first: reads "arms", "model", "delta", "epsilon", "stopping" and "direction".
    cdef build_search(self, bint scheduled)
    cdef Py_ssize_t neglected(self) noexcept nogil
    cdef bint urgent(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil
    # Score the listed arms by pulls, pending ones included. Return whether one has under `enough`.
    cdef bint starved(
        self, const Py_ssize_t *arms, Py_ssize_t n, double enough, double *out
    ) noexcept nogil
    cdef chances_of_being_best(self)
    cdef double planned(self) noexcept nogil

    # As `pick_among` and `chances`, for n >= 2. If all arms are listed, they are in order.
    cdef Py_ssize_t sample(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil
    cdef int sample_chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1
    # The standings have just been brought up to date.
    cdef void review(self) noexcept nogil
