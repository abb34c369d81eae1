"""An endless supply of Bernoulli arms."""

import numpy as np

from libc.stdint cimport uint64_t

from fastbandit_core.base.component cimport require_built
from fastbandit_core.environment cimport Environment
from fastbandit_core.infinite.storage cimport MAX_OPEN
from fastbandit_core.rng cimport Rng, Shape, beta, gamma_shape, next_bits, seed_stream, uniform

from fastbandit_core.base import checks


cdef class ReservoirBandit(Environment):
    # The means follow from `key` alone, so `truth` can grow without being registered as state.
    cdef uint64_t key, cached_key
    cdef Py_ssize_t n_cached  # The first so many means in `truth` were drawn under `cached_key`.
    cdef Rng source
    cdef Shape a, b

    cdef build(self):
        for name in ("a", "b"):
            self.settings[name] = checks.real(name, self.settings[name], 1e-6, 1e12)
        self.highest = checks.real("best_mean", self.settings["best_mean"], 0, 1, "(]")
        self.a, self.b = gamma_shape(self.settings["a"]), gamma_shape(self.settings["b"])
        self.settings["best_mean"], self.lowest = self.highest, 0
        self.keep_fields("key", &self.key, (), np.uint64)
        self.keep_rng("noise", &self.noise)
        self.truth, self.offer.n_options = np.empty(64), 1

    cdef reserve(self, Py_ssize_t n_options):
        n_options = min(n_options, <Py_ssize_t> MAX_OPEN)
        cdef double[::1] larger
        if n_options > self.truth.shape[0]:
            larger = np.empty(2 * n_options)
            if n_options > self.truth.shape[0]:  # Another thread may have grown it meanwhile.
                self.truth, self.n_cached = larger, 0
        self.offer.n_options = n_options

    cdef int begin(self) except -1 nogil:
        self.key = next_bits(&self.rng)
        self.draw_means(self.offer.n_options)
        return 0

    cdef void draw_means(self, Py_ssize_t n) noexcept nogil:
        cdef uint64_t key[4]
        if self.n_cached == 0 or self.cached_key != self.key:
            key[:] = [self.key, 0, 0, 0]
            seed_stream(&self.source, key, 0)
            self.n_cached, self.cached_key = 0, self.key
        while self.n_cached < n:
            self.truth[self.n_cached] = self.highest * beta(&self.source, &self.a, &self.b)
            self.n_cached += 1

    cdef double reward(self, Py_ssize_t arm) except? -1 nogil:
        return uniform(&self.noise) < self.truth[arm]

    cdef Py_ssize_t open_arm(self, arm) except -1:
        require_built(self)
        if type(arm) is not int or not 0 <= arm < MAX_OPEN:
            arm = checks.count("arm", arm, 0, MAX_OPEN - 1)
        cdef Py_ssize_t position = arm
        if position >= self.offer.n_options:
            self.reserve(position + 1)
        self.draw_means(position + 1)
        return position

    def pull(self, arm):
        """Return a reward from arm number `arm`. Every number names an arm."""
        return self.reward(self.open_arm(arm))

    def mean(self, arm):
        """The true mean reward of arm number `arm`."""
        cdef Py_ssize_t position = self.open_arm(arm)
        return self.truth[position]

    @property
    def means(self):
        """The true means of the arms up to the highest that this object has been asked about."""
        cdef Py_ssize_t last = self.open_arm(self.offer.n_options - 1)
        return np.array(self.truth[:last + 1])
