"""A race: all live arms see the same traffic, and each is dropped once the leader has beaten it."""

import numpy as np

cimport cython
from libc.math cimport INFINITY, isnan, log, sqrt

from fastbandit_core.base.arrays cimport address
from fastbandit_core.numerics.argmax cimport argmin_probabilities, tie_key

# This share of delta covers the event that the first period's mean is far from its expectation.
cdef double CENTRE_SHARE = 0.01
cdef double FEW = 32  # A first period with fewer rewards only sets the centre.
cdef double MANY = 500  # One with fewer than this leaves the centre in doubt, and so weighs less.
# Periods with this many rewards for each arm lose about 3% of their evidence to uneven counts.
cdef double FULL = 32
# Closing a period costs as much as dozens of rewards, so it waits for this share of the rewards
# so far. That adds about 1% to the samples.
cdef double SPACING = 1.0 / 512


cdef inline double score_of(Race race, double reward) noexcept nogil:
    return min(max((reward - race.origin) / race.unit, 0.0), 1.0)


cdef inline double level(Race race, double n_tests) noexcept nogil:
    return log(max(n_tests, 1.0) / ((1 - CENTRE_SHARE) * race.delta))


cdef inline void gather(Race race, Py_ssize_t arm, Residuals new, double total) noexcept nogil:
    cdef Residuals *own = &race.residuals[arm]
    cdef double gap = new.mean - own.mean, share = new.count / (own.count + new.count)
    if own.count == 0:
        own[0] = new
    else:
        own.m2 += new.m2 + gap * gap * own.count * share
        own.count, own.mean = own.count + new.count, own.mean + gap * share
        own.least, own.greatest = min(own.least, new.least), max(own.greatest, new.greatest)
    race.n_open, race.total = race.n_open + new.count, race.total + total
    race.last_arm = arm


cdef bint is_even(Race race, bint with_past) noexcept nogil:
    """Whether uniform choices could well have given the live arms these counts."""
    cdef double fewest = INFINITY, most = 0, count
    cdef Py_ssize_t i, arm
    for i in range(race.live.size):
        arm = race.live.order[i]
        count = race.residuals[arm].count + with_past * race.bets.weights[arm]
        fewest, most = min(fewest, count), max(most, count)
    return (most - fewest) ** 2 <= (12 + 4 * log(race.live.size)) * (most + fewest)


cdef double centre_radius(Race race) noexcept nogil:
    """How far the open period's mean may be from its expectation (Maurer and Pontil, 2009)."""
    cdef double m2 = 0, mean = race.total / race.n_open - race.centre
    cdef double nats = log(4 / (CENTRE_SHARE * race.delta)) / (race.n_open - 1)
    cdef Residuals own
    cdef Py_ssize_t i
    for i in range(race.live.size):
        own = race.residuals[race.live.order[i]]
        m2 += own.m2 + own.count * (own.mean - mean) ** 2
    return sqrt(2 * nats * m2 / race.n_open) + 7 * nats / 3


cdef void place_bets(Race race, double each, bint is_first) noexcept nogil:
    """Give each live arm's rewards the total weight `each`, or if that is 0, give each reward 1."""
    cdef double mean = race.total / race.n_open, moved = 0, down = 0, up = 0
    cdef Residuals own
    cdef Py_ssize_t i, arm
    if is_first:  # The centre is this period's expected mean, which is known only within bounds.
        up = centre_radius(race)
        moved, down, up = mean - race.centre, min(up, mean), min(up, 1 - mean)
    for i in range(race.live.size):
        arm = race.live.order[i]
        own = race.residuals[arm]
        own.mean -= moved
        own.least, own.greatest = own.least - moved, own.greatest - moved
        race.bets.add(arm, own, each / own.count if each > 0 else 1, down, up)


cdef void eliminate(Race race) noexcept nogil:
    cdef Py_ssize_t i, arm, leader = race.leader()
    cdef double needed = level(race, race.n_arms - 1)
    cdef double for_bounds = level(race, race.n_arms * (race.n_arms - 1.0))
    cdef bint is_over = True
    for i in reversed(range(race.live.size)):
        arm = race.live.order[i]
        if arm == leader:
            continue
        if race.bets.log_wealth(leader, arm, 0) >= needed:
            race.live.put(arm, False)
            race.beaten_by[arm] = leader
            race.margins[arm, 0] = race.bets.difference(leader, arm)
            race.margins[arm, 1] = race.bets.bound(leader, arm, for_bounds)
            race.margins[arm, 2] = -race.bets.bound(arm, leader, for_bounds)
        elif is_over:
            is_over = race.shift > 0 and race.bets.log_wealth(leader, arm, -race.shift) >= needed
    if is_over:
        race.winner = leader


