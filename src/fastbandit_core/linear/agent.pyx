"""The calls that every linear agent has."""

import numpy as np

from libc.math cimport isfinite, sqrt
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from fastbandit_core.actor cimport require_built
from fastbandit_core.agent cimport Offer, Outcome, check_probabilities, check_probability, to_number
from fastbandit_core.finite.arms cimport Arms
from fastbandit_core.kernels.table cimport kernels
from fastbandit_core.linear.ballot cimport pick
from fastbandit_core.linear.batch cimport Batch, begin_reading
from fastbandit_core.linear.factor cimport padded
from fastbandit_core.linear.features cimport ANY, SOME, Rows, is_sparse
from fastbandit_core.linear.teaching cimport stall_of, take_batch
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


cdef int with_share(Rule *rule, double share, Py_ssize_t n) except -1 nogil:
    if share > 1.0 / n:
        return refuse_share(share, n)
    rule.explore = max(rule.explore, share * n)
    return 0


cdef int refuse_share(double share, Py_ssize_t n) except -1 with gil:
    raise ValueError(f"min_share must be at most 1 / {n} with {n} options, got {share!r}")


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


cdef class RowBallot(Ballot):
    cdef LinearAgent agent
    cdef const double[:, ::1] rows

    cdef void score(self, Rng *rng) noexcept:
        self.agent.score(&self.rows[0, 0], self.n, rng, &self.scores[0])


cdef class LinearAgent(Agent):
    def __init__(self, seed=None, **settings):
        Agent.__init__(self, seed, **settings)
        self.unseeded = seed is None

    def __dealloc__(self):
        free(self.scores)

    cdef build_on(self, LinearPosterior posterior):
        self.posterior, self.dim = self.adopt("posterior", posterior), posterior.dim
        self.reader = self.adopt("reader", Reader(self.dim))
        self.weights = aligned(padded(self.dim))
        self.keep_rng("sampler", &self.sampler)
        self.keep_count("unseeded", &self.unseeded)
        self.min_share = checks.real("min_share", self.settings["min_share"], 0, 1)
        self.settings["min_share"] = self.min_share
        self.draws, self.aims = True, self.min_share == 0
        self.form.dim = self.dim

    cdef int begin(self) except -1 nogil:
        branch(&self.rng, 0, &self.sampler)
        self.unseeded = False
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
        cdef Rule rule = self.rule
        if self.min_share > 0:
            with_share(&rule, self.min_share, n)
        cdef Rng before = self.rng
        self.score(rows, n, &self.rng, scores)
        cdef Py_ssize_t choice = pick(&rule, scores, n, &self.rng)
        if choice < 0:
            self.rng = before
        return choice

    cdef Ballot ballot(self, features, available, k=1):
        if self.keeps_sparse and is_sparse(features):
            return self.sparse_ballot(features, available, k)
        cdef RowBallot ballot = RowBallot()
        cdef Rows rows
        cdef bint had_names = self.reader.digests[0] != 0
        held = self.reader.read("features", features, SOME, &rows).reshape(rows.n, self.dim)
        try:
            self.open(ballot, rows.n, available, k)
        except BaseException:
            if not had_names:
                self.reader.digests[:] = 0
            raise
        ballot.agent, ballot.rows = self, held[ballot.positions] if ballot.n < rows.n else held
        ballot.cost = self.posterior.cost + ballot.n * self.dim
        return ballot

    cdef open(self, Ballot ballot, Py_ssize_t total, available, k):
        ballot.open(Arms(total), available, k)
        ballot.rule, ballot.draws = self.rule, self.draws
        with_share(&ballot.rule, self.min_share, ballot.n)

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

    cdef Ballot sparse_ballot(self, features, available, k):
        raise NotImplementedError

    cdef update_sparse(self, str name, X, const double[::1] rewards):
        raise NotImplementedError

    def select(self, features, available=None):
        """Choose among options, given one row of features for each. Return the row's position.

        `available` lists the positions that may be chosen.
        """
        require_built(self)
        if available is not None or (self.keeps_sparse and is_sparse(features)):
            return self.ballot(features, available).select(&self.rng)
        cdef Rows rows
        held = self.reader.peek("features", features, SOME, &rows)
        cdef Py_ssize_t choice = self.try_choice(rows.data, rows.n)
        if choice < 0:
            self.reader.refuse("features", held)
        return choice

    def decide(self, features, available=None, draws=256):
        """Choose as `select` does. Return the position and a probability to log with it.

        For a rule that samples, that is the choice's share of `draws` samples: an estimate that
        leaves inverse propensity weighting unbiased.
        """
        require_built(self)
        draws = checks.count("draws", draws)
        return self.ballot(features, available).decide(draws, &self.rng)

    def select_top(self, features, k, available=None):
        """Choose k distinct rows at once, best first: for a rule that samples, by one draw."""
        require_built(self)
        return self.ballot(features, available, k).top(&self.rng)

    def direction(self):
        """Choose among all vectors of length one, and return that vector."""
        require_built(self)
        cdef double[::1] out = np.empty(self.dim)
        cdef Offer offer = Offer(1, NULL, &out[0], self.dim, False, True)
        self.accept(&offer)
        self.choose(&offer)
        return out.base

    def probabilities(self, features, available=None, draws=20_000):
        """The chance that `select(features, available)` returns each row now.

        For a rule that samples, it is estimated from `draws` samples, with a standard error of at
        most 0.5 / sqrt(draws). The agent's random stream does not move.
        """
        require_built(self)
        draws = checks.count("draws", draws)
        cdef Rng rng
        branch(&self.rng, 1, &rng)
        return self.ballot(features, available).chances(draws, &rng)

    def update(self, x, reward, probability=None):
        """Learn from the reward of an option with features x, however late.

        `probability` is the one that `decide` gave. It is checked, and not needed.
        """
        require_built(self)
        cdef double value = to_number("reward", reward)
        cdef Rows rows
        self.check_reward(value, -1)
        if probability is not None:
            check_probability(probability)
        if self.keeps_sparse and is_sparse(x):
            self.update_sparse("x", x, np.array([value]))
            return
        _held = self.reader.read("x", x, 1, &rows)
        if self.posterior.own.batch == NULL and stall_of(self.posterior, rows.data, value, 1) == 0:
            self.posterior.add(rows.data, value, &self.rng)
            return
        with self.lock:
            take_batch(self, &self.posterior.own, [self.posterior], NULL, rows, &value, 0)

    def update_many(self, X, rewards, probabilities=None):
        """Learn from a batch: all of it, or none if any row is bad. Rows match by position."""
        require_built(self)
        cdef const double[::1] values = self.check_rewards(rewards)
        cdef Rows rows
        check_probabilities(probabilities, values.shape[0])
        if self.keeps_sparse and is_sparse(X):
            self.update_sparse("X", X, values)
            return
        _held = self.reader.read("X", X, values.shape[0], &rows)
        if rows.n > 0:
            with self.lock:
                take_batch(self, &self.posterior.own, [self.posterior], NULL, rows, &values[0], 0)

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
        cdef Batch batch = begin_reading(n * self.posterior.cost)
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

    def _ordered(self, features):
        """The features as a clean array, with named columns in this agent's order."""
        require_built(self)
        cdef Rows rows
        return self.reader.read("features", features, ANY, &rows)

    def _seed(self):
        """A seed for an agent made from this one."""
        require_built(self)
        if self.unseeded:
            return None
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
