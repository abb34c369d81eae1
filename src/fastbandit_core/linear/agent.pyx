"""An agent that chooses among rows of features by one posterior."""

import numpy as np

from libc.float cimport DBL_MAX
from libc.math cimport sqrt
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from fastbandit_core.agent cimport Offer, Outcome
from fastbandit_core.base.arms cimport Arms
from fastbandit_core.base.arrays cimport address, aligned
from fastbandit_core.base.component cimport require_built
from fastbandit_core.base.features cimport ANY, SOME, SparseRows, is_sparse
from fastbandit_core.base.interrupts cimport InterruptGuard, guard_reading
from fastbandit_core.linear.action_distribution cimport (
    Exploration, apply_min_share, choose_by_score, explore_or, refuse_overflow
)
from fastbandit_core.linear.base cimport branch
from fastbandit_core.linear.particle_posterior cimport ParticlePosterior
from fastbandit_core.linear.row_distribution cimport (
    RowDistribution, SparseRowDistribution, draw_best_rows
)
from fastbandit_core.numerics.joint_normal cimport LANES
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.moments cimport Moments
from fastbandit_core.numerics.ud_covariance cimport padded
from fastbandit_core.rng cimport NORMAL, normal

from fastbandit_core.base import checks
from fastbandit_core.base.columns import order_priors


cdef inline bint takes_any_layout(LinearAgent agent) noexcept:
    """Return whether weights can be found without the rows, from which new features are scaled."""
    return agent.scorer.is_linear and agent.posterior.own.n_unseen == 0


cdef int grow_scores(LinearAgent agent, Py_ssize_t n) except -1 nogil:
    cdef void *grown = realloc(agent.scores, n * sizeof(double))
    if grown == NULL:
        with gil:
            raise MemoryError
    agent.scores, agent.capacity = <double *> grown, n
    return 0


