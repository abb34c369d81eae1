"""The distribution of a top-two choice among many arms, without a visit to every pair.

Arms with the same sample moments form one group. A rival that looks better than the leader has a
GLR of 0, and the pair's shares follow from their counts alone, so running sums in the order of the
means cover all such pairs. A leader with no such rival finds its least GLR by branch and bound.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs
from libc.stdlib cimport qsort

from fastbandit_core.stopping.likelihood cimport zero_glr
from fastbandit_core.stopping.glr cimport has_zero_glr

cdef Py_ssize_t LEAF = 8       # So few groups are quicker to try than to bound.
cdef Py_ssize_t N_EXACT = 128  # Every pair with one of this many likeliest groups is exact.
cdef double NEGLIGIBLE = 4e-9  # A group is in an inexact pair with at most this probability.
cdef double NO_COUNT = 1e-30   # This replaces 0, so that two arms with no rewards share evenly.


cdef struct Key:
    double score
    SampleMoments sample
    Py_ssize_t position


cdef int best_first(const void *first, const void *second) noexcept nogil:
    cdef const Key *own = <const Key *> first
    cdef const Key *other = <const Key *> second
    if own.score != other.score:
        return -1 if own.score > other.score else 1
    if own.sample.weight != other.sample.weight:
        return -1 if own.sample.weight < other.sample.weight else 1
    if own.sample.variance != other.sample.variance:
        return -1 if own.sample.variance > other.sample.variance else 1
    return 0


cdef int heavy_first(const void *first, const void *second) noexcept nogil:
    cdef double own = (<Group **> first)[0].mass, other = (<Group **> second)[0].mass
    return (own < other) - (own > other)


cdef TopTwoProbabilities group_arms(
    ArmGLR statistics, double beta, const Py_ssize_t *arms, Py_ssize_t n
):
    cdef TopTwoProbabilities self = TopTwoProbabilities.__new__(TopTwoProbabilities)
    self.statistics, self.beta, self.n, self.memory = statistics, beta, n, []
    self.members = <Py_ssize_t *> self.allocate(2 * n * sizeof(Py_ssize_t))
    self.nearest = self.members + n
    self.groups = <Group *> self.allocate((n + 1) * sizeof(Group))
    self.bounds = <SampleMoments *> self.allocate((4 * n // LEAF + 2) * sizeof(SampleMoments))
    cdef Key *keys = <Key *> self.allocate(n * sizeof(Key))
    cdef Group *groups = self.groups
    cdef Py_ssize_t i, count = 0, n_zero = 0
    for i in range(n):
        keys[i].sample, keys[i].position = statistics.likelihood.moments(arms[i]), i
        keys[i].score = statistics.score(arms[i]) if keys[i].sample.weight else INFINITY
    qsort(keys, n, sizeof(Key), best_first)
    for i in range(n):
        if i == 0 or best_first(&keys[i - 1], &keys[i]) != 0:
            groups[count].sample, groups[count].arm = keys[i].sample, arms[keys[i].position]
            groups[count].score = keys[i].score
            count += 1
        groups[count - 1].size += 1
        self.members[keys[i].position] = count - 1
    for i in range(count):
        while n_zero < count and has_zero_glr(
            groups[i].score, groups[n_zero].score, statistics.epsilon
        ):
            n_zero += 1
        groups[i].n_zero = n_zero if groups[i].sample.weight else count
        groups[i].includes_self = groups[i].n_zero > i
    self.n_groups = count
    return self


cdef class TopTwoProbabilities:
    cdef void *allocate(self, Py_ssize_t size) except NULL:
        """Return zeroed memory that lasts as long as this object."""
        cdef bytearray block = bytearray(size)
        self.memory.append(block)
        return <char *> block

    cdef int add_t3c(self, const double *leads, double *out) except -1:
        cdef Py_ssize_t i, k
        cdef Group *group
        for i in range(self.n):
            self.groups[self.members[i]].rate += leads[i]
        self.groups[0].total = 0
        for i in range(self.n_groups):
            self.groups[i].mass = self.groups[i].size
            self.groups[i + 1].total = self.groups[i].total + self.groups[i].size
        self.build_bounds(1, 0, self.n_groups)
        for i in range(self.n_groups):
            group = &self.groups[i]
            group.n_challengers = self.groups[group.n_zero].total - group.includes_self
            self.n_nearest = 0
            if group.n_challengers == 0 and group.rate > 0:
                PyErr_CheckSignals()
                group.n_zero, group.includes_self, self.least_glr = 0, False, INFINITY
                self.search(group, 1, 0, self.n_groups)
                for k in range(self.n_nearest):
                    group.includes_self |= self.nearest[k] == i
                    group.n_challengers += self.groups[self.nearest[k]].size
                    group.n_challengers -= self.nearest[k] == i
            group.n_challengers = max(group.n_challengers, 1.0)
            group.rate /= group.n_challengers
            for k in range(self.n_nearest):
                self.add_pair(group, &self.groups[self.nearest[k]])
        self.add_zero_glr_pairs()
        for i in range(self.n):
            group = &self.groups[self.members[i]]
            out[i] += pull_probability(group, leads[i] / group.n_challengers, 1)
        return 0

    cdef int add_ttts(
        self, const double *leads, Py_ssize_t top, Py_ssize_t wanted, double *out
    ) except -1:
        cdef Py_ssize_t i, j, n = self.n_groups
        cdef Group **order = <Group **> self.nearest
        cdef Group *group
        cdef double lighter = 0, odds
        # With known noise the shares follow from the counts, whichever arm looks better.
        cdef bint by_counts = self.beta > 0 or self.statistics.likelihood.variance > 0
        for i in range(self.n):
            group = &self.groups[self.members[i]]
            group.mass += leads[i]
            group.rate += leads[i] / (1 - leads[i]) if i != top else 0
        for i in range(n):
            order[i] = &self.groups[i]
            order[i].includes_self, order[i].n_zero = True, n
        self.add_zero_glr_pairs()
        if not by_counts and wanted >= 0:
            group = &self.groups[self.members[wanted]]
            for i in range(n):
                self.correct_pair(group, order[i])
                if order[i] != group:
                    self.correct_pair(order[i], group)
        elif not by_counts:
            qsort(order, n, sizeof(Group *), heavy_first)
            for i in range(n - 1, -1, -1):
                lighter += order[i].mass
                order[i].total = lighter
            for i in range(n):
                PyErr_CheckSignals()
                for j in range(n):
                    if min(i, j) >= N_EXACT and is_negligible(order[i], order[j]):
                        break
                    self.correct_pair(order[i], order[j])
        for i in range(self.n):
            group = &self.groups[self.members[i]]
            odds = leads[i] / (1 - leads[i]) if i != top else 0
            out[i] += pull_probability(group, odds, leads[i])
        return 0

    cdef void add_pair(self, Group *leader, Group *rival) noexcept:
        cdef double share = self.beta
        if share == 0 and leader.rate * rival.mass > 0:
            share = self.statistics.compare(leader.arm, rival.arm).share
        leader.as_leader += rival.mass * share
        rival.as_challenger += leader.rate * (1 - share)

    cdef void correct_pair(self, Group *leader, Group *rival) noexcept:
        """Replace the share that `add_zero_glr_pairs` gave this pair with its true share."""
        if has_zero_glr(leader.score, rival.score, self.statistics.epsilon):
            return
        cdef double change = self.statistics.compare(leader.arm, rival.arm).share
        change -= zero_glr(leader.sample, rival.sample).share
        leader.as_leader += rival.mass * change
        rival.as_challenger -= leader.rate * change

    cdef void add_zero_glr_pairs(self) noexcept:
        """Add every pair whose GLR is 0, in a few passes over the groups.

        With counts x and y, the leader's adaptive share is y / (x + y). For any pivot p,
        1 / (x + y) = 2p / ((x + p)(y + p)) + b(x) b(y) / (x + y), where b(x) = (x - p) / (x + p).
        The first term separates. The second is expanded likewise, about the count whose product
        of b is largest, until it is negligible. That takes some twenty passes, or one for each
        distinct count if there are fewer.
        """
        cdef Py_ssize_t i, n = self.n_groups
        cdef Group *groups = self.groups
        cdef double pivot = max(groups[0].sample.weight, NO_COUNT), worst = 1
        cdef double count, inverse, running, scale, next_pivot = pivot
        for i in range(n):
            groups[i].rest = groups[i].term = 1
        while worst > 1e-6:
            pivot, worst, running = next_pivot, 0, 0
            scale = 1 if self.beta > 0 else 2 * pivot
            for i in range(n):
                count = self.beta
                if count == 0:
                    count = max(groups[i].sample.weight, NO_COUNT)
                    inverse = 1 / (count + pivot)
                    groups[i].term = groups[i].rest * inverse
                    groups[i].rest *= (count - pivot) * inverse
                    if fabs(groups[i].rest) > worst:
                        worst, next_pivot = fabs(groups[i].rest), count
                groups[i].total = running
                running += groups[i].mass * count * groups[i].term
            groups[n].total = running
            for i in range(n):
                groups[i].as_leader += scale * groups[i].term * groups[groups[i].n_zero].total
            for i in range(n + 1):
                groups[i].total = 0
            for i in range(n):
                count = 1 - self.beta if self.beta > 0 else max(groups[i].sample.weight, NO_COUNT)
                groups[groups[i].n_zero].total += groups[i].rate * count * groups[i].term
            running = 0
            for i in range(n - 1, -1, -1):
                running += groups[i + 1].total
                groups[i].as_challenger += scale * groups[i].term * running

    cdef SampleMoments build_bounds(
        self, Py_ssize_t node, Py_ssize_t first, Py_ssize_t last
    ) noexcept:
        cdef Py_ssize_t i, middle = (first + last) // 2
        cdef SampleMoments bound = self.groups[first].sample
        if last - first > LEAF:
            bound = self.build_bounds(2 * node, first, middle)
            widen_bound(&bound, self.build_bounds(2 * node + 1, middle, last))
        else:
            for i in range(first + 1, last):
                widen_bound(&bound, self.groups[i].sample)
        self.bounds[node] = bound
        return bound

    cdef void search(
        self, const Group *leader, Py_ssize_t node, Py_ssize_t first, Py_ssize_t last
    ) noexcept:
        cdef Py_ssize_t i, middle = (first + last) // 2
        cdef SampleMoments high = leader.sample, low = self.bounds[node]
        cdef double glr
        if self.statistics.sign < 0:
            high, low = low, high
        cdef double bound = self.statistics.likelihood.glr_lower_bound(
            high, low, self.statistics.shift
        )
        if bound > 1.001 * self.least_glr:  # Rounding may move a GLR by 1e-4 of its value.
            return
        if last - first > LEAF:
            self.search(leader, 2 * node, first, middle)
            self.search(leader, 2 * node + 1, middle, last)
            return
        for i in range(first, last):
            if &self.groups[i] != leader or leader.size > 1:
                glr = self.statistics.compare(leader.arm, self.groups[i].arm).value
                if glr < self.least_glr:
                    self.least_glr, self.n_nearest = glr, 0
                if glr == self.least_glr:
                    self.nearest[self.n_nearest] = i
                    self.n_nearest += 1


cdef inline bint is_negligible(const Group *first, const Group *second) noexcept:
    """Return whether each seldom meets the other or any lighter group. `total` sums those."""
    return first.mass * second.total < NEGLIGIBLE and second.mass * first.total < NEGLIGIBLE


cdef inline void widen_bound(SampleMoments *bound, SampleMoments other) noexcept:
    bound.weight = min(bound.weight, other.weight)
    bound.variance = max(bound.variance, other.variance)


cdef inline double pull_probability(const Group *group, double rate, double mass) noexcept:
    """Return the probability that one arm of the group is pulled."""
    cdef double total = rate * group.as_leader + mass * group.as_challenger
    return max(total - group.includes_self * rate * mass, 0.0)
