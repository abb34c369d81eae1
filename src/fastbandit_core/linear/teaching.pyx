"""Rewards that come many at a time, or that are slow to take in."""

import numpy as np

from fastbandit_core.agent cimport Outcome
from fastbandit_core.linear.batch cimport Batch, begin_batch


cdef take_batch(
    Agent agent, Pool *pool, list posteriors, const Py_ssize_t *arms, Rows rows,
    const double *rewards, double stall,
):
    cdef LinearPosterior posterior = posteriors[0]
    cdef Py_ssize_t i, arm, dim = posterior.dim, n_arms = len(posteriors)
    cdef Py_ssize_t[::1] sizes = np.zeros(n_arms, np.intp)
    # Under a discount, every row brings each arm nearer to a refit.
    cdef double cost = posterior.cost
    cost += n_arms * posterior.refit_cost * min(4 * (1 - posterior.discount), 1.0)
    for i in range(rows.n):
        sizes[0 if arms == NULL else arms[i]] += 1
    for i in range(rows.n if posterior.refit_cost > SLOW else 0):
        arm = 0 if arms == NULL else arms[i]
        stall = stall or stall_of(posteriors[arm], rows.data + i * dim, rewards[i], sizes[arm])
    prepared = [posterior.prepare(sizes[i]) for i, posterior in enumerate(posteriors)]
    cdef Outcome outcome = Outcome(0, 0, 0, NULL)
    cdef Batch batch = begin_batch(agent, rows.n * cost + stall, &pool.batch)
    with batch:
        for i, posterior in enumerate(posteriors):
            posterior.defer(prepared[i])
        try:
            for i in range(rows.n):
                outcome.arm, outcome.reward = 0 if arms == NULL else arms[i], rewards[i]
                outcome.features = rows.data + i * dim
                agent.learn(&outcome)
                batch.spend(cost)
        finally:
            for posterior in posteriors:
                posterior.settle(&agent.rng)
