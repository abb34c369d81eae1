"""What every agent with features does alike: check rewards, take batches and decide."""

from libc.math cimport isfinite

from fastbandit_core.base.component cimport require_built
from fastbandit_core.agent cimport Offer, check_probabilities, check_probability, to_number
from fastbandit_core.base.interrupts cimport guard_change, guard_reading
from fastbandit_core.base.features cimport ANY, SparseRows, is_sparse
from fastbandit_core.base.history cimport History
from fastbandit_core.base.row_order cimport mixed_order, mixed_sparse_order
from fastbandit_core.linear.posterior cimport row_of
from fastbandit_core.rng cimport seed_stream

from fastbandit_core.base import checks

# Ctrl-C can undo a refit that costs more than this, about 0.1 s. That needs a copy of the state,
# which is too slow for every update, so such refits are forecast.
cdef double SLOW = 4e9


cdef void branch(const Rng *rng, Py_ssize_t stream, Rng *side) noexcept nogil:
    seed_stream(side, rng.generators.words[0], stream)


cdef int refuse_reward(LinearPosterior posterior, double reward, Py_ssize_t row) except -1 with gil:
    # This is a function of its own, since one with Python variables takes the GIL on every call.
    place = "reward" if row < 0 else checks.place("rewards", (row,))
    if not isfinite(reward):
        raise ValueError(f"{place} must be finite, got {reward}")
    raise ValueError(f"{place} must be in [{posterior.low:g}, {posterior.high:g}], got {reward}")


cdef inline void learn_unchecked(FeatureAgent agent, const Outcome *outcome) noexcept nogil:
    if not agent.posterior.is_lone:
        agent.posterior.seek(outcome.arm)
    agent.posterior.add(outcome.features, outcome.reward, &agent.rng)


cdef class FeatureAgent(Agent):
    cdef set_parts(self, LinearPosterior posterior, Scorer scorer):
        self.posterior, self.scorer = posterior, scorer
        self.dim = self.form.dim = posterior.dim
        self.reader = self.keep_part("columns", FeatureReader(self.dim))
        self.keep_part("history", History())
        self.settings["min_share"] = checks.real("min_share", self.settings["min_share"], 0, 1)

    cdef accept(self, const Offer *offer):
        if offer.dim != self.dim:
            raise ValueError(f"the agent has dim {self.dim}, but the environment has {offer.dim}")
        if self.posterior.refit_cost > SLOW:
            self.run_guard = guard_reading(SLOW)

    cdef bint takes(self, double reward) noexcept nogil:
        return self.posterior.low <= reward <= self.posterior.high

    cdef int learn(self, const Outcome *outcome) except -1 nogil:
        FeatureAgent.check_reward(self, outcome.reward, -1)
        if self.run_guard is None:
            learn_unchecked(self, outcome)
            return 0
        self.posterior.guard = <void *> self.run_guard
        learn_unchecked(self, outcome)
        self.posterior.guard = NULL
        return self.run_guard.poll(0)

    cdef int check_reward(self, double reward, Py_ssize_t row) except -1 nogil:
        return 0 if FeatureAgent.takes(self, reward) else refuse_reward(self.posterior, reward, row)

    cdef Outcome read_reward(self, reward, probability) except *:
        cdef double value = to_number("reward", reward)
        FeatureAgent.check_reward(self, value, -1)
        if probability is not None:
            check_probability(probability)
        return Outcome(0, value, 0, NULL)

    cdef read_rewards(self, rewards, probabilities):
        array = checks.numbers("rewards", rewards, 1)
        cdef const double[::1] values = array
        cdef Py_ssize_t row
        for row in range(values.shape[0]):
            FeatureAgent.check_reward(self, values[row], row)
        check_probabilities(probabilities, values.shape[0])
        return array

    cdef bint is_quick(self, const Outcome *outcome) noexcept:
        if self.posterior.refit_cost > SLOW:
            self.posterior.seek(outcome.arm)
            if self.posterior.will_refit(outcome.features, outcome.reward, 1):
                return False
        return self.posterior.guard == NULL

    cdef read_batch(self, str name, X, Py_ssize_t n, Rows *rows):
        if not is_sparse(X):
            return self.reader.read_rows(name, X, n, rows)
        cdef SparseRows sparse = SparseRows(self.reader, name, X, n)
        rows[0] = Rows(NULL, sparse.n, False, False)
        return sparse

    cdef learn_batch(self, const Py_ssize_t *arms, batch, Rows rows, const double *rewards):
        cdef LinearPosterior posterior = self.posterior
        cdef SparseRows sparse = batch if isinstance(batch, SparseRows) else None
        cdef Py_ssize_t i, row
        cdef double cost = posterior.cost, refit_cost = posterior.n_members * posterior.refit_cost
        cdef const double *x = NULL
        prepared = posterior.prepare_batch(rows.n)
        # The order of the rows must not matter. A refit after the last one sees to that, where it
        # can and where it costs little beside the batch. Otherwise they are put in a fixed order.
        cdef Py_ssize_t[::1] order = None
        if rows.n > 1 and posterior.depends_on_order and prepared is None:
            if sparse is None:
                order = mixed_order(arms, rows.data, rows.n, self.dim, rewards)
            else:
                order = mixed_sparse_order(arms, sparse, rewards)
        if sparse is not None and posterior.keeps_sparse:
            cost *= (sparse.n_entries / <double> rows.n + 10) / (self.dim + 10)
        # Under a discount, every row brings each arm nearer to a refit.
        cost += refit_cost * min(4 * (1 - posterior.discount), 1.0)
        cdef bint is_slow = prepared is not None
        cdef bint may_be_slow = (refit_cost if rows.n > 1 else posterior.refit_cost) > SLOW
        for i in range(rows.n if may_be_slow else 0):
            posterior.seek(0 if arms == NULL else arms[i])
            x = rows.data + i * self.dim if sparse is None else NULL
            is_slow = is_slow or posterior.will_refit(x, rewards[i], rows.n)
        cdef InterruptGuard guard = guard_change(
            self, rows.n * cost + is_slow * refit_cost, &posterior.guard
        )
        with guard:
            posterior.begin_batch(prepared)
            try:
                for i in range(rows.n):
                    row = i if order is None else order[i]
                    if arms != NULL:
                        posterior.seek(arms[row])
                    if sparse is None:
                        posterior.add(rows.data + row * self.dim, rewards[row], &self.rng)
                    else:
                        posterior.add_sparse(row_of(sparse, row), rewards[row], &self.rng)
                    guard.poll(cost)
            finally:
                posterior.end_batch(&self.rng)

    cdef tuple decision(self, features, available, draws):
        require_built(self)
        draws = checks.count("draws", draws)
        with self.lock:
            return self.distribution(features, available, None).decide(draws, &self.rng)

    cdef slate(self, features, available, k):
        require_built(self)
        k = checks.count("k", k, 0)
        with self.lock:
            return self.distribution(features, available, k).select_top(k, &self.rng)

    cdef choice_probabilities(self, features, available, draws):
        require_built(self)
        draws = checks.count("draws", draws)
        cdef Rng rng
        branch(&self.rng, 1, &rng)
        with self.lock:
            return self.distribution(features, available, None).all_probabilities(draws, &rng)

    cdef ActionDistribution distribution(self, features, available, k):
        raise NotImplementedError

    def _ordered(self, features):
        """Return the features as a clean array, with named columns in this agent's order."""
        require_built(self)
        cdef Rows rows
        name = "contexts" if self.form.shared else "features"
        return self.reader.read_rows(name, features, ANY, &rows)
