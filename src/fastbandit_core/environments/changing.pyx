"""Arms whose means change over time."""

from libc.stdint cimport int64_t

from fastbandit_core.environment cimport Environment
from fastbandit_core.rng cimport normal, uniform

from fastbandit_core.base import checks, labels
from fastbandit_core.base.columns import unpack


cdef class ChangingBandit(Environment):
    cdef const double[:, ::1] phases
    cdef double sigma  # This is 0 if rewards are Bernoulli.
    cdef bint gradual
    cdef int64_t period, phase, elapsed

    cdef build(self):
        settings = self.settings
        if settings["sigma"] is not None:
            self.sigma = settings["sigma"] = checks.positive("sigma", settings["sigma"])
        limits = () if self.sigma else (0, 1)
        means, names = unpack("means", settings["means"])
        settings["means"] = checks.reals("means", means, 2, *limits).copy()
        if names and names != list(range(len(names))):
            labels.note_arms(settings, labels.Labels(tuple(names), "keys"))
        self.phases = settings["means"]
        checks.count("the number of rows of means", self.phases.shape[0])
        self.period = settings["period"] = checks.count("period", settings["period"])
        self.gradual = settings["gradual"] = checks.flag("gradual", settings["gradual"])
        self.lay_out(self.phases.shape[1])
        self.keep_count("phase", &self.phase)
        self.keep_count("elapsed", &self.elapsed)
        self.changes = True

    cdef int validate_state(self) except -1:
        Environment.validate_state(self)
        self.require_range("phase", 0, self.phases.shape[0] - 1)
        return self.require_range("elapsed", 0, self.period - 1)

    cdef int begin(self) except -1 nogil:
        self.phase = self.elapsed = 0
        self.set_means()
        return 0

    cdef void set_means(self) noexcept nogil:
        cdef Py_ssize_t arm, following = (self.phase + 1) % self.phases.shape[0]
        cdef double start, fraction = <double> self.elapsed / self.period
        for arm in range(self.offer.n_options):
            start = self.phases[self.phase, arm]
            self.truth[arm] = start + fraction * (self.phases[following, arm] - start)
        self.rank()

    cdef int advance(self) except -1 nogil:
        self.elapsed += 1
        if self.elapsed == self.period:
            self.phase, self.elapsed = (self.phase + 1) % self.phases.shape[0], 0
        if self.gradual or self.elapsed == 0:
            self.set_means()
        return 0

    cdef double reward(self, Py_ssize_t arm) except? -1 nogil:
        if self.sigma == 0:
            return uniform(&self.noise) < self.truth[arm]
        return self.truth[arm] + self.sigma * normal(&self.noise)
