"""PerArm's calls."""

import copy

import numpy as np

cimport numpy as cnp
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, isfinite
from libc.stdint cimport int64_t

from fastbandit_core.base.component cimport require_built
from fastbandit_core.agent cimport Offer, Outcome
from fastbandit_core.base.arrays cimport address, aligned
from fastbandit_core.base.arms cimport Arms
from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.finite.quadrature cimport probabilities_best
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.linear.agent cimport LinearAgent
from fastbandit_core.linear.action_distribution cimport ActionDistribution, or_any, pick, refuse_overflow
from fastbandit_core.base.interrupts cimport InterruptGuard, guard_reading
from fastbandit_core.numerics.ud_covariance cimport padded
from fastbandit_core.base.features cimport ANY, Rows
from fastbandit_core.linear.base cimport branch
from fastbandit_core.linear.panel cimport Panel
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.numerics.moments cimport Moments
from fastbandit_core.models.normal cimport NormalPosterior
from fastbandit_core.rng cimport Rng
from fastbandit_core.base.state cimport copy_state

from fastbandit_core.base import checks

cnp.import_array()
cdef Py_ssize_t MAX_CELLS = checks.MAX_CELLS


cdef enum:
    TILE = 64    # contexts scored together, while an arm's factor is in the cache
    STRIDE = 72  # between the arms' scores: an odd number of cache lines
    BAND = 32    # contexts predicted together


cdef class ArmBallot(ActionDistribution):
    cdef Panel panel
    cdef Offer offer
    cdef object context  # owns the offer's features

    cdef void score(self, Rng *rng) noexcept:
        self.panel.score(&self.offer, rng, self.scores)

    cdef bint integrate(self) except -1:
        """The arms' scores are independent. Where they are normal, quadrature gives the chances."""
        if self.panel.laws is None:
            self.panel.laws = NormalPosterior(self.panel.n_arms, 1, 0.0, 1.0)
        cdef NormalPosterior laws = self.panel.laws
        cdef LinearPosterior posterior
        cdef const double *context = self.panel.pad(self.offer.features)
        cdef double least = INFINITY, greatest = 0
        cdef Py_ssize_t i, arm
        for i in range(self.n):
            arm = self.positions[i]
            posterior = <LinearPosterior> self.panel.posterior_of(arm)
            laws.centres[arm] = posterior.centre(context)
            laws.deviations[arm] = posterior.deviation(context) * posterior.reach()
            if not isfinite(laws.centres[arm] + laws.deviations[arm]):
                return False
            least, greatest = min(least, laws.deviations[arm]), max(greatest, laws.deviations[arm])
        if least == greatest == 0:  # a context of zeros
            self.random = False
            return True
        if least <= 1e-10 * greatest:  # not normal, or too narrow for the quadrature to see
            return False
        probabilities_best(laws, self.positions, self.n, 1, self.odds)
        return True


cdef int choose_tile(
    Panel panel, const double *contexts, Py_ssize_t n, tile, Py_ssize_t *out
) except -1:
    """The tile has a row of scores for each arm, and then a zero for each."""
    cdef Py_ssize_t arm, i, n_arms = panel.n_arms
    cdef Py_ssize_t tops[TILE]
    cdef double *scores = <double *> address(tile)
    for arm in range(n_arms):
        (<LinearAgent> panel.members[arm]).score_each(
            contexts, n, &panel.rng, scores + arm * STRIDE
        )
    if not kernels.all_within(scores, n_arms * STRIDE, DBL_MAX):
        refuse_overflow()
    for i in range(0, n, 16):
        kernels.lane_argmax(scores + i, n_arms, STRIDE, scores + n_arms * STRIDE, tops + i)
    for i in range(n):
        if tops[i] >= 0 and panel.rule.temperature == 0:
            out[i] = or_any(&panel.rule, tops[i], n_arms, &panel.rng)
            continue
        for arm in range(n_arms):
            panel.scores[arm] = scores[arm * STRIDE + i]
        out[i] = pick(&panel.rule, &panel.scores[0], n_arms, &panel.rng)
    return 0


