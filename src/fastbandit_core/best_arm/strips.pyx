"""The exact TTTS challenger for Student posteriors, by adaptive rejection sampling.

A power-law tail cannot be tilted. Instead the rival's value is cut into strips: below its own
centre, above the leader's, and any number in between. On each, a bound on the rival's density
times the leader's tail serves as an envelope, and a strip whose bound proves loose is halved.
Each try is exact whatever the strips are, so halving changes only the running time.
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

cdef double NEAR = 0.5  # Within this many widths of the centre, the tail needs no envelope.


# One posterior, mirrored if the lowest mean is sought.
cdef struct StudentT:
    Py_ssize_t arm
    double centre
    double width
    double freedom
    double log_peak    # This is the log density at the centre.
    double log_height  # This is the same for a width of 1.


cdef struct Strip:
    Py_ssize_t position  # This is the rival's position in the list of arms.
    double left, right   # The outer strips have an infinite end.
    double log_bound
    double log_mass
    double mass          # This is relative to the other strips.


cdef inline double log_density(const StudentT *student, double x) noexcept nogil:
    cdef double t = (x - student.centre) / student.width
    return student.log_peak - (student.freedom + 1) / 2 * log_one_plus(t * t / student.freedom)


cdef inline double log_tail(const StudentT *student, double distance) noexcept nogil:
    """Return the log mass of the envelope (t / start) * density over the tail at this distance."""
    cdef double t = distance / student.width, freedom = student.freedom
    if t <= NEAR:
        return 0
    cdef double decay = (freedom - 1) / 2 * log_one_plus(t * t / freedom)
    return student.log_height - decay - log(t - t / freedom)


cdef inline double curvature(const StudentT *student, double distance) noexcept nogil:
    """Return the most that the log density curves downwards, from this distance outwards."""
    cdef double freedom = student.freedom, width = student.width
    return (freedom + 1) / (freedom * width * width + distance * distance)


cdef class Strips(ChallengerSampler):
    cdef unsigned char[::1] memory, students
    cdef double[::1] blocks  # Summing the masses in blocks of BLOCK strips speeds the picking.
    cdef Py_ssize_t capacity

    def __init__(self, StudentPosterior posterior not None, sign):
        ChallengerSampler.__init__(self, posterior, sign)
        # Untouched pages cost nothing. Halving from 1e100 widths down to one takes 330 strips.
        self.capacity = min(400 * posterior.n_arms, 5 * posterior.n_arms + 400_000)
        self.memory = aligned(self.capacity * sizeof(Strip), "u1")
        self.students = aligned(posterior.n_arms * sizeof(StudentT), "u1")
        self.blocks = aligned(self.capacity // BLOCK + 1)

    cdef StudentT student(self, Py_ssize_t arm) noexcept nogil:
        cdef DensityPeak peak = self.posterior.peak(arm)
        cdef double freedom = (<StudentPosterior> self.posterior).freedoms[arm]
        cdef double log_height = peak.log_height + log(peak.width)
        return StudentT(
            arm, self.sign * peak.centre, peak.width, freedom, peak.log_height, log_height
        )

    cdef double draw_one(self, Py_ssize_t arm, Rng *rng) noexcept nogil:
        cdef double value
        self.posterior.draw(&arm, 1, rng, &value)
        return self.sign * value

    cdef double draw_tail(
        self, const StudentT *student, double distance, double side, Rng *rng
    ) noexcept nogil:
        """Propose a distance from `log_tail`'s envelope, and return it, or -inf if rejected."""
        cdef double start = distance / student.width, t
        if start <= NEAR:
            t = side * (self.draw_one(student.arm, rng) - student.centre)
            return t if t >= distance else -INFINITY
        t = expm1(2 * exponential(rng) / (student.freedom - 1))
        t = sqrt(start * start + (student.freedom + start * start) * t)
        return t * student.width if uniform(rng) * t <= start else -INFINITY

    cdef Strip inner_strip(
        self, Py_ssize_t position, const StudentT *rival, const StudentT *leader,
        double left, double right,
    ) noexcept nogil:
        cdef double far = leader.centre - left, near = leader.centre - right, width = right - left
        cdef double start = log_density(rival, left), end = log_tail(leader, near), bulge, slack
        # The envelope's tail is highest at `near`, but for a step up where plain draws begin.
        cdef double bound = start + (end if near > NEAR * leader.width else log(2))
        if near > NEAR * leader.width:
            # The log lies under the parabola through its ends that bends as much as it can.
            bulge = curvature(rival, left - rival.centre) + curvature(leader, near)
            bulge = bulge * width * width / 2
            start += log_tail(leader, far) + log(far / near)
            end += log_density(rival, right)
            slack = bulge - fabs(end - start)
            bound = min(bound, max(start, end) + (slack * slack / (4 * bulge) if slack > 0 else 0))
        return Strip(position, left, right, bound, bound + log(width), 0)

    cdef Py_ssize_t first_strips(
        self, Py_ssize_t position, const StudentT *rival, const StudentT *leader, Strip *strips
    ) noexcept nogil:
        """Make the first strips between two centres, with one where normal tilts would meet."""
        cdef double part = 1 / (1 + (leader.width / rival.width) ** 2)
        cdef double middle = rival.centre + part * (leader.centre - rival.centre)
        cdef double radius = 1.5 * leader.width * sqrt(part)
        cdef double left = middle - radius, right = middle + radius
        if not rival.centre < left < right < leader.centre:
            strips[0] = self.inner_strip(position, rival, leader, rival.centre, leader.centre)
            return 1
        strips[0] = self.inner_strip(position, rival, leader, rival.centre, left)
        strips[1] = self.inner_strip(position, rival, leader, left, right)
        strips[2] = self.inner_strip(position, rival, leader, right, leader.centre)
        return 3

    cdef Py_ssize_t draw(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, Rng *rng
    ) noexcept nogil:
        cdef Strip *strips = <Strip *> &self.memory[0]
        cdef StudentT *students = <StudentT *> &self.students[0]
        cdef Py_ssize_t i, count = 0, chosen
        cdef StudentT top = self.student(arms[leader]), rival
        cdef double gap, value = 0, total = 0, highest = 0, middle
        cdef Strip strip
        for i in range(n):
            if i != leader:
                rival = students[i] = self.student(arms[i])
                gap = top.centre - rival.centre
                if gap <= 2 * max(rival.width, top.width):
                    return -1
                strips[count] = Strip(i, -INFINITY, rival.centre, 0, log_tail(&top, gap), 0)
                strips[count + 1] = Strip(i, top.centre, INFINITY, 0, log_tail(&rival, gap), 0)
                count += 2 + self.first_strips(i, &rival, &top, strips + count + 2)
        while True:
            if not 1e-3 < total < 1e6:  # Rescale before rounding errors matter.
                highest, total = -INFINITY, 0
                for i in range(count):
                    highest = max(highest, strips[i].log_mass)
                if highest == -INFINITY:  # Doubles cannot tell the rivals apart.
                    i = below(rng, n - 1)
                    return i + (i >= leader)
                for i in range(count):
                    if i % BLOCK == 0:
                        self.blocks[i // BLOCK] = 0
                    strips[i].mass = 0
                    total += self.reweigh(i, highest)
            value, chosen = uniform(rng) * total, 0
            while chosen + BLOCK < count and value >= self.blocks[chosen // BLOCK]:
                value -= self.blocks[chosen // BLOCK]
                chosen += BLOCK
            while chosen < count - 1 and value >= strips[chosen].mass:
                value -= strips[chosen].mass
                chosen += 1
            strip = strips[chosen]
            rival = students[strip.position]
            if self.propose(&strip, &rival, &top, rng, &value):
                for i in range(n):
                    if i != strip.position and i != leader and self.draw_one(arms[i], rng) > value:
                        break
                else:
                    return strip.position
                continue
            middle = (strip.left + strip.right) / 2
            if strip.left < middle < strip.right and count < self.capacity:
                strips[chosen] = self.inner_strip(strip.position, &rival, &top, strip.left, middle)
                strips[count] = self.inner_strip(strip.position, &rival, &top, middle, strip.right)
                strips[chosen].mass = strip.mass
                if count % BLOCK == 0:
                    self.blocks[count // BLOCK] = 0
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
        self, const Strip *strip, const StudentT *rival, const StudentT *leader, Rng *rng,
        double *value,
    ) noexcept nogil:
        cdef double gap = leader.centre - rival.centre, distance, slack
        if strip.left == -INFINITY:
            value[0] = self.draw_one(rival.arm, rng)
            distance = self.draw_tail(leader, gap, -1, rng)
            return leader.centre - distance <= value[0] <= rival.centre
        if strip.right == INFINITY:
            value[0] = rival.centre + self.draw_tail(rival, gap, 1, rng)
            return value[0] >= self.draw_one(leader.arm, rng)
        value[0] = strip.left + uniform(rng) * (strip.right - strip.left)
        distance = leader.centre - value[0]
        slack = strip.log_bound - log_density(rival, value[0]) - log_tail(leader, distance)
        # A strip that doubles cannot halve has nothing finer to be tested against.
        if strip.left < (strip.left + strip.right) / 2 < strip.right and exponential(rng) < slack:
            return False
        return self.draw_tail(leader, distance, -1, rng) > -INFINITY
