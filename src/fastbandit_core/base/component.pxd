from libc.stdint cimport int64_t, uint64_t

from fastbandit_core.base.state cimport Stateful
from fastbandit_core.rng cimport Rng

cdef object BLANK  # As a seed, this leaves the object unstarted, for a state to be copied into it.


# An agent or an environment. It has fixed settings, registered state and a random stream.
cdef class Component(Stateful):
    cdef dict settings  # These are the constructor's arguments but the seed, cleaned by `build`.
    cdef bint built
    cdef int stream_offset  # This keeps an agent's stream apart from an environment's of one seed.
    cdef Rng rng
    # If this is false, a fork, a copy or a load gives the new object random streams of its own.
    cdef int64_t seeded
    # A change of arms replaces an agent's parts, and another thread may make one whenever Python
    # code runs. So a method that runs Python code between two uses of its fields holds this lock.
    cdef object lock
    cdef object __weakref__

    # Check `settings`, put clean values back in it, and allocate and register all state.
    cdef build(self)
    # Draw whatever is random at the start of a run. An agent that has data leaves it as it is.
    cdef int begin(self) except -1 nogil
    # An agent with no data draws here what will break its ties. `begin` calls this by default.
    cdef int draw_salt(self) except -1 nogil
    # Move to the stream of run number `run` under a four-word key, and then begin.
    cdef int start(self, const uint64_t *key, uint64_t run) except -1 nogil
    # Unless it is seeded, this restarts every registered stream from fresh entropy, and then calls
    # `draw_salt`. All else that has been drawn or learned stays.
    cdef int renew_streams(self) except -1

    # This returns the lock, or raises if the caller is inside one of the object's own calls.
    cdef lock_for_change(self)
    cdef Component clone(self, dict settings)  # It has no data, and these settings are changed.
    cdef Component blank(self)                 # This is a clone that has not begun.
    cdef Component duplicate(self)             # This clone has the same state and streams.


cdef int refuse_unbuilt(Component component) except -1


cdef inline int require_built(Component component) except -1:
    """Every `def` that touches state starts here, because a subclass may have skipped __init__."""
    return 0 if component.built else refuse_unbuilt(component)
