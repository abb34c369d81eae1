"""The law of a top-two choice among many arms, without a visit to every pair.

Arms with the same rewards form one group. A rival that looks better than the leader costs nothing,
and their shares follow from their counts alone, so running sums in the order of the means cover
all such pairs. A leader that has no such rival finds its cheapest by branch and bound.
"""

from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport INFINITY, fabs
from libc.stdlib cimport qsort

from fastbandit_core.stopping.likelihood cimport zero_glr
from fastbandit_core.stopping.glr cimport has_zero_glr

cdef Py_ssize_t LEAF = 8      # groups that are quicker to try than to bound
cdef Py_ssize_t HEAVY = 128   # the likeliest groups, whose every pair is weighed
cdef double SLIGHT = 4e-9     # the chance that a group leads, or challenges, in pairs not weighed
cdef double NO_COUNT = 1e-30  # in place of 0, so that two arms with no rewards share evenly


cdef struct Key:
    double merit
    SampleMoments sample
    Py_ssize_t place


cdef int best_first(const void *first, const void *second) noexcept nogil:
    cdef const Key *own = <const Key *> first
    cdef const Key *other = <const Key *> second
    if own.merit != other.merit:
        return -1 if own.merit > other.merit else 1
    if own.sample.weight != other.sample.weight:
        return -1 if own.sample.weight < other.sample.weight else 1
    if own.sample.variance != other.sample.variance:
        return -1 if own.sample.variance > other.sample.variance else 1
    return 0


cdef int heavy_first(const void *first, const void *second) noexcept nogil:
    cdef double own = (<Group **> first)[0].mass, other = (<Group **> second)[0].mass
    return (own < other) - (own > other)


cdef void *zeroed(Py_ssize_t n, size_t size) except NULL:
    cdef void *memory = PyMem_Calloc(n, size)
    if memory == NULL:
        raise MemoryError
    return memory


