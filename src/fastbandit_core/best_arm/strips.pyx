"""The TTTS challenger for Student posteriors, exactly, by adaptive rejection.

A power-law tail cannot be tilted. Instead the rival's value is cut into strips: below its own
centre, above the leader's, and any number in between. On each, a bound on the rival's density
times the leader's tail serves as an envelope, and a strip whose bound proves loose is halved.
Each try is exact whatever the strips are, so halving changes the cost and never the law.
"""

from libc.math cimport INFINITY, exp, expm1, fabs, log, sqrt

from fastbandit_core.stopping.likelihood cimport log_one_plus
from fastbandit_core.best_arm.challenger_sampler cimport ChallengerSampler
from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.models.posterior cimport DensityPeak
from fastbandit_core.models.student cimport StudentPosterior
from fastbandit_core.rng cimport Rng, below, exponential, uniform


cdef enum:
    BLOCK = 64

cdef double NEAR = 0.5  # widths from the centre, within which a plain draw serves for the tail


# One posterior, mirrored if the lowest mean is sought.
cdef struct Law:
    Py_ssize_t arm
    double centre
    double width
    double freedom
    double log_peak    # of the density
    double log_height  # and of the standard variate's


cdef struct Strip:
    Py_ssize_t place
    double left, right  # the outer strips have an infinite end
    double log_bound
    double log_mass
    double mass         # relative to the others


cdef inline double log_density(const Law *law, double x) noexcept nogil:
    cdef double t = (x - law.centre) / law.width
    return law.log_peak - (law.freedom + 1) / 2 * log_one_plus(t * t / law.freedom)


cdef inline double log_tail(const Law *law, double distance) noexcept nogil:
    """An envelope over the tail this far from the centre: t / start times the density."""
    cdef double t = distance / law.width, freedom = law.freedom
    if t <= NEAR:
        return 0
    return law.log_height - (freedom - 1) / 2 * log_one_plus(t * t / freedom) - log(t - t / freedom)


cdef inline double bend(const Law *law, double distance) noexcept nogil:
    """The most that the log density curves downwards, from this distance outwards."""
    return (law.freedom + 1) / (law.freedom * law.width * law.width + distance * distance)


