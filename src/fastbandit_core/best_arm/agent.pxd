from fastbandit_core.best_arm.evidence cimport Evidence
from fastbandit_core.best_arm.misfit cimport Misfit
from fastbandit_core.best_arm.mixture cimport Mixture
from fastbandit_core.best_arm.search cimport ArmSearch
from fastbandit_core.best_arm.standings cimport ArmStandings


# Joins a model's evidence, a stopping rule and the recommendation. Sampler adds the choices.
# `stopping` is None if there is no rule, or only one arm.
cdef class BestArmAgent(ArmSearch):
    cdef Evidence evidence
    cdef Mixture mixture
    cdef ArmStandings standings
    cdef Misfit misfit         # None if the rule covers every reward that the model takes
    cdef Py_ssize_t changed    # since `conclude`: an arm, or NONE or MANY

    # Reads "arms", "model", "delta", "epsilon", "stopping" and "direction".
    cdef build_search(self, bint means_only)
    cdef chances_of_being_best(self)
    # The standings have just been brought up to date, and the stopping rule tested.
    cdef void review(self) noexcept nogil
