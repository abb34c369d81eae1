"""A test of whether the arms' means have moved together since an earlier checkpoint."""

import numpy as np

cimport cython
from libc.math cimport fabs, log, sqrt
from libc.string cimport memmove

from fastbandit_core.base.saved_data cimport SavedData
from fastbandit_core.base.state cimport DERIVED
from fastbandit_core.models.student cimport StudentPosterior


cdef enum:
    # The oldest checkpoint then has a twelfth of the rewards. Later looks would add little to what
    # is known of a change at that time.
    CHECKPOINTS = 12
    FEWEST = 64

cdef double GROWTH = 1.25  # Each checkpoint has at least this many times the last one's rewards.
# These are the thresholds in standard errors. Without drift, under 1% of searches pass either.
cdef double EARLY = 4.2, AT_VERDICT = 3.5
# Adaptive sampling biases every arm's change alike, which adds up when the arms are many. Lucky
# arms are pulled again, so the bias is mostly for the worse. It is allowed for as a correlation
# between the arms, of this much for each unit of ln K.
cdef double WORSE = 0.025, BETTER = 0.008


cdef double read_variances(Audit audit) noexcept nogil:
    """Fill in each arm's variance, and return the usual size of a rare reward's deviation."""
    cdef Py_ssize_t arm
    cdef double unit = audit.likelihood.unit, squares = 0, total = 0, count, mean, variance
    cdef double low = audit.stats.posterior.low, high = audit.stats.posterior.high
    for arm in range(audit.stats.n_arms):
        count, mean = audit.stats.posterior.weights[arm], audit.stats.posterior.means[arm]
        if count > 1:  # Totals may have come without variances, so the model's is a floor.
            variance = max(
                audit.stats.posterior.m2[arm] / (count - 1),
                audit.likelihood.moments(arm).variance * unit * unit,
            )
            audit.variances[arm] = variance + count * (1e-14 * mean) ** 2  # Means are rounded.
            squares += count * variance
        total += count * mean
    if audit.stats.posterior.learns_noise:  # One outlier must not pass for a change.
        return 0.3 * (
            (<StudentPosterior> audit.stats.posterior).greatest
            - (<StudentPosterior> audit.stats.posterior).least
        )
    mean = total / audit.stats.rounds
    cdef double room = min(mean - low, high - mean)
    return squares / audit.stats.rounds / room if room > 0 else 0


cdef bint has_moved(Audit audit, Py_ssize_t point, double jump, double threshold) noexcept nogil:
    cdef const double *counts = &audit.stats.posterior.weights[0]
    cdef const double *means = &audit.stats.posterior.means[0]
    cdef double excess = 0, variance = 0, errors = 0, before
    cdef Py_ssize_t arm
    for arm in range(audit.stats.n_arms):
        before = audit.counts[point, arm]
        if 0 < before < counts[arm]:
            excess += before * (audit.means[point, arm] - means[arm])
            variance += before * (1 - before / counts[arm]) * audit.variances[arm]
    # Rare rewards have heavier tails than a normal variable, which Bernstein's term allows for.
    cdef double allowed = (excess / threshold) ** 2 - fabs(excess) * jump / 3
    if not allowed > variance:
        return False
    for arm in range(audit.stats.n_arms):
        before = audit.counts[point, arm]
        if 0 < before < counts[arm]:
            errors += sqrt(before * (1 - before / counts[arm]) * audit.variances[arm])
    cdef double correlation = WORSE if audit.sign * excess > 0 else BETTER
    correlation *= log(audit.stats.n_arms)
    return allowed > variance + correlation * max(errors * errors - variance, 0.0)


cdef void schedule(Audit audit, double rounds) noexcept nogil:
    audit.due = <int64_t> min(max(GROWTH * rounds, rounds + 8), 2e18)


@cython.final
cdef class Audit(Stateful):
    def __init__(self, ArmStatistics stats not None, Likelihood likelihood not None, double sign):
        self.stats, self.likelihood, self.sign = stats, likelihood, sign
        self.counts = self.keep_derived("counts", (<int> CHECKPOINTS, stats.n_arms))
        self.means = self.keep_derived("means", (<int> CHECKPOINTS, stats.n_arms))
        self.keep_count("n_checkpoints", &self.n_checkpoints, DERIVED)
        self.keep_count("due", &self.due, DERIVED)
        self.variances = np.zeros(stats.n_arms)
        schedule(self, 0)

    cdef export_data(self, SavedData saved):
        for name in ("counts", "means"):
            saved.put(name, self.array(name)[:self.n_checkpoints])

    cdef import_data(self, SavedData saved):
        counts = saved.get("counts", (-1, self.stats.n_arms))
        self.require("counts", len(counts) <= CHECKPOINTS)
        self.n_checkpoints = len(counts)
        self.array("counts")[:len(counts)] = counts
        self.array("means")[:len(counts)] = saved.get("means", counts.shape)
        self.require_range("counts", 0, 1e18)
        schedule(self, counts[len(counts) - 1].sum() if len(counts) else 0)

    cdef bint look(self, bint at_verdict) noexcept nogil:
        cdef Py_ssize_t point, arm, n = self.stats.n_arms
        # Early looks at a few rewards could find little, and would slow short searches.
        cdef bint compares = at_verdict or self.stats.rounds >= FEWEST
        cdef double jump = read_variances(self) if compares else 0
        for point in range(self.n_checkpoints if compares else 0):
            if has_moved(self, point, jump, AT_VERDICT if at_verdict else EARLY):
                return True
        if self.stats.rounds < self.due:
            return False
        if self.n_checkpoints == CHECKPOINTS:
            self.n_checkpoints -= 1
            memmove(&self.counts[0, 0], &self.counts[1, 0], self.n_checkpoints * n * sizeof(double))
            memmove(&self.means[0, 0], &self.means[1, 0], self.n_checkpoints * n * sizeof(double))
        for arm in range(n):
            self.counts[self.n_checkpoints, arm] = self.stats.posterior.weights[arm]
            self.means[self.n_checkpoints, arm] = self.stats.posterior.means[arm]
        self.n_checkpoints += 1
        schedule(self, self.stats.rounds)
        return False

    cdef bint arms_overlap(self) noexcept nogil:
        cdef Py_ssize_t point, arm, seen, grown
        for point in range(self.n_checkpoints):
            seen = grown = 0
            for arm in range(self.stats.n_arms):
                seen += self.counts[point, arm] > 0
                grown += self.counts[point, arm] < self.stats.counts[arm]
            if seen == self.stats.n_arms:
                return grown > 1
        return False
