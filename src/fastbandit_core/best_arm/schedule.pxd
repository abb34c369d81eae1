from fastbandit_core.best_arm.agent cimport BestArmAgent


# Pulls the arm that is furthest behind a schedule, counting pending pulls. As it stands the
# schedule is round robin.
cdef class Schedule(BestArmAgent):
    # Score the listed arms, changing no state. The least is pulled; ties break at random.
    cdef void rank(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil
