from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from libc.stdint cimport int64_t

from fastbandit_core.actor cimport Actor


# What an agent chooses from. The pointers are the caller's, and good for one call.
cdef struct Offer:
    Py_ssize_t n_options
    const Py_ssize_t *available  # the n_options distinct arms on offer; NULL for all of them
    const double *features       # row-major, one row of `dim` per option; NULL for plain arms
    Py_ssize_t dim
    bint shared                  # `features` is a single row: the context of every option
    # The options are all unit vectors: the agent writes its choice to `features`, and returns 0.
    bint sphere


# What came of one choice.
cdef struct Outcome:
    Py_ssize_t arm
    double reward
    double probability           # that the choice had when made; 0 if not known
    const double *features       # the chosen row, or the context; NULL for plain arms


# Stepping by hand, batches and the simulator all go through these methods. They trust arms and
# pointers, and check rewards. One thread at a time: Python calls ensure that by holding the GIL.
cdef class Agent(Actor):
    cdef Offer form          # of its offers, all arms available; n_options is 0 if any will do
    cdef bint can_stop       # whether `done` can ever be set
    cdef int64_t done        # set by `conclude` once the agent has its answer
    cdef double sign         # 1 if it seeks high rewards, -1 if low
    cdef double tolerance    # an answer this close to the best mean is correct
    cdef double probability  # of the last choice, left by agents that need it back with the reward

    # Raise unless the agent can play offers of this form.
    cdef accept(self, const Offer *offer)
    cdef bint takes(self, double reward) noexcept nogil  # whether `learn` would
    cdef Py_ssize_t choose(self, const Offer *offer) except -1 nogil
    cdef int learn(self, const Outcome *outcome) except -1 nogil
    # Follows each `learn`, or each batch of them, before the next choice. Stopping is tested here.
    cdef int conclude(self) except -1 nogil
    # The arm that the agent would name as the best now.
    cdef Py_ssize_t answer(self) except -1 nogil


cdef double convert_number(str name, value) except? -1
# The probabilities that `decide` gave, as users hand them back. A batch's may be None.
cdef double check_probability(probability) except -1
cdef check_probabilities(probabilities, Py_ssize_t n)


cdef inline double to_number(str name, value) except? -1:
    """checks.number, with a short cut for the usual type."""
    return PyFloat_AS_DOUBLE(value) if PyFloat_CheckExact(value) else convert_number(name, value)
