"""HyperAgent over a table of states and actions."""

import numpy as np

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from fastbandit_core.base.component cimport Component, require_built
from fastbandit_core.agent cimport to_number
from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.rng cimport below, normal

from fastbandit_core.base import checks
from fastbandit_core.episodic import spaces

cnp.import_array()

cdef double LARGEST = checks.LARGEST
cdef double TOLERANCE = 1e-7  # planning ends once no value moves by this share of their range
cdef int MAX_SWEEPS = 10_000  # reached only where states recur and the discount is all but 1
LINKS_PER_PAIR, FEWEST_LINKS = 16, 2**18


# One entry of a pair's list of next states. Each points to an earlier one, and 0 ends a list.
cdef struct Link:
    int64_t earlier
    int64_t state
    int64_t count


cdef Py_ssize_t position(str name, value, Py_ssize_t n) except -1:
    return value if type(value) is int and 0 <= value < n else checks.count(name, value, 0, n - 1)


cdef bint to_flag(str name, value) except -1:
    return value is True or (value is not False and checks.flag(name, value))


cdef copied(const void *live, int kind, cnp.npy_intp *shape, int ndim):
    """In one step as other threads see it, which NumPy's own copy is not."""
    cdef cnp.ndarray array = cnp.PyArray_EMPTY(ndim, shape, kind, False)
    memcpy(cnp.PyArray_DATA(array), live, cnp.PyArray_NBYTES(array))
    return array


