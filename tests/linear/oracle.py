"""The posterior straight from its formula, and the kinds of agent to hold against it."""

from functools import partial

import numpy as np

import fastbandit as fb
from tests.support import edited

KINDS = {
    "LinearTS": fb.LinearTS,
    "LinUCB": fb.LinUCB,
    "LinearGreedy": fb.LinearGreedy,
    "LogisticTS": fb.LogisticTS,
    "Ensemble++": fb.EnsemblePlusPlus,
    "cube index": partial(fb.EnsemblePlusPlus, index="cube"),
    "particle gain": partial(fb.EnsemblePlusPlus, gain="particles"),
}


def posterior(X, y, sigma, prior_covariance, prior_mean=0.0, weights=1.0):
    prior = np.linalg.inv(prior_covariance)
    weighted = X.T * weights / sigma**2
    covariance = np.linalg.inv(prior + weighted @ X)
    return covariance @ (prior @ np.broadcast_to(prior_mean, len(prior)) + weighted @ y), covariance


def regression(n, dim, sigma=0.5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, dim))
    return X, X @ rng.normal(size=dim) + sigma * rng.normal(size=n)


def dense_prior(dim, seed=1):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(dim, dim))
    return rng.normal(size=dim), root @ root.T / dim + 0.5 * np.eye(dim)


def loop_then_refit(agent, X, y):
    """The agent after a loop of `update`, with a refit made to fall on the last row."""
    for x, reward in zip(X[:-1], y[:-1], strict=True):
        agent.update(x, reward)
    agent = edited(agent, "posterior.pool.next_count", 0, 0)
    agent.update(X[-1], y[-1])
    return agent
