"""Instances, and the formulas read plainly in NumPy."""

from functools import partial

import numpy as np

import fastbandit as fb

ADAPTIVE = [fb.LinearT3C, fb.LinearTTTS, fb.LinGapE, fb.LinGame, fb.LinGameC]
PLAIN = [partial(fb.LinearT3C, greedy=False), partial(fb.LinearTTTS, greedy=False)]
EVERY = [*ADAPTIVE, fb.XYStatic, fb.GOptimal, fb.FixedDesign, *PLAIN]


def scattered(n_arms, dim, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n_arms, dim)), rng.normal(size=dim)


def feed(agent, counts, means):
    """Give each arm this many rewards, all at its mean."""
    agent.update_many(np.repeat(agent.arms, counts), np.repeat(means, counts))
    return agent


def fit(features, counts, means, ridge=0.0):
    """The fitted means, and their covariance for noise of variance 1."""
    inverse = np.linalg.inv(features.T * counts @ features + ridge * np.eye(features.shape[1]))
    covariance = features @ inverse @ features.T
    return covariance @ (counts * means), covariance


def distances(covariance, arm):
    return covariance[arm, arm] + np.diag(covariance) - 2 * covariance[arm]


def costs(means, covariance, leader, epsilon=0.0):
    others = np.arange(len(means)) != leader
    gaps = np.maximum(means[leader] - means + epsilon, 0)
    return np.where(others, gaps**2 / (2 * distances(covariance, leader) + ~others), np.inf)


def greedy(covariance, first, second):
    return np.argmax((covariance[first] - covariance[second]) ** 2 / (1 + np.diag(covariance)))
