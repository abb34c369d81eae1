"""The calls that every linear agent has."""

import numpy as np

from libc.math cimport sqrt
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from fastbandit_core.actor cimport require_built
from fastbandit_core.agent cimport Agent, Offer, Outcome
from fastbandit_core.finite.arms cimport Arms
from fastbandit_core.kernels.table cimport kernels
from fastbandit_core.linear.ballot cimport Rule, pick, refuse_overflow, with_share
from fastbandit_core.linear.base cimport branch
from fastbandit_core.linear.batch cimport Batch, begin_reading
from fastbandit_core.linear.factor cimport padded
from fastbandit_core.linear.features cimport ANY, SOME, Rows, is_sparse
from fastbandit_core.linear.joint cimport JointNormal
from fastbandit_core.rng cimport is_sound, next_bits, normal
from fastbandit_core.state cimport address, aligned

from fastbandit_core import checks

cdef Py_ssize_t MOST_LOADINGS = 2 * 10**7  # past which draws are made one by one, in no memory
FINITE_ONLY = "this agent chooses among finitely many options, not on a sphere"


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
    cdef const double *rows  # of the options on offer
    cdef object held

    cdef void score(self, Rng *rng) noexcept:
        self.agent.score(self.rows, self.n, rng, self.scores)

    cdef JointNormal law(self, Py_ssize_t draws):
        cdef LinearPosterior posterior = self.agent.posterior
        cdef Py_ssize_t dim = posterior.dim, depth = posterior.n_normals
        if not 0 < depth <= 8 * draws + 64 or self.n * (depth + 32) > MOST_LOADINGS:
            return None
        cdef JointNormal law = JointNormal(self.n, depth)
        held = np.zeros((dim, law.stride))
        cdef double *root = <double *> address(held)
        posterior.unfold(root, law.stride)
        posterior.ungauge(posterior.reach(), self.rows, self.n, root, law.stride)
        posterior.predict(self.rows, self.n, law.centres)
        kernels.product(self.rows, self.n, dim, dim, root, law.stride, law.loadings)
        return law.if_tame()


