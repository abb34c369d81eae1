# cython: language_level=3, boundscheck=False, wraparound=False
"""An outside Cython module. See callers.py for what its functions do."""

from libc.stdint cimport int64_t

from fastbandit_core.agent cimport Agent
from fastbandit_core.embedding cimport (
    done, recommend, select, select_features, update, update_features,
)
from fastbandit_core.environment cimport Environment
from fastbandit_core.rng cimport uniform


def plain(Agent agent, const double[::1] means, const double[::1] flips, int64_t[::1] arms):
    cdef Py_ssize_t i, arm
    with nogil:
        for i in range(flips.shape[0]):
            if done(agent):
                break
            arm = arms[i] = select(agent)
            update(agent, arm, flips[i] < means[arm])
    return recommend(agent) if done(agent) else -1


def linear(
    Agent agent, const double[:, ::1] features, const double[::1] means, const double[::1] flips,
    int64_t[::1] arms,
):
    cdef Py_ssize_t i, arm, n_rows = features.shape[0], dim = features.shape[1]
    with nogil:
        for i in range(flips.shape[0]):
            arm = arms[i] = select_features(agent, &features[0, 0], n_rows, dim)
            update_features(agent, arm, &features[arm % n_rows, 0], dim, flips[i] < means[arm])


cdef class Coins(Environment):
    def __init__(self, means, seed=None):
        super().__init__(seed, means=tuple(means))

    cdef build(self):
        self.lay_out(len(self.settings["means"]))
        for arm, mean in enumerate(self.settings["means"]):
            self.truth[arm] = mean
        self.rank()

    cdef double reward(self, Py_ssize_t arm) except? -1 nogil:
        return uniform(&self.noise) < self.truth[arm]
