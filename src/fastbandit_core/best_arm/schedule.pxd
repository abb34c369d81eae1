from fastbandit_core.best_arm.sampler cimport Sampler
from fastbandit_core.numerics.subset cimport Subset


# Pulls the arm that is furthest behind a schedule, counting pending pulls. As it stands the
# schedule is round robin.
cdef class Schedule(Sampler):
    # Score the listed arms, changing no state. The least is pulled; ties break at random.
    cdef void rank(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil


cdef class RoundRobin(Schedule):
    cdef Subset due  # the eligible arms with the fewest pulls, or empty until they are next needed

    # One of the n eligible arms that has the fewest pulls. Empty `due` whenever they change.
    cdef Py_ssize_t next_due(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil
