from fastbandit_core.best_arm.search cimport Search


# A search over independent arms. Its test is Sequential Halving if its settings have a "budget",
# and otherwise the rule that "stopping" names, or a race if there is no such setting.
cdef class ArmSearch(Search):
    pass
