cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.stopping.mixture cimport MixtureMartingale
from fastbandit_core.stopping.rule cimport StoppingRule
from fastbandit_core.linear_best_arm.glr cimport LinearGLR


# The default rule. Each rival must be beaten through the fit, or else by its own rewards and the
# leader's alone. The two tests share delta; docs/linear-best-arm.md has the proof.
@cython.final
cdef class LinearMixture(StoppingRule):
    cdef LinearGLR fit
    cdef MixtureMartingale mixture
    cdef double constant  # of the fit's threshold
    cdef double level     # of a pair's log wealth
    cdef int64_t direct   # whether pulling the rivals themselves looks the quicker way to finish

    # The evidence of the two arms' own means against the rival, had they the given counts.
    cdef double own_cost(self, Py_ssize_t rival, const double *counts) noexcept nogil
    # The rival not beaten through the fit whose own cost is least, or -1.
    cdef Py_ssize_t weakest(self, const double *counts) noexcept nogil
    cdef bint outbid(self, Py_ssize_t rival) noexcept nogil
    cdef double direct_pulls(self) noexcept nogil
