"""HyperAgent over a table of states and actions."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from fastbandit_core.agent cimport to_number
from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.base.component cimport Component, require_built
from fastbandit_core.base.saved_data cimport SavedData
from fastbandit_core.base.state cimport DERIVED
from fastbandit_core.numerics.argmax cimport argmax
from fastbandit_core.rng cimport normal

from fastbandit_core.base import checks
from fastbandit_core.episodic import spaces

cdef double LARGEST = checks.LARGEST
cdef double TOLERANCE = 1e-7  # Planning ends once no value moves by this fraction of the scale.
cdef int MAX_SWEEPS = 10_000  # Only cycles with a discount near 1 need this many.
LINKS_PER_PAIR, FEWEST_LINKS = 16, 2**18  # These set the default of `max_transitions`.


# Each state-action pair has a linked list of the next states seen. These are a link's columns.
cdef enum:
    PAIR, NEXT_STATE, COUNT
    EARLIER  # This is the row of the pair's previous link. Row 0 is unused, and ends a list.


cdef Py_ssize_t to_position(str name, value, Py_ssize_t n) except -1:
    return value if type(value) is int and 0 <= value < n else checks.count(name, value, 0, n - 1)


cdef bint to_flag(str name, value) except -1:
    return value is True or (value is not False and checks.flag(name, value))


cdef atomic_copy(array):
    """Other threads cannot change the array meanwhile, as they can during NumPy's own copy."""
    return np.frombuffer(bytearray(array), array.dtype).reshape(array.shape)