# A pair is a state and an action, numbered state * n_actions + action.
cdef class TabularHyperAgent(Component):
    cdef Py_ssize_t n_states, n_actions, index_dim
    cdef double sigma, prior_std, prior_mean, discount
    cdef double prior_count         # the paper's beta
    cdef int64_t[::1] visits, newest_link
    cdef double[::1] reward_sums
    cdef double[:, ::1] spreads     # the paper's m, which includes the prior
    cdef int64_t[:, ::1] link_table
    cdef Link *links
    cdef int64_t n_links, n_steps
    cdef double[::1] plan           # each pair's value in this episode
    cdef int64_t planned
    cdef double[::1] draw, gains, state_values  # scratch

    cdef build(self):
        settings = self.settings
        self.n_states = settings["states"] = spaces.discrete("states", settings["states"])
        self.n_actions = settings["actions"] = spaces.discrete("actions", settings["actions"])
        self.index_dim = settings["index_dim"] = checks.count("index_dim", settings["index_dim"])
        for name in ("sigma", "prior_std"):
            settings[name] = checks.real(name, checks.positive(name, settings[name]), 1e-50, 1e50)
        self.sigma, self.prior_std = settings["sigma"], settings["prior_std"]
        self.prior_mean = settings["prior_mean"] = checks.real("prior_mean", settings["prior_mean"])
        self.discount = settings["discount"] = checks.real("discount", settings["discount"], 0, 1)
        self.prior_count = (self.sigma / self.prior_std) ** 2

        pairs = int(self.n_states) * self.n_actions
        room = settings["max_transitions"]
        if room is None:
            room = min(pairs * self.n_states, max(LINKS_PER_PAIR * pairs, FEWEST_LINKS))
        room = settings["max_transitions"] = checks.count("max_transitions", room)
        self.link_table = self.keep("links", (room + 1, 3), np.int64)
        self.links = <Link *> &self.link_table[0, 0]
        self.spreads = self.keep("spreads", (pairs, self.index_dim))
        self.visits = self.keep("visits", pairs, np.int64)
        self.newest_link = self.keep("newest_link", pairs, np.int64)
        self.reward_sums, self.plan = self.keep("reward_sums", pairs), self.keep("plan", pairs)
        self.keep_count("n_links", &self.n_links)
        self.keep_count("n_steps", &self.n_steps)
        self.keep_count("planned", &self.planned)
        self.draw, self.gains = aligned(self.index_dim), aligned(pairs)
        self.state_values = aligned(self.n_states)

    cdef int validate_state(self) except -1:
        """Planning follows the links unchecked, and lists that shared any would be slow."""
        Component.validate_state(self)
        self.require_range("n_links", 0, self.link_table.shape[0] - 1)
        self.require_range("newest_link", 0, self.n_links)
        self.require_range("visits", 0, 1e18)
        cdef bytearray used = bytearray(self.n_links + 1)
        cdef Py_ssize_t pair, link
        for link in range(1, self.n_links + 1):
            self.require("links", 0 <= self.links[link].state < self.n_states)
            self.require("links", 0 <= self.links[link].earlier < link)
        for pair in range(self.newest_link.shape[0]):
            link = self.newest_link[pair]
            while link:
                self.require("links", not used[link])
                used[link], link = True, self.links[link].earlier
        return 0

    cdef int begin(self) except -1 nogil:
        cdef Py_ssize_t pair
        for pair in range(self.spreads.shape[0] if self.n_steps == 0 else 0):
            self.blend(pair, 0, self.prior_std)
        self.planned = False
        return 0

    cdef void blend(self, Py_ssize_t pair, double kept, double length) noexcept nogil:
        """Shrink a pair's spread, and add a vector of this length in a random direction."""
        cdef Py_ssize_t j
        cdef double square = 0
        while square == 0:
            for j in range(self.index_dim):
                self.draw[j] = normal(&self.rng)
                square += self.draw[j] * self.draw[j]
        length /= sqrt(square)
        for j in range(self.index_dim):
            self.spreads[pair, j] = kept * self.spreads[pair, j] + length * self.draw[j]

    cdef int solve(self, bint explore, double *values) except -1:
        """Every pair's value, under a fresh index for each state, or under none."""
        cdef Py_ssize_t _, state, pair, j, dim = self.index_dim, n_actions = self.n_actions
        cdef double gain, scale = self.prior_std, prior_sum = self.prior_count * self.prior_mean
        cdef double *index = &self.draw[0]
        cdef const double *spread = &self.spreads[0, 0]
        for state in range(self.n_states):
            for j in range(dim):
                index[j] = normal(&self.rng) if explore else 0
            for pair in range(state * n_actions, (state + 1) * n_actions):
                gain = self.prior_mean
                if self.visits[pair]:
                    gain = prior_sum + self.reward_sums[pair]
                    gain /= self.visits[pair] + self.prior_count
                for j in range(dim):
                    gain += spread[pair * dim + j] * index[j]
                self.gains[pair], scale = gain, max(scale, fabs(gain))
            self.state_values[state] = 0
        for _ in range(MAX_SWEEPS):
            if self.sweep(values) <= TOLERANCE * scale:
                break
            PyErr_CheckSignals()
        return 0

    cdef double sweep(self, double *values) noexcept nogil:
        """Back up each state, last to first, and return the largest change."""
        cdef Py_ssize_t state, pair, first
        cdef int64_t link
        cdef double later, best = 0, change = 0
        for state in range(self.n_states - 1, -1, -1):
            first = state * self.n_actions
            for pair in range(first, first + self.n_actions):
                link, later = self.newest_link[pair], 0
                while link:
                    later += self.links[link].count * self.state_values[self.links[link].state]
                    link = self.links[link].earlier
                if later != 0:  # most pairs are untried, and a division is slow
                    later *= self.discount / (self.visits[pair] + self.prior_count)
                values[pair] = self.gains[pair] + later
                best = values[pair] if pair == first else max(best, values[pair])
            change = max(change, fabs(best - self.state_values[state]))
            self.state_values[state] = best
        return change

    cdef int count_move(self, Py_ssize_t pair, Py_ssize_t state) except -1:
        cdef int64_t link = self.newest_link[pair]
        while link and self.links[link].state != state:
            link = self.links[link].earlier
        if not link:
            if self.n_links + 1 == self.link_table.shape[0]:
                raise ValueError(
                    f"the agent has seen {self.n_links:,} distinct transitions, and has no room "
                    "for another: give a larger max_transitions"
                )
            link = self.n_links = self.n_links + 1
            self.links[link] = Link(self.newest_link[pair], state, 0)
            self.newest_link[pair] = link
        self.links[link].count += 1
        return 0

    def select(self, state):
        """Return the best action under this episode's index."""
        require_built(self)
        cdef Py_ssize_t first = position("state", state, self.n_states) * self.n_actions
        if not self.planned:
            self.solve(True, &self.plan[0])
            self.planned = True
        cdef double *values = &self.plan[first]
        cdef Py_ssize_t action, best = 0, ties = 1
        for action in range(1, self.n_actions):
            if values[action] > values[best]:
                best, ties = action, 1
            elif values[action] == values[best]:
                ties += 1
                best = action if below(&self.rng, ties) == 0 else best
        return best

    def update(self, state, action, reward, next_state, terminated, truncated=False):
        """Learn from one step. If it ended the episode, the next `select` draws a new index."""
        require_built(self)
        cdef Py_ssize_t pair = position("state", state, self.n_states) * self.n_actions
        pair += position("action", action, self.n_actions)
        cdef Py_ssize_t reached = position("next_state", next_state, self.n_states)
        cdef double value = to_number("reward", reward)
        if not fabs(value) <= LARGEST:
            checks.real("reward", value)
        cdef bint is_final = to_flag("terminated", terminated)
        cdef bint is_cut = to_flag("truncated", truncated)
        if not is_final:
            self.count_move(pair, reached)
        cdef double weight = self.visits[pair] + self.prior_count
        self.blend(pair, weight / (weight + 1), self.sigma / (weight + 1))
        self.visits[pair] += 1
        self.reward_sums[pair] += value
        self.n_steps += 1
        self.planned = self.planned and not (is_final or is_cut)

    def new_episode(self):
        """Have the next `select` draw a new index, as the last `update` of an episode does."""
        require_built(self)
        self.planned = False

    def values(self):
        """The value of each action (column) in each state (row), with the index at zero."""
        require_built(self)
        cdef double[:, ::1] out = np.empty((self.n_states, self.n_actions))
        self.solve(False, &out[0, 0])
        return out.base

    @property
    def counts(self):
        """How often each action (column) was taken in each state (row)."""
        require_built(self)
        return copied(&self.visits[0], cnp.NPY_INT64, [self.n_states, self.n_actions], 2)

    @property
    def spread(self):
        """For each state and action, the vector that multiplies the state's index."""
        require_built(self)
        cdef cnp.npy_intp *shape = [self.n_states, self.n_actions, self.index_dim]
        return copied(&self.spreads[0, 0], cnp.NPY_DOUBLE, shape, 3)
