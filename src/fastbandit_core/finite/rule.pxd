from libc.stdint cimport int64_t

from fastbandit_core.agent cimport Agent, Offer
from fastbandit_core.base.arms cimport Arms
from fastbandit_core.finite.drift cimport Drift
from fastbandit_core.numerics.subset cimport Subset
from fastbandit_core.models.posterior cimport Posterior


# A rule over finitely many arms. This class keeps the labels, the statistics and the warm-up; a
# sampling rule fills in the second group of methods.
#
# A choice is uniform with chance `explore`; else among the arms still warming up, if any are on
# offer; else the rule's.
cdef class FiniteRule(Agent):
    cdef Py_ssize_t n_arms
    cdef Arms names
    cdef Posterior posterior
    cdef Drift drift          # None unless the settings hold a discount or a window
    cdef int64_t[::1] pulls   # rewards received, forgotten or not
    cdef int64_t rounds       # their total
    cdef double explore
    cdef bint separable       # all that it learns is in its per-arm statistics
    cdef bint additive        # and it need not see each reward, so a batch may be summed first
    cdef bint quick_chance    # see `chance_of`
    cdef int64_t warmup       # rewards that an arm needs before the rule sees it
    cdef Subset untried       # the arms that have fewer

    # From `build`, first: reads the settings "arms" and "model". A rule that looks beyond the
    # means gets the model's warm-up if that is longer than its own.
    cdef build_arms(self, int warmup, bint means_only=*)
    cdef void keep_only_statistics(self) noexcept  # from `build`: `separable`, and `additive`
    cdef Py_ssize_t choose_with_care(self, const Offer *offer) noexcept nogil
    cdef double accepted(self, double reward, Py_ssize_t row) except? -1 nogil
    cdef void note_change(self, Py_ssize_t arm) noexcept nogil
    cdef double held(self, Py_ssize_t arm) noexcept nogil

    # The rule's choice among all arms, and among n >= 1 distinct ones.
    cdef Py_ssize_t pick(self) noexcept nogil
    cdef Py_ssize_t pick_among(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil
    # Set out[i] to the chance that `pick_among` returns arms[i], changing no state.
    cdef int chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1
    # One of those chances among all arms, for a rule that sets `quick_chance`.
    cdef double chance_of(self, Py_ssize_t arm) noexcept nogil
    # The statistics of one arm, or of any number, have changed: bring caches up to date.
    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil
    cdef void all_changed(self) noexcept nogil
    # Random scores whose order is one choice of the best few. By default, posterior draws.
    cdef void merits(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil
