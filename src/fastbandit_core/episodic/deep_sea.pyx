"""DeepSea, by the rules of bsuite (Osband et al., 2020)."""

import numpy as np

from libc.stdint cimport int64_t, uint64_t

from fastbandit_core.base.component cimport Component, require_built
from fastbandit_core.rng cimport normal, seed_stream, uniform

from fastbandit_core.base import checks
from fastbandit_core.rng import seed_key

MAX_SIZE = 10_000
cdef double TOTAL_MOVE_COST = 0.01  # Moving right at every step of an episode costs this much.


cdef class DeepSea(Component):
    cdef Py_ssize_t size
    cdef bint stochastic, one_hot
    cdef unsigned char[:, ::1] rights  # Each cell holds the action that moves right.
    cdef int64_t row, column           # The row is `size` between episodes.
    cdef int64_t strayed               # This is true once the episode has left the diagonal.
    cdef int64_t n_episodes, n_bad, n_treasures

    def __cinit__(self):
        self.stream_offset = 1

    cdef build(self):
        settings = self.settings
        self.size = settings["size"] = checks.count("size", settings["size"], 1, MAX_SIZE)
        self.stochastic = settings["stochastic"] = checks.flag("stochastic", settings["stochastic"])
        self.one_hot = settings["one_hot"] = checks.flag("one_hot", settings["one_hot"])
        self.rights = self.keep("mapping", (self.size, self.size), np.uint8)
        if settings["mapping_seed"] is not None:
            seed = checks.count("mapping_seed", settings["mapping_seed"], 0, 2**32 - 1)
            settings["mapping_seed"] = seed
            rights = np.random.RandomState(seed).binomial(1, 0.5, (self.size, self.size))
            self.array("mapping")[:] = rights
        self.keep_count("row", &self.row)
        self.keep_count("column", &self.column)
        self.keep_count("strayed", &self.strayed)
        self.keep_count("episodes", &self.n_episodes)
        self.keep_count("bad_episodes", &self.n_bad)
        self.keep_count("treasures", &self.n_treasures)
        self.row = self.size

    cdef int begin(self) except -1 nogil:
        cdef Py_ssize_t row, column
        with gil:
            for row in range(self.size if self.settings["mapping_seed"] is None else 0):
                for column in range(self.size):
                    self.rights[row, column] = uniform(&self.rng) < 0.5
        return 0

    cdef bint in_episode(self) noexcept:
        return 0 <= self.column <= self.row < self.size

    cdef observe(self):
        cdef Py_ssize_t end = self.size * self.size
        cdef Py_ssize_t cell = self.row * self.size + self.column if self.in_episode() else end
        if not self.one_hot:
            return cell
        grid = np.zeros((self.size, self.size), np.float32)
        if cell < end:
            grid.flat[cell] = 1
        return grid

    def reset(self, seed=None, options=None):
        """Start an episode, and return `(observation, info)`. A seed restarts the noise only."""
        require_built(self)
        cdef const uint64_t[::1] key
        if seed is not None:
            key = seed_key(seed)
            seed_stream(&self.rng, &key[0], ~0ULL)
            self.seeded = True
        self.row = self.column = self.strayed = 0
        return self.observe(), {}

    def step(self, action):
        """Take action 0 or 1. Return `(observation, reward, terminated, truncated, info)`."""
        require_built(self)
        if type(action) is not int or not 0 <= action <= 1:
            action = checks.count("action", action, 0, 1)
        if not self.in_episode():
            raise RuntimeError("no episode is under way: call reset()")
        cdef Py_ssize_t last = self.size - 1
        cdef double reward = 0
        if self.stochastic and self.row == last and self.column in (0, last):
            reward = normal(&self.rng)
        if <int> action == self.rights[self.row, self.column]:
            reward += (self.column == last) - TOTAL_MOVE_COST / self.size
            self.n_treasures += self.column == last
            if not (self.stochastic and uniform(&self.rng) * self.size < 1):
                self.column = min(self.column + 1, last)
        else:
            self.strayed |= self.row == self.column
            self.column = max(self.column - 1, 0)
        self.row += 1
        cdef bint terminated = self.row == self.size
        self.n_episodes += terminated
        self.n_bad += terminated and self.strayed
        return self.observe(), reward, terminated, False, {}

    @property
    def n_states(self):
        """The cells of the grid, and one more state for the end of an episode."""
        require_built(self)
        return self.size * self.size + 1

    @property
    def n_actions(self):
        """The number of actions, which is always 2."""
        require_built(self)
        return 2

    @property
    def mapping(self):
        """For each cell, the action that moves right."""
        require_built(self)
        return np.array(self.rights, np.int64)

    @property
    def episodes(self):
        """How many episodes have been played to the end."""
        require_built(self)
        return self.n_episodes

    @property
    def bad_episodes(self):
        """In how many of them the agent moved left while the treasure was within reach."""
        require_built(self)
        return self.n_bad

    @property
    def treasures(self):
        """In how many of them the treasure was found."""
        require_built(self)
        return self.n_treasures
