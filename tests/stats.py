"""Statistical assertions. Each fails a correct program about once in 10,000 seeds or less."""

import numpy as np
from scipy import stats

LEVEL = 1e-4


def assert_mean(values, expected, expected_error=0.0, errors=4):
    """The mean of `values` is within a few combined standard errors of the expected figure."""
    error = np.hypot(stats.sem(np.asarray(values, float)), expected_error)
    assert abs(np.mean(values) - expected) <= errors * error, (np.mean(values), expected, error)


def assert_frequencies(counts, probabilities):
    """Chi-squared, with the rare outcomes pooled so that the test's approximation holds."""
    counts, probabilities = np.asarray(counts), np.asarray(probabilities)
    expected = counts.sum() * probabilities / probabilities.sum()
    rare = expected < 20
    low, high = stats.poisson.interval(1 - LEVEL, expected[rare].sum() + 1e-12)
    assert low <= counts[rare].sum() <= high, (counts[rare], expected[rare])
    if (~rare).sum() > 1:
        counts, expected = counts[~rare], expected[~rare]
        test = stats.chisquare(counts, expected * counts.sum() / expected.sum())
        assert test.pvalue > LEVEL, (counts, expected.round())
