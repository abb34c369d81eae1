"""The calls that every linear agent has."""

import numpy as np

from libc.float cimport DBL_MAX
from libc.math cimport sqrt
from libc.string cimport memcpy

from fastbandit_core.base.component cimport require_built
from fastbandit_core.agent cimport Agent, Outcome
from fastbandit_core.base.arrays cimport address, aligned
from fastbandit_core.base.arms cimport Arms
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.linear.action_distribution cimport with_share
from fastbandit_core.linear.base cimport branch
from fastbandit_core.base.interrupts cimport InterruptGuard, guard_reading
from fastbandit_core.numerics.ud_covariance cimport padded
from fastbandit_core.base.features cimport ANY, SOME, Rows, is_sparse
from fastbandit_core.numerics.joint_normal cimport LANES
from fastbandit_core.linear.row_ballot cimport RowBallot
from fastbandit_core.rng cimport Rng, next_bits

from fastbandit_core.base import checks


cdef class LinearAgent(Scorer):
    def __init__(self, seed=None, **settings):
        Agent.__init__(self, seed, **settings)
        self.unseeded = seed is None

    cdef ActionDistribution ballot(self, features, available, k):
        cdef RowBallot ballot = RowBallot()
        cdef Rows rows
        cdef bint had_names = self.reader.digests[0] != 0
        ballot.held = self.reader.peek("features", features, SOME, &rows, False)
        try:
            self.open(ballot, rows.n, available, k)
        except BaseException:
            if not had_names:
                self.reader.digests[:] = 0
            raise
        ballot.offer(self, features, rows)
        return ballot

    cdef open(self, ActionDistribution ballot, Py_ssize_t total, available, k):
        cdef Arms names = self.names
        if names is None or names.n != total:
            names = self.names = Arms(total)
        ballot.open(names, available, k)
        ballot.rule, ballot.random = self.rule, self.random
        with_share(&ballot.rule, self.min_share, ballot.n)

    cdef link(self, products):
        return products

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
        _held = self.reader.peek("features", features, SOME, &rows, self.takes_any_layout())
        cdef Py_ssize_t choice = self.try_rows(rows)
        if choice < 0:
            self.reader.refuse("features", features)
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
        self.require_aim()
        out = np.empty(self.dim)
        self.point(<double *> address(out))
        return out

    def probabilities(self, features, available=None, draws=20_000):
        """The chance that `select(features, available)` returns each row now.

        Where `decide` is not exact, it is estimated from `draws` samples, with a standard error of
        at most 0.5 / sqrt(draws). The agent's random stream does not move.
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
        _held = self.reader.peek("features", features, ANY, &rows, True)
        products = np.empty(rows.n)
        cdef double *out = <double *> address(products)
        cdef double *weights = &self.weights[0]
        self.posterior.weights(0, NULL, 0, NULL, weights)
        kernels.table_dots(rows.data, rows.single, rows.by_column, rows.n, self.dim, weights, out)
        if not kernels.all_within(out, rows.n, DBL_MAX):
            self.reader.refuse("features", features)
        return self.link(products)

    def sample(self, n=1):
        """Draw n sets of weights from the posterior, one to a row. No later choice changes."""
        require_built(self)
        n = checks.count("n", n, 0)
        checks.cells("the sample", n * self.dim)
        draws, held = np.empty((n, self.dim)), aligned(padded(self.dim) * LANES * (n >= LANES))
        cdef double *out = <double *> address(draws)
        cdef double *lanes = <double *> address(held)
        cdef InterruptGuard batch = guard_reading(n * self.posterior.cost)
        cdef double spread = self.posterior.spread()
        cdef Py_ssize_t i, j, dim = self.dim, together = n - n % LANES
        for i in range(<Py_ssize_t> n):
            if i >= together:
                self.posterior.weights(spread, NULL, 0, &self.sampler, &self.weights[0])
                memcpy(out + i * dim, &self.weights[0], dim * sizeof(double))
            else:
                if i % LANES == 0:
                    self.posterior.many_weights(spread, NULL, 0, &self.sampler, lanes)
                for j in range(dim):
                    out[i * dim + j] = lanes[j * LANES + i % LANES]
            batch.poll(self.posterior.cost)
        return draws

    def covariance(self):
        """The posterior covariance of the weights."""
        require_built(self)
        checks.cells("the covariance", self.dim * self.dim)
        return self.posterior.covariance()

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