cdef TopTwoProbabilities gather(ArmGLR standings, double beta, const Py_ssize_t *arms, Py_ssize_t n):
    cdef TopTwoProbabilities crowd = TopTwoProbabilities.__new__(TopTwoProbabilities)
    crowd.standings, crowd.beta, crowd.n = standings, beta, n
    crowd.members = <Py_ssize_t *> zeroed(2 * n, sizeof(Py_ssize_t))
    crowd.nearest = crowd.members + n
    crowd.groups = <Group *> zeroed(n + 1, sizeof(Group))
    crowd.corners = <SampleMoments *> zeroed(4 * n // LEAF + 2, sizeof(SampleMoments))
    cdef Key *keys = <Key *> zeroed(n, sizeof(Key))
    cdef Group *groups = crowd.groups
    cdef Py_ssize_t i, count = 0, free = 0
    for i in range(n):
        keys[i].sample, keys[i].place = standings.likelihood.moments(arms[i]), i
        keys[i].merit = standings.merit(arms[i]) if keys[i].sample.weight else INFINITY
    qsort(keys, n, sizeof(Key), best_first)
    for i in range(n):
        if i == 0 or best_first(&keys[i - 1], &keys[i]) != 0:
            groups[count].sample, groups[count].arm = keys[i].sample, arms[keys[i].place]
            groups[count].merit = keys[i].merit
            count += 1
        groups[count - 1].size += 1
        crowd.members[keys[i].place] = count - 1
    PyMem_Free(keys)
    for i in range(count):
        while free < count and has_zero_glr(groups[i].merit, groups[free].merit, standings.epsilon):
            free += 1
        groups[i].free = free if groups[i].sample.weight else count
        groups[i].mirror = groups[i].free > i
    crowd.n_groups = count
    return crowd


cdef class TopTwoProbabilities:
    def __dealloc__(self):
        PyMem_Free(self.members)
        PyMem_Free(self.groups)
        PyMem_Free(self.corners)

    cdef int by_cost(self, const double *leads, double *out) except -1:
        cdef Py_ssize_t i, k
        cdef Group *group
        for i in range(self.n):
            self.groups[self.members[i]].rate += leads[i]
        self.groups[0].total = 0
        for i in range(self.n_groups):
            self.groups[i].mass = self.groups[i].size
            self.groups[i + 1].total = self.groups[i].total + self.groups[i].size
        self.plant(1, 0, self.n_groups)
        for i in range(self.n_groups):
            group = &self.groups[i]
            group.rivals, self.n_nearest = self.groups[group.free].total - group.mirror, 0
            if group.rivals == 0 and group.rate > 0:
                PyErr_CheckSignals()
                group.free, group.mirror, self.least = 0, False, INFINITY
                self.search(group, 1, 0, self.n_groups)
                for k in range(self.n_nearest):
                    group.mirror |= self.nearest[k] == i
                    group.rivals += self.groups[self.nearest[k]].size - (self.nearest[k] == i)
            group.rivals = max(group.rivals, 1.0)
            group.rate /= group.rivals
            for k in range(self.n_nearest):
                self.meet(group, &self.groups[self.nearest[k]])
        self.meet_freely()
        for i in range(self.n):
            group = &self.groups[self.members[i]]
            out[i] += pulled(group, leads[i] / group.rivals, 1)
        return 0

    cdef int by_odds(
        self, const double *leads, Py_ssize_t top, Py_ssize_t wanted, double *out
    ) except -1:
        cdef Py_ssize_t i, j, n = self.n_groups
        cdef Group **order = <Group **> self.nearest
        cdef Group *group
        cdef double lighter = 0
        # With known noise the shares follow from the counts, whichever arm looks better.
        cdef bint even = self.beta > 0 or self.standings.likelihood.variance > 0
        for i in range(self.n):
            group = &self.groups[self.members[i]]
            group.mass += leads[i]
            group.rate += leads[i] / (1 - leads[i]) if i != top else 0
        for i in range(n):
            self.groups[i].mirror, self.groups[i].free, order[i] = True, n, &self.groups[i]
        self.meet_freely()
        if not even and wanted >= 0:
            group = &self.groups[self.members[wanted]]
            for i in range(n):
                self.amend(group, order[i])
                if order[i] != group:
                    self.amend(order[i], group)
        elif not even:
            qsort(order, n, sizeof(Group *), heavy_first)
            for i in range(n - 1, -1, -1):
                lighter += order[i].mass
                order[i].total = lighter
            for i in range(n):
                PyErr_CheckSignals()
                for j in range(n):
                    if min(i, j) >= HEAVY and slight(order[i], order[j]):
                        break
                    self.amend(order[i], order[j])
        for i in range(self.n):
            group = &self.groups[self.members[i]]
            out[i] += pulled(group, leads[i] / (1 - leads[i]) if i != top else 0, leads[i])
        return 0

    cdef void meet(self, Group *leader, Group *rival) noexcept:
        cdef double share = self.beta
        if share == 0 and leader.rate * rival.mass > 0:
            share = self.standings.compare(leader.arm, rival.arm).share
        leader.kept += rival.mass * share
        rival.ceded += leader.rate * (1 - share)

    cdef void amend(self, Group *leader, Group *rival) noexcept:
        """Put a pair's own share in place of the one that `meet_freely` gave it."""
        if has_zero_glr(leader.merit, rival.merit, self.standings.epsilon):
            return
        cdef double change = self.standings.compare(leader.arm, rival.arm).share
        change -= zero_glr(leader.sample, rival.sample).share
        leader.kept += rival.mass * change
        rival.ceded -= leader.rate * change

    cdef void meet_freely(self) noexcept:
        """Every pair at no cost, in a few passes.

        With counts x and y, the leader's adaptive share is y / (x + y). For any pivot p,
        1 / (x + y) = 2p / ((x + p)(y + p)) + b(x) b(y) / (x + y), where b(x) = (x - p) / (x + p).
        The first term separates. The second is expanded likewise, about the count whose product
        of b is largest, until it is negligible: some twenty passes, or one for each count.
        """
        cdef Py_ssize_t i, n = self.n_groups
        cdef Group *groups = self.groups
        cdef double pivot = max(groups[0].sample.weight, NO_COUNT), worst = 1
        cdef double count, inverse, running, scale, following = pivot
        for i in range(n):
            groups[i].rest = groups[i].term = 1
        while worst > 1e-6:
            pivot, worst, running = following, 0, 0
            scale = 1 if self.beta > 0 else 2 * pivot
            for i in range(n):
                count = self.beta
                if count == 0:
                    count = max(groups[i].sample.weight, NO_COUNT)
                    inverse = 1 / (count + pivot)
                    groups[i].term = groups[i].rest * inverse
                    groups[i].rest *= (count - pivot) * inverse
                    if fabs(groups[i].rest) > worst:
                        worst, following = fabs(groups[i].rest), count
                groups[i].total = running
                running += groups[i].mass * count * groups[i].term
            groups[n].total = running
            for i in range(n):
                groups[i].kept += scale * groups[i].term * groups[groups[i].free].total
            for i in range(n + 1):
                groups[i].total = 0
            for i in range(n):
                count = 1 - self.beta if self.beta > 0 else max(groups[i].sample.weight, NO_COUNT)
                groups[groups[i].free].total += groups[i].rate * count * groups[i].term
            running = 0
            for i in range(n - 1, -1, -1):
                running += groups[i + 1].total
                groups[i].ceded += scale * groups[i].term * running

    cdef SampleMoments plant(self, Py_ssize_t node, Py_ssize_t first, Py_ssize_t last) noexcept:
        cdef Py_ssize_t i, middle = (first + last) // 2
        cdef SampleMoments corner = self.groups[first].sample
        if last - first > LEAF:
            corner = self.plant(2 * node, first, middle)
            cheapen(&corner, self.plant(2 * node + 1, middle, last))
        else:
            for i in range(first + 1, last):
                cheapen(&corner, self.groups[i].sample)
        self.corners[node] = corner
        return corner

    cdef void search(
        self, const Group *leader, Py_ssize_t node, Py_ssize_t first, Py_ssize_t last
    ) noexcept:
        cdef Py_ssize_t i, middle = (first + last) // 2
        cdef SampleMoments high = leader.sample, low = self.corners[node]
        cdef double cost
        if self.standings.sign < 0:
            high, low = low, high
        # The margin is for the rounding of a cost, which may be 1e-4 of it.
        if self.standings.likelihood.glr_lower_bound(high, low, self.standings.shift) > 1.001 * self.least:
            return
        if last - first > LEAF:
            self.search(leader, 2 * node, first, middle)
            self.search(leader, 2 * node + 1, middle, last)
            return
        for i in range(first, last):
            if &self.groups[i] != leader or leader.size > 1:
                cost = self.standings.compare(leader.arm, self.groups[i].arm).value
                if cost < self.least:
                    self.least, self.n_nearest = cost, 0
                if cost == self.least:
                    self.nearest[self.n_nearest] = i
                    self.n_nearest += 1


cdef inline bint slight(const Group *first, const Group *second) noexcept:
    """Whether each seldom meets the other or any lighter group, whose masses sum to `total`."""
    return first.mass * second.total < SLIGHT and second.mass * first.total < SLIGHT


cdef inline void cheapen(SampleMoments *corner, SampleMoments worse) noexcept:
    corner.weight = min(corner.weight, worse.weight)
    corner.variance = max(corner.variance, worse.variance)


cdef inline double pulled(const Group *group, double rate, double mass) noexcept:
    """The chance for one arm of the group."""
    return max(rate * group.kept + mass * group.ceded - group.mirror * rate * mass, 0.0)