cdef class Strips(ChallengerSampler):
    cdef unsigned char[::1] memory, laws
    cdef double[::1] blocks  # the mass of each BLOCK strips, so that many are quick to pick from
    cdef Py_ssize_t capacity

    def __init__(self, StudentPosterior posterior not None, sign):
        ChallengerSampler.__init__(self, posterior, sign)
        # Untouched pages cost nothing. Halving from 1e100 widths down to one takes 330 strips.
        self.capacity = min(400 * posterior.n_arms, 5 * posterior.n_arms + 400_000)
        self.memory = aligned(self.capacity * sizeof(Strip), "u1")
        self.laws = aligned(posterior.n_arms * sizeof(Law), "u1")
        self.blocks = aligned(self.capacity // BLOCK + 1)

    cdef Law law(self, Py_ssize_t arm) noexcept nogil:
        cdef DensityPeak peak = self.posterior.peak(arm)
        cdef double freedom = (<StudentPosterior> self.posterior).freedoms[arm]
        cdef double log_height = peak.log_height + log(peak.width)
        return Law(arm, self.sign * peak.centre, peak.width, freedom, peak.log_height, log_height)

    cdef double plain(self, Py_ssize_t arm, Rng *rng) noexcept nogil:
        cdef double value
        self.posterior.draw(&arm, 1, rng, &value)
        return self.sign * value

    cdef double beyond(self, const Law *law, double distance, double side, Rng *rng) noexcept nogil:
        """Propose from the envelope of `log_tail`: a distance from the centre, or -inf."""
        cdef double start = distance / law.width, t
        if start <= NEAR:
            t = side * (self.plain(law.arm, rng) - law.centre)
            return t if t >= distance else -INFINITY
        t = expm1(2 * exponential(rng) / (law.freedom - 1))
        t = sqrt(start * start + (law.freedom + start * start) * t)
        return t * law.width if uniform(rng) * t <= start else -INFINITY

    cdef Strip inner(
        self, Py_ssize_t place, const Law *rival, const Law *leader, double left, double right
    ) noexcept nogil:
        cdef double far = leader.centre - left, near = leader.centre - right, width = right - left
        cdef double start = log_density(rival, left), end = log_tail(leader, near), bulge, slack
        # The envelope's tail is highest at `near`, but for a step up where plain draws begin.
        cdef double bound = start + (end if near > NEAR * leader.width else log(2))
        if near > NEAR * leader.width:
            # The log lies under the parabola through its ends that bends as much as it can.
            bulge = (bend(rival, left - rival.centre) + bend(leader, near)) * width * width / 2
            start += log_tail(leader, far) + log(far / near)
            end += log_density(rival, right)
            slack = bulge - fabs(end - start)
            bound = min(bound, max(start, end) + (slack * slack / (4 * bulge) if slack > 0 else 0))
        return Strip(place, left, right, bound, bound + log(width), 0)

    cdef Py_ssize_t cut(
        self, Py_ssize_t place, const Law *rival, const Law *leader, Strip *strips
    ) noexcept nogil:
        """Make the first strips between two centres, one of them where normal laws would meet."""
        cdef double part = 1 / (1 + (leader.width / rival.width) ** 2)
        cdef double middle = rival.centre + part * (leader.centre - rival.centre)
        cdef double reach = 1.5 * leader.width * sqrt(part)
        cdef double left = middle - reach, right = middle + reach
        if not rival.centre < left < right < leader.centre:
            strips[0] = self.inner(place, rival, leader, rival.centre, leader.centre)
            return 1
        strips[0] = self.inner(place, rival, leader, rival.centre, left)
        strips[1] = self.inner(place, rival, leader, left, right)
        strips[2] = self.inner(place, rival, leader, right, leader.centre)
        return 3

    cdef Py_ssize_t draw(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, Rng *rng
    ) noexcept nogil:
        cdef Strip *strips = <Strip *> &self.memory[0]
        cdef Law *laws = <Law *> &self.laws[0]
        cdef Py_ssize_t i, count = 0, chosen
        cdef Law top = self.law(arms[leader]), rival
        cdef double gap, value = 0, total = 0, highest = 0, middle
        cdef double *blocks = &self.blocks[0]
        cdef Strip strip
        for i in range(n):
            if i != leader:
                rival = laws[i] = self.law(arms[i])
                gap = top.centre - rival.centre
                if gap <= 2 * max(rival.width, top.width):
                    return -1
                strips[count] = Strip(i, -INFINITY, rival.centre, 0, log_tail(&top, gap), 0)
                strips[count + 1] = Strip(i, top.centre, INFINITY, 0, log_tail(&rival, gap), 0)
                count += 2 + self.cut(i, &rival, &top, strips + count + 2)
        while True:
            if not 1e-3 < total < 1e6:  # rescale before rounding tells
                highest, total = -INFINITY, 0
                for i in range(count):
                    highest = max(highest, strips[i].log_mass)
                if highest == -INFINITY:  # past what doubles can tell apart
                    i = below(rng, n - 1)
                    return i + (i >= leader)
                for i in range(count):
                    if i % BLOCK == 0:
                        blocks[i // BLOCK] = 0
                    strips[i].mass = 0
                    total += self.reweigh(i, highest)
            value, chosen = uniform(rng) * total, 0
            while chosen + BLOCK < count and value >= blocks[chosen // BLOCK]:
                value -= blocks[chosen // BLOCK]
                chosen += BLOCK
            while chosen < count - 1 and value >= strips[chosen].mass:
                value -= strips[chosen].mass
                chosen += 1
            strip = strips[chosen]
            rival = laws[strip.place]
            if self.propose(&strip, &rival, &top, rng, &value):
                for i in range(n):
                    if i != strip.place and i != leader and self.plain(arms[i], rng) > value:
                        break
                else:
                    return strip.place
                continue
            middle = (strip.left + strip.right) / 2
            if strip.left < middle < strip.right and count < self.capacity:
                strips[chosen] = self.inner(strip.place, &rival, &top, strip.left, middle)
                strips[count] = self.inner(strip.place, &rival, &top, middle, strip.right)
                strips[chosen].mass = strip.mass
                if count % BLOCK == 0:
                    blocks[count // BLOCK] = 0
                total += self.reweigh(chosen, highest) + self.reweigh(count, highest)
                count += 1

    cdef inline double reweigh(self, Py_ssize_t i, double highest) noexcept nogil:
        """Bring a strip's mass and its block's up to date, and return the change."""
        cdef Strip *strip = <Strip *> &self.memory[0] + i
        cdef double before = strip.mass
        strip.mass = exp(strip.log_mass - highest)
        self.blocks[i // BLOCK] += strip.mass - before
        return strip.mass - before

    cdef bint propose(
        self, const Strip *strip, const Law *rival, const Law *leader, Rng *rng, double *value
    ) noexcept nogil:
        cdef double gap = leader.centre - rival.centre, distance, slack
        if strip.left == -INFINITY:
            value[0], distance = self.plain(rival.arm, rng), self.beyond(leader, gap, -1, rng)
            return leader.centre - distance <= value[0] <= rival.centre
        if strip.right == INFINITY:
            value[0] = rival.centre + self.beyond(rival, gap, 1, rng)
            return value[0] >= self.plain(leader.arm, rng)
        value[0] = strip.left + uniform(rng) * (strip.right - strip.left)
        distance = leader.centre - value[0]
        slack = strip.log_bound - log_density(rival, value[0]) - log_tail(leader, distance)
        # A strip that doubles cannot halve has nothing finer to be tested against.
        if strip.left < (strip.left + strip.right) / 2 < strip.right and exponential(rng) < slack:
            return False
        return self.beyond(leader, distance, -1, rng) > -INFINITY
