"""The calls that every linear agent has."""

import numpy as np

from libc.math cimport isfinite, sqrt
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from fastbandit_core.actor cimport require_built
from fastbandit_core.agent cimport Outcome, to_number
from fastbandit_core.kernels.table cimport kernels
from fastbandit_core.kernels.top cimport greatest
from fastbandit_core.linear.batch cimport Batch, begin_batch
from fastbandit_core.linear.factor cimport padded
from fastbandit_core.linear.features cimport ANY, SOME, Rows, is_sparse
from fastbandit_core.rng cimport next_bits, normal, seed_stream
from fastbandit_core.state cimport aligned

from fastbandit_core import checks


cdef void branch(const Rng *rng, Py_ssize_t stream, Rng *side) noexcept nogil:
    seed_stream(side, rng.generators.words[0], stream)


cdef int refuse_reward(LinearPosterior posterior, double reward, Py_ssize_t row) except -1 with gil:
    # Apart from the check: a function with Python variables takes the GIL on every call.
    place = "reward" if row < 0 else checks.place("rewards", (row,))
    if not isfinite(reward):
        raise ValueError(f"{place} must be finite, got {reward}")
    raise ValueError(f"{place} must be in [{posterior.low:g}, {posterior.high:g}], got {reward}")


cdef void point(LinearAgent agent, double *out) noexcept nogil:
    """The unit vector with the highest score; any at random, if all score alike."""
    cdef double *weights = &agent.weights[0]
    cdef double peak = 0, square = 0
    cdef Py_ssize_t j
    agent.aim(NULL, 0, &agent.rng)
    for j in range(agent.dim):
        peak = max(peak, abs(weights[j]))
    for j in range(agent.dim):
        out[j] = weights[j] / peak if peak > 0 else normal(&agent.rng)
        square += out[j] * out[j]
    for j in range(agent.dim):
        out[j] *= 1 / sqrt(square)


