# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The queueing simulator in Cython: as a loop that calls an agent, and as an environment."""

import numpy as np

from libc.math cimport NAN
from libc.stdint cimport int64_t

from fastbandit_core.agent cimport Agent
from fastbandit_core.embedding cimport select, update
from fastbandit_core.environment cimport Environment
from fastbandit_core.rng cimport exponential


def route(
    Agent agent, const double[::1] speeds, const double[::1] arrivals, const double[::1] sizes,
    double deadline, int64_t[::1] chosen,
):
    cdef double[::1] free_at = np.zeros(len(speeds))
    cdef Py_ssize_t job, server, in_time = 0
    cdef bint met
    with nogil:
        for job in range(len(arrivals)):
            server = chosen[job] = select(agent)
            free_at[server] = max(free_at[server], arrivals[job]) + sizes[job] / speeds[server]
            met = free_at[server] - arrivals[job] <= deadline
            update(agent, server, met)
            in_time += met
    return in_time


cdef class Servers(Environment):
    """The same servers, for fb.simulate to drive at compiled speed on any number of threads."""

    cdef const double[::1] speeds
    cdef double[::1] backlog
    cdef double rate, deadline

    def __init__(self, speeds, rate, deadline, seed=None):
        super().__init__(seed, speeds=np.array(speeds, float), rate=rate, deadline=deadline)

    cdef build(self):
        self.speeds = self.settings["speeds"]
        self.rate, self.deadline = self.settings["rate"], self.settings["deadline"]
        self.lay_out(len(self.speeds))
        self.backlog = self.keep("backlog", len(self.speeds))  # kept state restarts with each run
        self.truth[:] = NAN  # the true means are not known, so neither is regret
        self.rank()

    cdef double reward(self, Py_ssize_t arm) except? -1 nogil:
        cdef double gap = exponential(&self.noise) / self.rate
        cdef Py_ssize_t server
        for server in range(len(self.speeds)):
            self.backlog[server] = max(self.backlog[server] - gap, 0.0)
        self.backlog[arm] += exponential(&self.noise) / self.speeds[arm]
        return self.backlog[arm] <= self.deadline