cdef products(Panel panel, Rows rows):
    """Each context times each arm's mean weights."""
    cdef Py_ssize_t arm, i, j, n, dim = panel.dim, n_arms = panel.n_arms, width = padded(n_arms)
    if rows.n * n_arms > MAX_CELLS:
        checks.cells("the predictions", rows.n * n_arms)
    found = cnp.PyArray_EMPTY(2, [rows.n, n_arms], cnp.NPY_DOUBLE, False)
    held = aligned((dim + BAND) * width)
    cdef double *out = <double *> address(found)
    cdef double *weights = <double *> address(held)
    cdef double *band = weights + dim * width
    cdef double *into
    cdef double *mean = &panel.model.weights[0]
    for i in range(n_arms):
        (<LinearPosterior> panel.posterior_of(i)).weights(0, NULL, 0, NULL, mean)
        for j in range(dim):
            weights[j * width + i] = mean[j]
    cdef InterruptGuard batch = guard_reading(<double> rows.n * dim * width)
    for j in range(0, rows.n, <Py_ssize_t> BAND):
        n = min(BAND, rows.n - j)
        into = out + j * n_arms if width == n_arms else band
        kernels.product(rows.data + j * dim, n, dim, dim, weights, width, into)
        for i in range(n if into == band else 0):
            for arm in range(n_arms):
                out[(j + i) * n_arms + arm] = band[i * width + arm]
        batch.poll(<double> BAND * dim * width)
    return found


