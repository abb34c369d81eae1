from fastbandit_core.stopping.likelihood cimport Likelihood
from fastbandit_core.stopping.assumptions cimport AssumptionCheck
from fastbandit_core.stopping.mixture cimport MixtureMartingale
from fastbandit_core.best_arm.search cimport ArmSearch
from fastbandit_core.stopping.glr cimport ArmGLR


# Joins a model's evidence, a stopping rule and the recommendation. Sampler adds the choices.
# `stopping` is None if there is no rule, or only one arm.
cdef class BestArmAgent(ArmSearch):
    cdef Likelihood likelihood
    cdef MixtureMartingale mixture
    cdef ArmGLR standings
    cdef AssumptionCheck misfit         # None if the rule covers every reward that the model takes
    cdef Py_ssize_t changed    # since `conclude`: an arm, or NONE or MANY

    # Reads "arms", "model", "delta", "epsilon", "stopping" and "direction".
    cdef build_search(self, bint means_only)
    cdef chances_of_being_best(self)
    # The standings have just been brought up to date, and the stopping rule tested.
    cdef void review(self) noexcept nogil