cdef class LinearAgent(Agent):
    def __dealloc__(self):
        free(self.scores)

    cdef build_on(self, LinearPosterior posterior):
        self.posterior, self.dim = self.adopt("posterior", posterior), posterior.dim
        self.reader = self.adopt("reader", Reader(self.dim))
        self.weights = aligned(padded(self.dim))
        self.keep_rng("sampler", &self.sampler)
        self.draws = self.aims = True
        self.form.dim = self.dim

    cdef int begin(self) except -1 nogil:
        branch(&self.rng, 0, &self.sampler)
        if self.posterior.count == 0:
            self.posterior.begin(&self.rng)
        return 0

    cdef accept(self, const Offer *offer):
        if offer.features == NULL:
            raise ValueError("this agent needs features, and the environment has none")
        if offer.shared:
            raise ValueError("the environment has one context for all arms: use PerArm(agent, n)")
        if offer.dim != self.dim:
            raise ValueError(f"the agent has dim {self.dim}, but the environment has {offer.dim}")
        if offer.sphere and not self.aims:
            raise ValueError("this agent chooses among finitely many options, not on a sphere")

    cdef bint takes(self, double reward) noexcept nogil:
        return self.posterior.low <= reward <= self.posterior.high

    cdef Py_ssize_t choose(self, const Offer *offer) except -1 nogil:
        if offer.sphere:
            point(self, <double *> offer.features)
            return 0
        cdef Py_ssize_t choice = self.try_choice(offer.features, offer.n_options)
        if choice < 0:
            raise ValueError("the features and the weights are too large to multiply")
        return choice

    cdef int learn(self, const Outcome *outcome) except -1 nogil:
        self.check_reward(outcome.reward, -1)
        self.posterior.add(outcome.features, outcome.reward, &self.rng)
        return 0

    cdef double *room_for(self, Py_ssize_t n) except NULL nogil:
        cdef void *grown
        if n > self.room:
            grown = realloc(self.scores, n * sizeof(double))
            if grown == NULL:
                with gil:
                    raise MemoryError
            self.scores, self.room = <double *> grown, n
        return self.scores

    cdef int check_reward(self, double reward, Py_ssize_t row) except -1 nogil:
        return 0 if LinearAgent.takes(self, reward) else refuse_reward(self.posterior, reward, row)

    cdef check_rewards(self, rewards):
        array = checks.numbers("rewards", rewards, 1)
        cdef const double[::1] values = array
        cdef Py_ssize_t row
        for row in range(values.shape[0]):
            self.check_reward(values[row], row)
        return array

    cdef Py_ssize_t try_choice(self, const double *rows, Py_ssize_t n) except -2 nogil:
        cdef double *scores = self.room_for(n)
        cdef Rng before = self.rng
        self.score(rows, n, &self.rng, scores)
        cdef Py_ssize_t choice = self.pick(scores, n, &self.rng)
        if choice < 0:
            self.rng = before
        return choice

    cdef void aim(self, const double *rows, Py_ssize_t n, Rng *rng) noexcept nogil:
        cdef double spread = self.posterior.spread() if self.draws else 0
        self.posterior.weights(spread, rows, n, rng, &self.weights[0])

    cdef void score(self, const double *rows, Py_ssize_t n, Rng *rng, double *out) noexcept nogil:
        self.aim(rows, n, rng)
        kernels.row_dots(rows, n, self.dim, &self.weights[0], out)

    cdef void score_each(
        self, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        if self.draws:
            self.posterior.draw_each(self.posterior.spread(), rows, n, rng, out)
        else:
            self.posterior.predict(rows, n, out)

    cdef Py_ssize_t pick(self, double *scores, Py_ssize_t n, Rng *rng) noexcept nogil:
        return greatest(scores, n, rng)

    cdef int add_chances(self, double *scores, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i, ties = 0, first = kernels.find_top(scores, n, &ties)
        if first < 0:
            return -1
        for i in range(first, n if ties > 1 else first + 1):
            out[i] += (scores[i] == scores[first]) / <double> ties
        return 0

    cdef Py_ssize_t select_sparse(self, features) except -1:
        raise NotImplementedError

    cdef update_sparse(self, str name, X, const double[::1] rewards):
        raise NotImplementedError

    def select(self, features):
        """Choose among options, given one row of features for each. Return the row's position."""
        require_built(self)
        if self.keeps_sparse and is_sparse(features):
            return self.select_sparse(features)
        cdef Rows rows
        held = self.reader.peek("features", features, SOME, &rows)
        cdef Py_ssize_t choice = self.try_choice(rows.data, rows.n)
        if choice < 0:
            self.reader.refuse("features", held)
        return choice

    def direction(self):
        """Choose among all vectors of length one, and return that vector."""
        require_built(self)
        cdef double[::1] out = np.empty(self.dim)
        cdef Offer offer = Offer(1, NULL, &out[0], self.dim, False, True)
        self.accept(&offer)
        self.choose(&offer)
        return out.base

    def probabilities(self, features, draws=20_000):
        """The chance that `select(features)` returns each row now.

        For a rule that samples, it is estimated from `draws` samples, with a standard error of at
        most 0.5 / sqrt(draws). The agent's random stream does not move.
        """
        require_built(self)
        cdef Py_ssize_t _, n_draws = checks.count("draws", draws)
        cdef Rows rows
        held = self.reader.read("features", features, SOME, &rows)
        cdef double[::1] scores = np.empty(rows.n), out = np.zeros(rows.n)
        cdef Rng rng
        branch(&self.rng, 1, &rng)
        cdef double cost = self.posterior.cost + rows.n * self.dim
        n_draws = n_draws if self.draws else 1
        cdef Batch batch = begin_batch(None, n_draws * cost)
        for _ in range(n_draws):
            self.score(rows.data, rows.n, &rng, &scores[0])
            if self.add_chances(&scores[0], rows.n, &out[0]) < 0:
                self.reader.refuse("features", held)
            batch.spend(cost)
        return out.base / n_draws

    def update(self, x, reward):
        """Learn from the reward of an option with features x, however late."""
        require_built(self)
        cdef double value = to_number("reward", reward)
        cdef Rows rows
        self.check_reward(value, -1)
        if self.keeps_sparse and is_sparse(x):
            self.update_sparse("x", x, np.array([value]))
            return
        _held = self.reader.read("x", x, 1, &rows)
        self.posterior.add(rows.data, value, &self.rng)

    def update_many(self, X, rewards):
        """Learn from a batch: all of it, or none if any row is bad. Rows match by position."""
        require_built(self)
        cdef const double[::1] values = self.check_rewards(rewards)
        cdef Py_ssize_t i
        cdef Rows rows
        if self.keeps_sparse and is_sparse(X):
            self.update_sparse("X", X, values)
            return
        _held = self.reader.read("X", X, values.shape[0], &rows)
        prepared = self.posterior.prepare(rows.n)
        cdef Batch batch = begin_batch(self, <double> rows.n * self.posterior.cost)
        self.posterior.defer(prepared)
        try:
            for i in range(rows.n):
                self.posterior.add(rows.data + i * self.dim, values[i], &self.rng)
                batch.spend(self.posterior.cost)
        except BaseException:
            self.posterior.settle(&self.rng)
            batch.undo()
            raise
        self.posterior.settle(&self.rng)

    def predict(self, features):
        """The product of each row with the posterior mean of the weights."""
        require_built(self)
        cdef Rows rows
        _held = self.reader.read("features", features, ANY, &rows)
        cdef double[::1] out = np.empty(rows.n)
        if rows.n > 0:
            self.posterior.predict(rows.data, rows.n, &out[0])
        return out.base

    def sample(self, n=1):
        """Draw n sets of weights from the posterior, one to a row. No later choice changes."""
        require_built(self)
        n = checks.count("n", n, 0)
        checks.cells("the sample", n * self.dim)
        cdef double[:, ::1] out = np.empty((n, self.dim))
        cdef Batch batch = begin_batch(None, n * self.posterior.cost)
        cdef double spread = self.posterior.spread()
        cdef Py_ssize_t i
        for i in range(out.shape[0]):
            self.posterior.weights(spread, NULL, 0, &self.sampler, &self.weights[0])
            memcpy(&out[i, 0], &self.weights[0], self.dim * sizeof(double))
            batch.spend(self.posterior.cost)
        return out.base

    def covariance(self):
        """The posterior covariance of the weights."""
        require_built(self)
        checks.cells("the covariance", self.dim * self.dim)
        root = self.posterior.root()
        return root @ root.T

    def _seed(self):
        """A seed for an agent made from this one."""
        require_built(self)
        cdef Rng rng
        branch(&self.rng, 2, &rng)
        return next_bits(&rng)

    @property
    def mean(self):
        """The posterior mean of the weights."""
        require_built(self)
        cdef double[::1] out = np.empty(self.dim)
        self.posterior.weights(0, NULL, 0, NULL, &out[0])
        return out.base

    @property
    def sigma(self):
        """The noise's standard deviation, as given or as learned so far."""
        require_built(self)
        return self.posterior.sigma or sqrt(self.posterior.noise_variance())

    @property
    def count(self):
        """How many rewards it has had."""
        require_built(self)
        return self.posterior.count