cdef void clear_period(Race race) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(race.live.size):
        race.residuals[race.live.order[i]] = Residuals(0, 0, 0, 0, 0)
    race.n_open, race.total, race.source, race.has_predictions = 0, 0, IMMEDIATE, False


cdef void try_to_close(Race race, bint after_batch) noexcept nogil:
    """Whether and how a period closes depends on its arms alone, never on its rewards."""
    cdef double fewest = INFINITY, past = INFINITY
    cdef Py_ssize_t i
    for i in range(race.live.size):
        fewest = min(fewest, race.residuals[race.live.order[i]].count)
        past = min(past, race.bets.weights[race.live.order[i]])
    cdef bint is_first = race.n_closed == 0 and not race.has_predictions
    cdef bint is_fair = race.source == IMMEDIATE or (
        race.source == DELAYED and is_even(race, False) and is_even(race, True)
    )
    if not is_fair and fewest < min(max(past / 64, 1.0), FULL):
        race.due = race.n_open + (1 if after_batch else race.live.size)
        return
    if not is_first:
        place_bets(race, 0 if is_fair else fewest, False)
    elif race.n_open >= FEW and fewest > 0:
        place_bets(race, fewest * min(race.n_open / MANY, 1.0), True)
    cdef double memory = min(race.n_closed, max(race.n_closed / 8, 1000.0))
    race.centre = min((memory * race.centre + race.total) / (memory + race.n_open), 1.0)
    race.n_closed += race.n_open
    clear_period(race)
    if race.winner < 0:
        eliminate(race)
    race.due = max(SPACING * race.n_closed, race.live.size)