cdef class LinearAgent(FeatureAgent):
    def __init__(self, seed=None, **settings):
        Agent.__init__(self, seed, **settings)
        self.unseeded = seed is None

    def __dealloc__(self):
        free(self.scores)

    cdef build_on(self, LinearPosterior posterior):
        self.build_reader(self.adopt("posterior", posterior), &posterior.own)
        self.weights = aligned(padded(self.dim))
        self.keep_rng("sampler", &self.sampler)
        self.keep_count("unseeded", &self.unseeded)
        self.min_share = self.settings["min_share"]
        self.random, self.aims = True, self.min_share == 0

    cdef int begin(self) except -1 nogil:
        branch(&self.rng, 0, &self.sampler)
        self.unseeded = False
        if self.posterior.count == 0:
            self.posterior.begin(&self.rng)
        return 0

    cdef int vet(self) except -1:
        FeatureAgent.vet(self)
        return self.require("sampler", is_sound(&self.sampler))

    cdef accept(self, const Offer *offer):
        if offer.features == NULL:
            raise ValueError("this agent needs features, and the environment has none")
        if offer.shared:
            raise ValueError("the environment has one context for all arms: use PerArm(agent, n)")
        FeatureAgent.accept(self, offer)
        if offer.sphere and not self.aims:
            raise ValueError(FINITE_ONLY)

    cdef Py_ssize_t choose(self, const Offer *offer) except -1 nogil:
        if offer.sphere:
            point(self, <double *> offer.features)
            return 0
        cdef Py_ssize_t choice = self.try_choice(offer.features, offer.n_options)
        return choice if choice >= 0 else refuse_overflow()

    cdef double *room_for(self, Py_ssize_t n) except NULL nogil:
        cdef void *grown
        if n > self.room:
            grown = realloc(self.scores, n * sizeof(double))
            if grown == NULL:
                with gil:
                    raise MemoryError
            self.scores, self.room = <double *> grown, n
        return self.scores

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

    cdef Ballot ballot(self, features, available, k):
        cdef RowBallot ballot = RowBallot()
        cdef Rows rows
        cdef bint had_names = self.reader.digests[0] != 0
        ballot.held = self.reader.read("features", features, SOME, &rows)
        try:
            self.open(ballot, rows.n, available, k)
        except BaseException:
            if not had_names:
                self.reader.digests[:] = 0
            raise
        ballot.agent, ballot.rows = self, rows.data
        ballot.cost = self.posterior.cost + ballot.n * self.dim
        if ballot.n == rows.n:
            return ballot
        offered = np.empty((ballot.n, self.dim))
        cdef double *out = <double *> address(offered)
        cdef Py_ssize_t i, size = self.dim * sizeof(double)
        for i in range(ballot.n):
            memcpy(out + i * self.dim, rows.data + ballot.positions[i] * self.dim, size)
        ballot.rows, ballot.held = out, offered
        return ballot

    cdef open(self, Ballot ballot, Py_ssize_t total, available, k):
        cdef Arms names = self.names
        if names is None or names.n != total:
            names = self.names = Arms(total)
        ballot.open(names, available, k)
        ballot.rule, ballot.random = self.rule, self.random
        with_share(&ballot.rule, self.min_share, ballot.n)

    cdef void aim(self, const double *rows, Py_ssize_t n, Rng *rng) noexcept nogil:
        cdef double spread = self.posterior.reach() if self.random else 0
        self.posterior.weights(spread, rows, n, rng, &self.weights[0])

    cdef void score(self, const double *rows, Py_ssize_t n, Rng *rng, double *out) noexcept nogil:
        self.aim(rows, n, rng)
        kernels.row_dots(rows, n, self.dim, &self.weights[0], out)

    cdef void score_each(
        self, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        if self.random:
            self.posterior.draw_each(self.posterior.reach(), rows, n, rng, out)
        else:
            self.posterior.predict(rows, n, out)

    cdef update_sparse(self, str name, X, const double *rewards, Py_ssize_t n):
        raise NotImplementedError

    def select(self, features, available=None):
        """Choose among options, given one row of features for each. Return the row's position.

        `available` lists the positions that may be chosen.
        """
        require_built(self)
        if available is not None or (self.keeps_sparse and is_sparse(features)):
            return self.ballot(features, available, None).select(&self.rng)
        cdef Rows rows
        held = self.reader.peek("features", features, SOME, &rows)
        cdef Py_ssize_t choice = self.try_choice(rows.data, rows.n)
        if choice < 0:
            self.reader.refuse("features", held)
        return choice

    def decide(self, features, available=None, draws=256):
        """Choose as `select` does. Return the position and a probability to log with it.

        For a rule that samples, that is the choice's share of `draws` samples: an estimate that
        leaves inverse propensity weighting unbiased. It is exact where the scores are normal and
        only two options have a chance.
        """
        return self.decision(features, available, draws)

    def select_top(self, features, k, available=None):
        """Choose k distinct rows at once, best first: for a rule that samples, by one draw."""
        return self.slate(features, available, k)

    def direction(self):
        """Choose among all vectors of length one, and return that vector."""
        require_built(self)
        if not self.aims:
            raise ValueError(FINITE_ONLY)
        out = np.empty(self.dim)
        point(self, <double *> address(out))
        return out

    def probabilities(self, features, available=None, draws=20_000):
        """The chance that `select(features, available)` returns each row now.

        For a rule that samples, it is estimated from `draws` samples, with a standard error of at
        most 0.5 / sqrt(draws). The agent's random stream does not move.
        """
        return self.chances(features, available, draws)

    def update(self, x, reward, probability=None):
        """Learn from the reward of an option with features x, however late.

        `probability` is the one that `decide` gave. It is checked, and not needed.
        """
        require_built(self)
        cdef Outcome outcome = self.read_reward(reward, probability)
        cdef Rows rows
        if self.keeps_sparse and is_sparse(x):
            self.update_sparse("x", x, &outcome.reward, 1)
            return
        _held = self.reader.read("x", x, 1, &rows)
        outcome.features = rows.data
        if self.is_quick(&outcome):
            self.posterior.add(rows.data, outcome.reward, &self.rng)
            return
        with self.lock:
            self.teach(NULL, rows, &outcome.reward)

    def update_many(self, X, rewards, probabilities=None):
        """Learn from a batch: all of it, or none if any row is bad. Rows match by position."""
        require_built(self)
        cdef const double[::1] values = self.read_rewards(rewards, probabilities)
        cdef Py_ssize_t n = values.shape[0]
        cdef Rows rows
        if self.keeps_sparse and is_sparse(X):
            self.update_sparse("X", X, &values[0] if n > 0 else NULL, n)
            return
        _held = self.reader.read("X", X, n, &rows)
        if n > 0:
            with self.lock:
                self.teach(NULL, rows, &values[0])

    def predict(self, features):
        """Each row's mean reward, at the posterior mean of the weights."""
        require_built(self)
        cdef Rows rows
        _held = self.reader.read("features", features, ANY, &rows)
        out = np.empty(rows.n)
        self.posterior.predict(rows.data, rows.n, <double *> address(out))
        return self._link(out)

    def _link(self, products):
        return products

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
