from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from libc.stdint cimport int64_t

from fastbandit_core.base.component cimport Component


# What an agent chooses from. The pointers belong to the caller, and are valid for one call.
cdef struct Offer:
    Py_ssize_t n_options
    const Py_ssize_t *available  # These are the distinct arms on offer. NULL means all of them.
    const double *features       # Each option has a row of `dim` numbers. Plain arms have NULL.
    Py_ssize_t dim
    bint shared                  # If true, `features` is one row: the context of every option.
    # If true, every unit vector is an option. The agent writes its choice to `features`.
    bint sphere


# What came of one choice.
cdef struct Outcome:
    Py_ssize_t arm
    double reward
    double probability      # The choice had this probability when it was made. 0 means unknown.
    const double *features  # This is the chosen row, or the context. Plain arms have NULL.


# The simulator, offline replay and embedded callers drive every agent through these methods. They
# trust arms and pointers, and check rewards. Only one thread may be inside an agent at a time,
# which calls from Python ensure by holding the GIL.
cdef class Agent(Component):
    # This is its offer when all arms are available. `n_options` is 0 if any number will do.
    cdef Offer form
    cdef bint can_stop       # This is true if `done` can ever be set.
    cdef int64_t done        # `conclude` sets this once the agent has its answer.
    cdef double sign         # This is 1 if it seeks high rewards, and -1 if it seeks low ones.
    cdef double tolerance    # An answer this close to the best mean is correct.
    cdef double probability  # An agent that needs its last choice's probability leaves it here.

    # This raises unless the agent can play offers of this form.
    cdef accept(self, const Offer *offer)
    cdef bint takes(self, double reward) noexcept nogil  # This is true if `learn` would accept it.
    cdef Py_ssize_t choose(self, const Offer *offer) except -1 nogil
    cdef int learn(self, const Outcome *outcome) except -1 nogil
    # This follows each `learn`, or each batch of them, and is where a search tests for stopping.
    cdef int conclude(self) except -1 nogil
    # This returns the arm that the agent would name as the best now.
    cdef Py_ssize_t answer(self) except -1 nogil


cdef double convert_number(str name, value) except? -1
# These check the probabilities that users hand back from `decide`. A batch's may be None.
cdef double check_probability(probability) except -1
cdef check_probabilities(probabilities, Py_ssize_t n)


cdef inline double to_number(str name, value) except? -1:
    """This is checks.number, with a short cut for the usual type."""
    return PyFloat_AS_DOUBLE(value) if PyFloat_CheckExact(value) else convert_number(name, value)
