from libc.stdint cimport int64_t

from fastbandit_core.best_arm.agent cimport BestArmAgent


# A search that chooses its arms. A sampling rule subclasses it and fills in the last two methods.
cdef class Sampler(BestArmAgent):
    cdef bint steered         # the sampling rule yields to arms that hold the verdict up
    cdef bint fixated         # it may go on pulling a runner-up that is already beaten
    cdef int64_t laggard      # the arm that holds the verdict up, or -1
    cdef bint scheduled       # it counts pending pulls, and does its own warm-up
    cdef int64_t[::1] booked  # if so: pulls, and choices not yet answered by a reward
    cdef double[::1] scores   # scratch, one for each arm

    cdef build_sampler(self, bint scheduled)  # from `build`, first
    cdef Py_ssize_t neglected(self) noexcept nogil
    cdef bint urgent(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil
    cdef double planned(self) noexcept nogil  # all the pulls booked
    # Score the listed arms by pulls booked. Return whether one has under `enough`.
    cdef bint starved(
        self, const Py_ssize_t *arms, Py_ssize_t n, double enough, double *out
    ) noexcept nogil

    # As `pick_among` and `chances`, for n >= 2. If all arms are listed, they are in order.
    cdef Py_ssize_t sample(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil
    cdef int sample_chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1
