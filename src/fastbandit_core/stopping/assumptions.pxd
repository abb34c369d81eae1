from fastbandit_core.base.state cimport Stateful
from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.numerics.subset cimport Subset

# These say what a search asks of the noise when sigma is given.
cdef double NOISE_LEEWAY  # The variance may be this many times sigma squared.
cdef double SUSPECT       # Evidence of this many nats puts a verdict off.
cdef double FEWEST        # It takes this many degrees of freedom to judge.


# A watch for rewards that a stopping rule's proof does not cover.
cdef class AssumptionCheck(Stateful):
    cdef Posterior posterior
    cdef bint sees_rewards  # If true, it needs each reward, and totals are refused.
    cdef bint flags_arms    # If false, `see` and `judge` do nothing, and need not be called.
    cdef Subset flagged     # These arms' rewards do not fit. There is no verdict while any is here.
    cdef double fewest      # A flagged arm is pulled until it has at least this many rewards.
    cdef bint is_plain      # This is true once it has found a violation too large for chance.
    cdef str reason         # This is what to tell the user of one.

    # It sees each reward, and then judges that arm once the posterior has the reward too.
    cdef void see(self, Py_ssize_t arm, double reward) noexcept nogil
    cdef void judge(self, Py_ssize_t arm) noexcept nogil
    # Each is true if there can be no verdict now. The first is quick, and is asked every round.
    # The second is asked only when the stopping rule holds.
    cdef bint fails_quickly(self, Py_ssize_t leader) noexcept nogil
    cdef bint fails(self) noexcept nogil
    cdef bint should_report(self) noexcept  # This is true if a summary should give `reason`.