cdef class LinearAgent(FeatureAgent):
    def __dealloc__(self):
        free(self.scores)

    def _make_parts(self, settings):
        """Return a new posterior and a scorer, which check their settings and clean them."""
        raise TypeError(f"{type(self).__name__} is only a base for the linear agents")

    cdef build(self):
        columns = order_priors(self.settings)
        posterior, scorer = self._make_parts(self.settings)
        self.set_parts(self.keep_part("posterior", posterior), scorer)
        self.reader.expect(columns)
        self.min_share = self.settings["min_share"]
        self.weights = aligned(padded(self.dim))
        self.keep_rng("sampler", &self.sampler)

    cdef int begin(self) except -1 nogil:
        branch(&self.rng, 0, &self.sampler)
        if self.posterior.own.tally.count == 0:
            self.posterior.begin(&self.rng)
        return 0

    cdef accept(self, const Offer *offer):
        if offer.features == NULL:
            raise ValueError("this agent needs features, and the environment has none")
        if offer.shared:
            raise ValueError("the environment has one context for all arms: use PerArm(agent, n)")
        FeatureAgent.accept(self, offer)
        if offer.sphere:
            self.require_direction()

    cdef require_direction(self):
        cdef Exploration exploration = self.scorer.exploration
        if exploration.epsilon or exploration.temperature or self.min_share or (
            not self.scorer.is_linear
        ):
            raise ValueError("this agent chooses among finitely many options, not on a sphere")

    cdef Py_ssize_t choose(self, const Offer *offer) except -1 nogil:
        if offer.sphere:
            self.choose_direction(<double *> offer.features)
            return 0
        cdef Rows rows = Rows(offer.features, offer.n_options, False, False)
        cdef Py_ssize_t choice = LinearAgent.try_choice(self, rows)
        return choice if choice >= 0 else refuse_overflow()

    cdef Py_ssize_t try_choice(self, Rows rows) except -2 nogil:
        cdef double *weights = &self.weights[0]
        cdef Exploration exploration = self.scorer.exploration
        if rows.n > self.capacity:
            grow_scores(self, rows.n)
        if self.min_share > 0:
            apply_min_share(&exploration, self.min_share, rows.n)
        # A refusal puts the stream back. If the normals in stock will do, only their count changes.
        cdef Rng before
        cdef Py_ssize_t left = self.rng.left[<int> NORMAL]
        cdef bint stocked = exploration.temperature == 0 and (
            not self.scorer.random_scores or 0 < self.posterior.n_normals <= left
        )
        if not stocked:
            memcpy(&before, &self.rng, sizeof(Rng))
        if rows.single or rows.by_column:
            self.scorer.find_weights(self.posterior, NULL, 0, &self.rng, weights)
            kernels.table_dots(
                rows.data, rows.single, rows.by_column, rows.n, self.dim, weights, self.scores
            )
        else:
            self.scorer.score(self.posterior, rows.data, rows.n, &self.rng, weights, self.scores)
        cdef Py_ssize_t choice = choose_by_score(&exploration, self.scores, rows.n, &self.rng)
        if choice < 0 and stocked:
            self.rng.left[<int> NORMAL] = left
        elif choice < 0:
            self.rng = before
        return choice

    cdef int choose_lanes(
        self, const double *rows, Py_ssize_t n, double *work, Py_ssize_t *out
    ) except -1:
        cdef Exploration exploration = self.scorer.exploration
        cdef Py_ssize_t lane
        apply_min_share(&exploration, self.min_share, n)
        if not draw_best_rows(self.posterior, rows, n, &self.rng, work, out):
            refuse_overflow()
        for lane in range(LANES):
            out[lane] = explore_or(&exploration, out[lane], n, &self.rng)
        return 0

    cdef void choose_direction(self, double *out) noexcept nogil:
        """Write the unit vector with the highest score, or a random one if all score alike."""
        cdef double peak = 0, square = 0
        cdef Py_ssize_t j
        self.scorer.find_weights(self.posterior, NULL, 0, &self.rng, &self.weights[0])
        for j in range(self.dim):
            peak = max(peak, abs(self.weights[j]))
        for j in range(self.dim):
            out[j] = self.weights[j] / peak if peak > 0 else normal(&self.rng)
            square += out[j] * out[j]
        for j in range(self.dim):
            out[j] *= 1 / sqrt(square)

    cdef ActionDistribution distribution(self, features, available, k):
        cdef SparseRowDistribution sparse
        if self.posterior.keeps_sparse and is_sparse(features):
            sparse = SparseRowDistribution()
            sparse.posterior = <ParticlePosterior> self.posterior
            sparse.rows = SparseRows(self.reader, "features", features, SOME)
            self.offer_rows(sparse, sparse.rows.n, available, k)
            sparse.rows.keep(sparse.positions, sparse.n)
            sparse.cost = sparse.rows.n_entries + sparse.n + 10.0
            sparse.cost *= sparse.posterior.particles.width
            return sparse
        cdef RowDistribution dense = RowDistribution()
        cdef Rows rows
        cdef bint had_names = self.reader.digests[0] != 0
        dense.owner = self.reader.peek_rows("features", features, SOME, &rows, False)
        try:
            self.offer_rows(dense, rows.n, available, k)
        except BaseException:
            if not had_names:  # A refused call must not fix the order of the columns.
                self.reader.digests[:] = 0
            raise
        dense.posterior, dense.scorer, dense.reader = self.posterior, self.scorer, self.reader
        dense.weights, dense.given = &self.weights[0], features
        dense.set_rows(rows, takes_any_layout(self))
        return dense

    cdef offer_rows(self, ActionDistribution distribution, Py_ssize_t n_rows, available, k):
        cdef Arms names = self.names
        if names is None or names.n != n_rows:
            names = self.names = Arms(n_rows)
        distribution.offer(names, available, k)
        distribution.exploration = self.scorer.exploration
        distribution.random_scores = self.scorer.random_scores
        apply_min_share(&distribution.exploration, self.min_share, distribution.n)

    def select(self, features, available=None):
        """Choose among options, given one row of features for each. Return the row's position.

        `available` lists the positions that may be chosen.
        """
        require_built(self)
        if available is not None or (self.posterior.keeps_sparse and is_sparse(features)):
            return self.distribution(features, available, None).select(&self.rng)
        cdef Rows rows
        _owner = self.reader.peek_rows("features", features, SOME, &rows, takes_any_layout(self))
        cdef Py_ssize_t choice = self.try_choice(rows)
        if choice < 0:
            self.reader.refuse("features", features)
        return choice

    def decide(self, features, available=None, draws=256):
        """Choose as `select` does. Return the position and a probability to log with it.

        For a rule that samples, that is the choice's share of `draws` samples: an estimate that
        leaves inverse propensity weighting unbiased. It is exact where the scores are normal and
        only two options can be chosen.
        """
        return self.decision(features, available, draws)

    def select_top(self, features, k, available=None):
        """Choose k distinct rows at once, best first: for a rule that samples, by one draw."""
        return self.slate(features, available, k)

    def direction(self):
        """Choose among all vectors of length one, and return that vector."""
        require_built(self)
        self.require_direction()
        out = np.empty(self.dim)
        self.choose_direction(<double *> address(out))
        return out

    def probabilities(self, features, available=None, draws=20_000):
        """The probability that `select(features, available)` returns each row now.

        Where `decide` is not exact, it is estimated from `draws` samples, with a standard error of
        at most 0.5 / sqrt(draws). The agent's random stream does not move.
        """
        return self.choice_probabilities(features, available, draws)

    def update(self, x, reward, probability=None):
        """Learn from the reward of an option with features x, however late.

        `probability` is the one that `decide` gave. It is checked, and not needed.
        """
        require_built(self)
        cdef Outcome outcome = self.read_reward(reward, probability)
        cdef Rows rows
        batch = self.read_batch("x", x, 1, &rows)
        outcome.features = rows.data
        if rows.data != NULL and self.is_quick(&outcome):
            self.posterior.add(rows.data, outcome.reward, &self.rng)
            return
        with self.lock:
            self.learn_batch(NULL, batch, rows, &outcome.reward)

    def update_many(self, X, rewards, probabilities=None):
        """Learn from a batch: all of it, or none if any row is bad. Rows match by position."""
        require_built(self)
        cdef const double[::1] values = self.read_rewards(rewards, probabilities)
        cdef Py_ssize_t n = values.shape[0]
        cdef Rows rows
        batch = self.read_batch("X", X, n, &rows)
        if n > 0:
            with self.lock:
                self.learn_batch(NULL, batch, rows, &values[0])

    def predict(self, features):
        """Each row's mean reward, at the posterior mean of the weights."""
        require_built(self)
        if is_sparse(features):
            sparse = SparseRows(self.reader, "features", features, ANY)
            return self.posterior.inverse_link(self.posterior.predict_sparse(sparse).ravel())
        cdef Rows rows
        _owner = self.reader.peek_rows("features", features, ANY, &rows, True)
        products = np.empty(rows.n)
        cdef double *out = <double *> address(products)
        cdef double *weights = &self.weights[0]
        self.posterior.mean_weights(weights)
        kernels.table_dots(rows.data, rows.single, rows.by_column, rows.n, self.dim, weights, out)
        if not kernels.all_within(out, rows.n, DBL_MAX):
            self.reader.refuse("features", features)
        return self.posterior.inverse_link(products)

    def sample(self, n=1):
        """Draw n sets of weights from the posterior, one to a row. No later choice changes."""
        require_built(self)
        n = checks.count("n", n, 0)
        checks.cells("the sample", n * self.dim)
        draws, work = np.empty((n, self.dim)), aligned(padded(self.dim) * LANES * (n >= LANES))
        cdef double *out = <double *> address(draws)
        cdef double *lanes = <double *> address(work)
        cdef InterruptGuard guard = guard_reading(n * self.posterior.cost)
        cdef double scale = self.posterior.draw_scale()
        cdef Py_ssize_t i, j, dim = self.dim, together = n - n % LANES
        for i in range(<Py_ssize_t> n):
            if i >= together:
                self.posterior.draw_weights(scale, NULL, 0, &self.sampler, &self.weights[0])
                memcpy(out + i * dim, &self.weights[0], dim * sizeof(double))
            else:
                if i % LANES == 0:
                    self.posterior.draw_weights_lanes(scale, NULL, 0, &self.sampler, lanes)
                for j in range(dim):
                    out[i * dim + j] = lanes[j * LANES + i % LANES]
            guard.poll(self.posterior.cost)
        return draws

    def covariance(self):
        """The posterior covariance of the weights."""
        require_built(self)
        checks.cells("the covariance", self.dim * self.dim)
        return self.posterior.covariance()

    def _learned(self):
        """Return the arrays that a History reads."""
        require_built(self)
        cdef Moments rewards = self.posterior.own.tally.rewards
        return ([self.count], [self.mean, rewards.mean, rewards.m2]) if self.count else None

    @property
    def _posterior(self):
        require_built(self)
        return self.posterior

    @property
    def mean(self):
        """The posterior mean of the weights."""
        require_built(self)
        cdef double[::1] out = np.empty(self.dim)
        self.posterior.mean_weights(&out[0])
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
        return self.posterior.own.tally.count
