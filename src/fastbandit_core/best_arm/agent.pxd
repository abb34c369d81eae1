from libc.stdint cimport int64_t

from fastbandit_core.best_arm.evidence cimport Evidence
from fastbandit_core.best_arm.misfit cimport Misfit
from fastbandit_core.best_arm.mixture cimport Mixture
from fastbandit_core.best_arm.standings cimport ArmStandings
from fastbandit_core.best_arm.stopping cimport Stopping
from fastbandit_core.finite.agent cimport FiniteAgent


# Joins a model's evidence, a stopping rule and the recommendation. Sampler adds the choices.
cdef class BestArmAgent(FiniteAgent):
    cdef Evidence evidence
    cdef Mixture mixture
    cdef ArmStandings standings
    cdef Stopping stopping     # None if there is no rule, or only one arm
    cdef Misfit misfit         # None if the rule covers every reward that the model takes
    cdef bint warned
    cdef int64_t verdict       # the answer, once `done`
    cdef Py_ssize_t changed    # since `conclude`: an arm, or NONE or MANY
    cdef const Py_ssize_t[::1] every_arm

    # Reads "arms", "model", "delta", "epsilon", "stopping" and "direction".
    cdef build_search(self, bint means_only)
    cdef chances_of_being_best(self)
    # The standings have just been brought up to date, and the stopping rule tested.
    cdef void review(self) noexcept nogil