cdef class PerArm(Panel):
    cdef ActionDistribution ballot(self, context, available, k):
        cdef ArmBallot ballot = ArmBallot()
        cdef Rows rows
        ballot.open(self.names, available, k)
        ballot.context = self.reader.read("context", context, 1, &rows)
        ballot.offer = Offer(ballot.n, ballot.positions, rows.data, self.dim, True, False)
        ballot.panel, ballot.rule, ballot.random = self, self.rule, self.model.random
        ballot.cost = <double> ballot.n * self.posterior.cost
        self.pool_noise()
        return ballot

    def select(self, context, available=None):
        """Choose one arm for this context, from `available` if that is given."""
        require_built(self)
        cdef Rows rows
        if available is not None:
            with self.lock:
                return self.ballot(context, available, None).select(&self.rng)
        _held = self.reader.read("context", context, 1, &rows)
        cdef Offer offer = self.form
        offer.features = rows.data
        cdef Py_ssize_t arm = self.choose(&offer)
        return arm if self.names.labels is None else self.names.labels[arm]

    def decide(self, context, available=None, draws=256):
        """Choose as `select` does. Return the arm and the probability that it had.

        That is exact, but for Ensemble++ with an index that is not Gaussian. There it comes from
        `draws` samples, and leaves inverse propensity weighting unbiased.
        """
        return self.decision(context, available, draws)

    def select_top(self, context, k, available=None):
        """Choose k distinct arms at once, best first: for a rule that samples, by one draw."""
        return self.slate(context, available, k)

    def select_many(self, contexts):
        """Choose an arm for each row, with no feedback between them. Return them as an array."""
        require_built(self)
        cdef Rows rows
        _held = self.reader.read("contexts", contexts, ANY, &rows)
        choices = np.empty(rows.n, np.intp)
        cdef Py_ssize_t *out = <Py_ssize_t *> address(choices)
        cdef Py_ssize_t n, done = 0
        cdef double cost
        cdef InterruptGuard batch
        with self.lock:
            tile = aligned(self.n_arms * (STRIDE + 1))
            cost = <double> self.n_arms * self.posterior.cost
            batch = guard_reading(rows.n * cost)
            self.pool_noise()
            while done < rows.n:
                n = min(TILE, rows.n - done)
                choose_tile(self, rows.data + done * self.dim, n, tile, out + done)
                done += n
                batch.poll(n * cost)
            return self.names.labels_at(choices)

    def probabilities(self, context, available=None, draws=20_000):
        """The chance that `select(context, available)` returns each arm now.

        Where `decide` is not exact, it is estimated from `draws` samples, with a standard error of
        at most 0.5 / sqrt(draws). The agent's random stream does not move.
        """
        return self.chances(context, available, draws)

    def update(self, arm, context, reward, probability=None):
        """Learn from one reward, for any arm and however late.

        `probability` is the one that `decide` gave. It is checked, and not needed.
        """
        require_built(self)
        cdef Outcome outcome = self.read_reward(reward, probability)
        cdef Arms names = self.names
        cdef Rows rows
        outcome.arm = names.position(arm)
        _held = self.reader.read("context", context, 1, &rows)
        outcome.features = rows.data
        # The arms may have changed while the arguments were being read.
        if names is self.names and self.is_quick(&outcome):
            self.absorb(&outcome)
            return
        with self.lock:
            outcome.arm = self.names.position(arm)
            self.teach(&outcome.arm, rows, &outcome.reward)

    def update_many(self, arms, contexts, rewards, probabilities=None):
        """Learn from a batch: all of it, or none if any row is bad. Rows match by position."""
        require_built(self)
        cdef const double[::1] values = self.read_rewards(rewards, probabilities)
        cdef ArmIndices places
        cdef Rows rows
        with self.lock:
            places = self.names.read("arms", arms)
            if places.n != len(values):
                raise ValueError(f"there are {places.n} arms but {len(values)} rewards")
            _held = self.reader.read("contexts", contexts, len(values), &rows)
            if rows.n > 0:
                self.teach(places.at, rows, &values[0])

    def predict(self, contexts):
        """The mean reward that each arm expects: one row per context, one column per arm."""
        require_built(self)
        cdef Rows rows
        _held = self.reader.read("contexts", contexts, ANY, &rows)
        with self.lock:
            return self.model.link(products(self, rows))

    def agent(self, arm):
        """A copy of one arm's agent."""
        require_built(self)
        cdef LinearAgent own, member = copy.copy(self.model)
        with self.lock:
            own = self.agents[self.names.position(arm)]
            copy_state(member, own)
        member.reader.learn_names(self.reader)
        branch(&member.rng, 0, &member.sampler)
        return member

    @property
    def arms(self):
        """The arms' labels, in order."""
        require_built(self)
        return self.names.listed()

    @property
    def counts(self):
        """How many rewards each arm has had."""
        require_built(self)
        cdef tuple agents = self.agents
        counts = np.empty(len(agents), np.int64)
        cdef int64_t *out = <int64_t *> address(counts)
        cdef Py_ssize_t arm
        for arm in range(len(agents)):
            out[arm] = (<LinearAgent> agents[arm]).posterior.count
        return counts

    @property
    def means(self):
        """Each arm's mean reward, over those that it has not forgotten; NaN if there are none."""
        require_built(self)
        cdef tuple agents = self.agents
        means = np.empty(len(agents))
        cdef double *out = <double *> address(means)
        cdef Moments seen
        cdef Py_ssize_t arm
        for arm in range(len(agents)):
            seen = (<LinearAgent> agents[arm]).posterior.own.rewards
            out[arm] = seen.mean if seen.weight else NAN
        return means

    @property
    def mean(self):
        """The posterior mean of the weights, one row per arm."""
        require_built(self)
        cdef double *out
        cdef Py_ssize_t arm
        with self.lock:
            means = np.empty((self.n_arms, self.dim))
            out = <double *> address(means)
            for arm in range(self.n_arms):
                (<LinearPosterior> self.posterior_of(arm)).weights(0, NULL, 0, NULL, out)
                out += self.dim
        return means