@cython.final
cdef class Race(Stateful):
    def __init__(self, GLRStatistics glr not None, double delta):
        posterior, n_arms = glr.stats.posterior, glr.n_arms
        self.glr, self.n_arms, self.delta = glr, n_arms, delta
        self.origin = posterior.low if glr.sign > 0 else posterior.high
        self.unit = glr.sign * (posterior.high - posterior.low)
        self.shift = glr.epsilon / abs(self.unit)
        self.bets = self.keep_part("bets", PairwiseBets(n_arms))
        self.live = self.keep_part("live", Subset(n_arms))
        self.beaten_by = self.keep("beaten_by", n_arms, np.int64, -1)
        self.margins = self.keep("margins", (n_arms, 3))
        self.residuals = <Residuals *> address(self.keep("residuals", (n_arms, 5)))
        self.winner, self.last_arm, self.source = -1, -1, IMMEDIATE
        self.centre, self.due = 0.5, max(n_arms, 4)
        self.keep_count("winner", &self.winner)
        self.keep_real("centre", &self.centre)
        self.keep_real("n_closed", &self.n_closed)
        self.keep_real("n_open", &self.n_open)
        self.keep_real("total", &self.total)
        self.keep_real("due", &self.due)
        self.keep_count("source", &self.source)
        self.keep_count("has_predictions", &self.has_predictions)
        self.keep_count("last_arm", &self.last_arm)

    cdef int validate_state(self) except -1:
        for name in ("winner", "beaten_by"):
            self.require_range(name, -1, self.n_arms - 1)
        for name in ("n_closed", "n_open", "total", "due"):
            self.require_range(name, 0, 1e19)
        self.require_range("centre", 0, 1)
        self.require_range("residuals", -2, 1e19)
        return self.require("live", self.live.size > 0)

    cdef int validate_caches(self) except -1:
        return self.validate_state()

    cdef void add(
        self, Py_ssize_t arm, double reward, double prediction, Source source
    ) noexcept nogil:
        if not self.live.has(arm):
            return
        # Rewards may come one arm's day at a time, so a period ends only where the arm changes.
        if self.n_new == 0 and arm != self.last_arm and self.n_open >= max(self.due, 1.0):
            try_to_close(self, False)
            if not self.live.has(arm):
                return
        cdef double score = score_of(self, reward), residual = score - self.centre
        if not isnan(prediction):
            residual, self.has_predictions = score - score_of(self, prediction), True
        gather(self, arm, Residuals(1, residual, 0, residual, residual), score)
        self.source, self.n_new = min(self.source, <int64_t> source), self.n_new + 1

    cdef void add_totals(
        self, Py_ssize_t arm, double count, double total, double m2
    ) noexcept nogil:
        cdef double mean = score_of(self, total / count), centre = self.centre
        if self.live.has(arm):
            m2 = min(m2 / self.unit / self.unit, count * mean * (1 - mean))
            total = count * mean
            gather(self, arm, Residuals(count, mean - centre, m2, -centre, 1 - centre), total)
            self.source, self.n_new = UNPLANNED, INFINITY

    cdef void conclude(self) noexcept nogil:
        if (self.n_new > 1 or self.source == IMMEDIATE) and self.n_open >= max(self.due, 1.0):
            try_to_close(self, True)
        self.n_new = 0

    cdef void wait_for(self, Py_ssize_t arm) noexcept nogil:
        if self.n_closed == 0 and self.source == UNPLANNED and self.residuals[arm].count == 0:
            clear_period(self)

    cdef Py_ssize_t leader(self) noexcept nogil:
        """Until there is evidence, the sample means decide."""
        cdef Py_ssize_t i, arm, best = -1
        cdef double value, top = -INFINITY
        cdef bint has_evidence = False
        for i in range(self.live.size):
            has_evidence |= self.bets.weights[self.live.order[i]] > 0
        for i in range(self.live.size):
            arm = self.live.order[i]
            value = self.bets.totals[arm]
            if not has_evidence:
                value = self.glr.sign * self.glr.stats.posterior.means[arm]
                value = value if self.glr.stats.counts[arm] > 0 else -INFINITY
            if best < 0 or value > top or (
                value == top and tie_key(self.glr.salt, arm) > tie_key(self.glr.salt, best)
            ):
                best, top = arm, value
        return best

    cdef void probabilities(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = not self.live.has(arms[i])
        argmin_probabilities(out, n, out)

    def is_live(self):
        return self.array("beaten_by") < 0

    def progress(self):
        """The closest live rival, the log evidence against it, the threshold, and the samples."""
        cdef Py_ssize_t leader = self.leader(), rival = leader, i, arm
        cdef double least = INFINITY, value
        for i in range(self.live.size):
            arm = self.live.order[i]
            value = self.bets.log_wealth(leader, arm, -self.shift)
            if arm != leader and value < least:
                rival, least = arm, value
        return rival, least, level(self, self.n_arms - 1), self.n_closed

    def lifts(self, Py_ssize_t base):
        """Each arm's lift over the arm `base`, with its lower and upper bounds.

        A dropped arm is compared through the arm that beat it, so all pairs share delta.
        """
        cdef double needed = level(self, self.n_arms * (self.n_arms - 1.0))
        cdef Py_ssize_t arm
        if not 0 <= base < self.n_arms:
            raise ValueError(f"there is no arm {base}")
        beaten_by, margins = self.array("beaten_by"), self.array("margins")
        # Each arm trails the live arm `ahead` of it by `behind`.
        ahead, behind = np.arange(self.n_arms), np.zeros((self.n_arms, 3))
        for _ in range(self.n_arms):
            dropped = beaten_by[ahead] >= 0
            if not dropped.any():
                break
            behind[dropped] += margins[ahead[dropped]]
            ahead[dropped] = beaten_by[ahead[dropped]]
        between = np.zeros((self.n_arms, 3))
        for arm in np.setdiff1d(ahead, ahead[base]):
            between[arm] = (
                self.bets.difference(arm, ahead[base]),
                self.bets.bound(arm, ahead[base], needed),
                -self.bets.bound(ahead[base], arm, needed),
            )
        lifts = np.clip(between[ahead] + behind[base] - behind[:, [0, 2, 1]], -1, 1)
        lifts[base] = 0
        return (self.unit * lifts[:, [0, 1, 2] if self.unit > 0 else [0, 2, 1]]).T + 0.0
