"""The interface between any environment and whatever drives it."""

from libc.stdint cimport uint64_t

from fastbandit_core.base.component cimport require_built
from fastbandit_core.rng cimport seed_stream

from fastbandit_core.base import checks


cdef class Environment(Component):
    def __cinit__(self):
        self.stream_offset = 1

    cdef lay_out(self, Py_ssize_t n_options):
        self.offer.n_options = checks.count("the number of arms", n_options, 1, checks.MAX_ARMS)
        self.truth = self.keep("truth", n_options)
        self.keep_real("highest", &self.highest)
        self.keep_real("lowest", &self.lowest)
        self.keep_rng("noise", &self.noise)

    cdef reserve(self, Py_ssize_t n_options):
        pass

    cdef int start(self, const uint64_t *key, uint64_t run) except -1 nogil:
        seed_stream(&self.noise, key, ~run)
        return Component.start(self, key, run)

    cdef void rank(self) noexcept nogil:
        cdef Py_ssize_t arm, n = self.offer.n_options
        cdef const double *truth = &self.truth[0]
        cdef double highest = truth[0], lowest = highest, one, other
        for arm in range(n // 2):  # Working from both ends halves the chain of comparisons.
            one, other = truth[arm + 1], truth[n - 1 - arm]
            highest, lowest = max(highest, max(one, other)), min(lowest, min(one, other))
        self.highest, self.lowest = highest, lowest

    cdef double reward(self, Py_ssize_t arm) except? -1 nogil:
        raise NotImplementedError

    cdef int advance(self) except -1 nogil:
        return 0

    @property
    def n_arms(self):
        """How many options each round offers."""
        require_built(self)
        return self.offer.n_options

    @property
    def means(self):
        """The true mean reward of each option this round."""
        require_built(self)
        return self.array("truth").copy()

    def pull(self, arm):
        """Return a reward from the option at position `arm`, and go on to the next round."""
        require_built(self)
        if type(arm) is not int or not 0 <= arm < self.offer.n_options:
            arm = checks.count("arm", arm, 0, self.offer.n_options - 1)
        cdef double reward = self.reward(arm)
        if self.changes:
            self.advance()
        return reward