# A pair is a state and an action, numbered state * n_actions + action.
cdef class TabularHyperAgent(Component):
    cdef Py_ssize_t n_states, n_actions, index_dim
    cdef double sigma, prior_std, prior_mean, discount
    cdef double prior_count      # This is the paper's beta.
    cdef int64_t[::1] visits, newest_link
    cdef double[::1] reward_sums
    cdef double[:, ::1] factors  # These are the paper's m, which includes the prior.
    cdef int64_t[:, ::1] links   # This table doubles when it is full.
    cdef int64_t n_links, max_links, n_steps
    cdef double[::1] plan        # This holds each pair's value in this episode, if `planned`.
    cdef int64_t planned
    cdef double[::1] draw, rewards, state_values  # These are scratch space.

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
        limit = settings["max_transitions"]
        if limit is None:
            limit = min(pairs * self.n_states, max(LINKS_PER_PAIR * pairs, FEWEST_LINKS))
        self.max_links = settings["max_transitions"] = checks.count("max_transitions", limit)
        shape = self.n_states, self.n_actions
        self.factors = self.keep("spread", (*shape, self.index_dim)).reshape(pairs, -1)
        self.visits = self.keep("counts", shape, np.int64).ravel()
        self.reward_sums = self.keep("reward_sums", shape).ravel()
        self.plan = self.keep("plan", shape).ravel()
        self.keep_count("planned", &self.planned)
        self.links = self.keep_derived("links", (64, 4), np.int64)
        self.newest_link = self.keep_derived("newest_link", pairs, np.int64)
        self.keep_count("n_links", &self.n_links, DERIVED)
        self.keep_count("n_steps", &self.n_steps, DERIVED)
        self.draw, self.rewards = aligned(self.index_dim), aligned(pairs)
        self.state_values = aligned(self.n_states)

    cdef reserve_links(self, Py_ssize_t n_rows):
        cdef int64_t[:, ::1] larger
        with self.lock:
            if n_rows > self.links.shape[0]:
                larger = self.keep_derived("links", (n_rows, 4), np.int64)
                memcpy(&larger[0, 0], &self.links[0, 0], (self.n_links + 1) * 4 * sizeof(int64_t))
                self.links = larger

    cdef Component clone(self, dict settings):
        cdef TabularHyperAgent clone = Component.clone(self, settings)
        clone.reserve_links(self.links.shape[0])
        return clone

    cdef export_data(self, SavedData saved):
        Component.export_data(self, saved)
        pairs, next_states, counts, _ = self.array("links")[1:self.n_links + 1].T
        columns = *np.divmod(pairs, self.n_actions), next_states, counts
        saved.put("transitions", np.column_stack(columns))

    cdef import_data(self, SavedData saved):
        Component.import_data(self, saved)
        table = saved.get("transitions", (-1, 4), np.int64)
        limits = self.n_states, self.n_actions, self.n_states, 10**18
        fits = len(table) <= self.max_links and ((table >= 0) & (table < limits)).all()
        self.require("transitions", fits)
        self.reserve_links(len(table) + 1)
        cdef const int64_t[:, :] rows = table
        cdef Py_ssize_t i
        for i in range(rows.shape[0]):
            self.add_link(rows[i, 0] * self.n_actions + rows[i, 1], rows[i, 2], rows[i, 3])
        self.n_steps = self.array("counts").sum()

    cdef int validate_state(self) except -1:
        return self.require_range("counts", 0, 1e18)

    cdef int begin(self) except -1 nogil:
        cdef Py_ssize_t pair
        for pair in range(self.factors.shape[0] if self.n_steps == 0 else 0):
            self.perturb(pair, 0, self.prior_std)
        self.planned = False
        return 0

    cdef void perturb(self, Py_ssize_t pair, double kept, double length) noexcept nogil:
        """Shrink a pair's factor, and add a vector of this length in a random direction."""
        cdef Py_ssize_t j
        cdef double square = 0
        while square == 0:
            for j in range(self.index_dim):
                self.draw[j] = normal(&self.rng)
                square += self.draw[j] * self.draw[j]
        length /= sqrt(square)
        for j in range(self.index_dim):
            self.factors[pair, j] = kept * self.factors[pair, j] + length * self.draw[j]

    cdef int solve(self, bint explore, double *values) except -1:
        """Run value iteration, under a new random index for each state if `explore` is true."""
        cdef Py_ssize_t _, state, pair, j, dim = self.index_dim, n_actions = self.n_actions
        cdef double reward, scale = self.prior_std, prior_sum = self.prior_count * self.prior_mean
        cdef double *index = &self.draw[0]
        cdef const double *factors = &self.factors[0, 0]
        for state in range(self.n_states):
            for j in range(dim):
                index[j] = normal(&self.rng) if explore else 0
            for pair in range(state * n_actions, (state + 1) * n_actions):
                reward = self.prior_mean
                if self.visits[pair]:
                    reward = prior_sum + self.reward_sums[pair]
                    reward /= self.visits[pair] + self.prior_count
                for j in range(dim):
                    reward += factors[pair * dim + j] * index[j]
                self.rewards[pair], scale = reward, max(scale, fabs(reward))
            self.state_values[state] = 0
        for _ in range(MAX_SWEEPS):
            if self.sweep(values) <= TOLERANCE * scale:
                break
            PyErr_CheckSignals()
        return 0

    cdef double sweep(self, double *values) noexcept nogil:
        """Back up each state, last to first, and return the largest change."""
        cdef Py_ssize_t state, pair, first
        cdef const int64_t *links = &self.links[0, 0]
        cdef const int64_t *link
        cdef int64_t row
        cdef double later, best = 0, change = 0
        for state in range(self.n_states - 1, -1, -1):
            first = state * self.n_actions
            for pair in range(first, first + self.n_actions):
                row, later = self.newest_link[pair], 0
                while row:
                    link = &links[4 * row]
                    later += link[COUNT] * self.state_values[link[NEXT_STATE]]
                    row = link[EARLIER]
                if later != 0:  # Most pairs are untried, and a division is slow.
                    later *= self.discount / (self.visits[pair] + self.prior_count)
                values[pair] = self.rewards[pair] + later
                best = values[pair] if pair == first else max(best, values[pair])
            change = max(change, fabs(best - self.state_values[state]))
            self.state_values[state] = best
        return change

    cdef void add_link(self, Py_ssize_t pair, Py_ssize_t state, int64_t count) noexcept:
        self.n_links += 1
        cdef int64_t *link = &self.links[self.n_links, 0]
        link[PAIR], link[NEXT_STATE], link[COUNT] = pair, state, count
        link[EARLIER], self.newest_link[pair] = self.newest_link[pair], self.n_links

    cdef int count_transition(self, Py_ssize_t pair, Py_ssize_t state) except -1:
        cdef int64_t link = self.newest_link[pair]
        while link and self.links[link, NEXT_STATE] != state:
            link = self.links[link, EARLIER]
        if link:
            self.links[link, COUNT] += 1
        elif self.n_links == self.max_links:
            raise ValueError(
                f"the agent has seen {self.n_links:,} distinct transitions, and has no room "
                "for another: give a larger max_transitions"
            )
        elif self.n_links + 1 < self.links.shape[0]:
            self.add_link(pair, state, 1)
        else:  # Another thread may add this link while the table grows, so the search is repeated.
            self.reserve_links(2 * self.links.shape[0])
            self.count_transition(pair, state)
        return 0

    def select(self, state):
        """Return the best action under this episode's index."""
        require_built(self)
        cdef Py_ssize_t first = to_position("state", state, self.n_states) * self.n_actions
        if not self.planned:
            self.solve(True, &self.plan[0])
            self.planned = True
        return argmax(&self.plan[first], self.n_actions, &self.rng)

    def update(self, state, action, reward, next_state, terminated, truncated=False):
        """Learn from one step. If it ended the episode, the next `select` draws a new index."""
        require_built(self)
        cdef Py_ssize_t pair = to_position("state", state, self.n_states) * self.n_actions
        pair += to_position("action", action, self.n_actions)
        cdef Py_ssize_t reached = to_position("next_state", next_state, self.n_states)
        cdef double value = to_number("reward", reward)
        if not fabs(value) <= LARGEST:
            checks.real("reward", value)
        cdef bint is_final = to_flag("terminated", terminated)
        cdef bint is_cut = to_flag("truncated", truncated)
        if not is_final:
            self.count_transition(pair, reached)
        cdef double weight = self.visits[pair] + self.prior_count
        self.perturb(pair, weight / (weight + 1), self.sigma / (weight + 1))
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
        return atomic_copy(self.array("counts"))

    @property
    def spread(self):
        """For each state and action, the vector that multiplies the state's index."""
        require_built(self)
        return atomic_copy(self.array("spread"))
