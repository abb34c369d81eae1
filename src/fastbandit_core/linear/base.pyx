"""What every agent with features does alike: check rewards, take batches and decide."""

import numpy as np

from libc.math cimport isfinite

from fastbandit_core.base.component cimport require_built
from fastbandit_core.agent cimport Offer, check_probabilities, check_probability, to_number
from fastbandit_core.base.interrupts cimport guard_change, guard_reading
from fastbandit_core.base.features cimport ANY
from fastbandit_core.base.history cimport History
from fastbandit_core.base.row_order cimport mixed_order
from fastbandit_core.rng cimport seed_stream

from fastbandit_core.base import checks


cdef void branch(const Rng *rng, Py_ssize_t stream, Rng *side) noexcept nogil:
    seed_stream(side, rng.generators.words[0], stream)


cdef int refuse_reward(LinearPosterior posterior, double reward, Py_ssize_t row) except -1 with gil:
    # This is a function of its own, since one with Python variables takes the GIL on every call.
    place = "reward" if row < 0 else checks.place("rewards", (row,))
    if not isfinite(reward):
        raise ValueError(f"{place} must be finite, got {reward}")
    raise ValueError(f"{place} must be in [{posterior.low:g}, {posterior.high:g}], got {reward}")


cdef inline bint will_refit_slowly(
    FeatureAgent agent, Py_ssize_t arm, const double *x, double y, Py_ssize_t n
) noexcept:
    """Return whether this row, as one of n for its arm, is likely to bring a slow refit."""
    return agent.posterior.refit_cost > SLOW and (
        (<LinearPosterior> agent.posterior_of(arm)).will_refit(x, y, n)
    )


cdef class FeatureAgent(Agent):
    cdef set_parts(self, LinearPosterior posterior, Scorer scorer):
        self.posterior, self.scorer, self.n_posteriors = posterior, scorer, 1
        self.dim = self.form.dim = posterior.dim
        self.reader = self.keep_part("columns", FeatureReader(self.dim))
        self.keep_part("history", History())
        self.settings["min_share"] = checks.real("min_share", self.settings["min_share"], 0, 1)

    cdef accept(self, const Offer *offer):
        if offer.dim != self.dim:
            raise ValueError(f"the agent has dim {self.dim}, but the environment has {offer.dim}")
        if self.n_posteriors * self.posterior.refit_cost > SLOW:
            self.run_guard = guard_reading(SLOW)

    cdef bint takes(self, double reward) noexcept nogil:
        return self.posterior.low <= reward <= self.posterior.high

    cdef int learn(self, const Outcome *outcome) except -1 nogil:
        FeatureAgent.check_reward(self, outcome.reward, -1)
        if self.run_guard is None:
            self.learn_unchecked(outcome)
            return 0
        self.pooled.guard = <void *> self.run_guard
        self.learn_unchecked(outcome)
        self.pooled.guard = NULL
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
        if self.n_posteriors * self.posterior.refit_cost > SLOW and (
            self.all_will_refit(1, &outcome.reward)
            or will_refit_slowly(self, outcome.arm, outcome.features, outcome.reward, 1)
        ):
            return False
        return self.pooled.guard == NULL

    cdef learn_batch(self, const Py_ssize_t *arms, Rows rows, const double *rewards):
        cdef Py_ssize_t i, row, arm, n = self.n_posteriors
        cdef Py_ssize_t[::1] sizes = np.zeros(n, np.intp)
        cdef double cost = self.posterior.cost, refit_cost = n * self.posterior.refit_cost
        # The order of the rows must not matter. A refit after the last one sees to that, where it
        # can and where it costs little beside the batch. Otherwise they are put in a fixed order.
        cdef bint by_order = rows.n > 1 and self.posterior.depends_on_order
        cdef bint ends_in_refit = (
            by_order and self.posterior.not_additive is None and rows.n >= n * (16 + self.dim // 2)
        )
        cdef Py_ssize_t[::1] order = None
        if by_order and not ends_in_refit:
            order = mixed_order(arms, rows.data, rows.n, self.dim, rewards)
        cdef bint is_slow = ends_in_refit or (
            refit_cost > SLOW and self.all_will_refit(rows.n, rewards)
        )
        # Under a discount, every row brings each arm nearer to a refit.
        cost += refit_cost * min(4 * (1 - self.posterior.discount), 1.0)
        sizes[0] = rows.n if arms == NULL else 0
        for i in range(rows.n if arms != NULL else 0):
            sizes[arms[i]] += 1
        for i in range(rows.n if self.posterior.refit_cost > SLOW else 0):
            arm = 0 if arms == NULL else arms[i]
            is_slow = is_slow or will_refit_slowly(
                self, arm, rows.data + i * self.dim, rewards[i], sizes[arm]
            )
        prepared = [
            (<LinearPosterior> self.posterior_of(i)).prepare_batch(sizes[i]) for i in range(n)
        ]
        cdef Outcome outcome = Outcome(0, 0, 0, NULL)
        cdef InterruptGuard guard = guard_change(
            self, rows.n * cost + is_slow * refit_cost, &self.pooled.guard
        )
        with guard:
            for i in range(n):
                (<LinearPosterior> self.posterior_of(i)).begin_batch(prepared[i])
            try:
                for i in range(rows.n):
                    row = i if order is None else order[i]
                    outcome.arm, outcome.reward = 0 if arms == NULL else arms[row], rewards[row]
                    outcome.features = rows.data + row * self.dim
                    self.learn_unchecked(&outcome)
                    guard.poll(cost)
                if ends_in_refit:
                    self.refit_all()
            finally:
                for i in range(n):
                    (<LinearPosterior> self.posterior_of(i)).end_batch(&self.rng)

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

    cdef PyObject *posterior_of(self, Py_ssize_t arm) noexcept nogil:
        return <PyObject *> self.posterior

    cdef void learn_unchecked(self, const Outcome *outcome) noexcept nogil:
        self.posterior.add(outcome.features, outcome.reward, &self.rng)

    cdef bint all_will_refit(self, Py_ssize_t n, const double *rewards) noexcept:
        return False

    cdef void refit_all(self) noexcept:
        self.posterior.rescale(&self.rng)

    def _ordered(self, features):
        """Return the features as a clean array, with named columns in this agent's order."""
        require_built(self)
        cdef Rows rows
        name = "contexts" if self.form.shared else "features"
        return self.reader.read_rows(name, features, ANY, &rows)
