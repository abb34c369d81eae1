from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.base.state cimport Stateful


# A way to forget old rewards. It stands between an agent and its posterior.
cdef class Drift(Stateful):
    cdef Posterior posterior
    cdef bint drops        # an arm can be left with no rewards at all
    cdef double weight     # of all the rewards held
    cdef double inflation  # after `add`, the posterior's statistics are too big by this factor

    # From an agent's `build`, if it reads only the means or allows for that factor itself.
    cdef void allow_inflation(self) noexcept
    # Or if it will `reach` arms before it reads them. Returns whether that is worth doing.
    cdef bint allow_lag(self) noexcept
    cdef void reach(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil
    # The least share of its weight that an arm keeps, unless it is changed or all are.
    cdef double kept(self, Py_ssize_t arm) noexcept nogil
    # Add a reward. Return another arm whose statistics changed, or -1.
    cdef Py_ssize_t add(self, Py_ssize_t arm, double reward) noexcept nogil
    # Finish what `add` put off. Return whether every arm may have changed.
    cdef bint catch_up(self) noexcept nogil
    # Take over another's rewards, each arm's to its target unless that is -1.
    cdef void inherit(self, Drift old, const Py_ssize_t *targets) noexcept nogil


cdef void copy_arms(Posterior new, Posterior old, const Py_ssize_t *targets) noexcept nogil
cdef Drift make_drift(Posterior posterior, dict settings, Py_ssize_t warmup)  # or None
