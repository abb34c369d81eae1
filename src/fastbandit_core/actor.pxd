from libc.stdint cimport uint64_t

from fastbandit_core.rng cimport Rng
from fastbandit_core.state cimport Part


# An agent or an environment: fixed settings, registered state and a random stream of its own.
cdef class Actor(Part):
    cdef dict settings  # the constructor's arguments but the seed, as `build` cleaned them
    cdef bint built
    cdef int role       # keeps an agent's stream apart from an environment's with the same seed
    cdef Rng rng
    # `become` can replace all the fields whenever Python code runs. So a method that runs any
    # between two uses of its fields holds this lock. The plainest steps run none, and need none.
    cdef object lock

    # Check `settings`, put clean values back in it, and allocate and register all state.
    cdef build(self)
    cdef dict settings_for(self, dict saved)  # to build with, so that a saved state fits
    # Draw what is random at the start of a run. An agent that has data leaves it as it is.
    cdef int begin(self) except -1 nogil
    # Move to the stream of run number `run` under a four-word key, then begin.
    cdef int start(self, const uint64_t *key, uint64_t run) except -1 nogil

    # To change the settings: inside `with self.alone()`, make a `twin`, and then, with no Python
    # code between, fill it and `become` it.
    cdef alone(self)
    cdef Actor twin(self, dict settings)
    cdef Actor blank(self)  # a twin that has not begun: give it a state, or start it
    cdef void become(self, Actor twin) noexcept


cdef int refuse_unbuilt(Actor actor) except -1


cdef inline int require_built(Actor actor) except -1:
    """The first line of every `def` that touches state: a subclass may have skipped __init__."""
    return 0 if actor.built else refuse_unbuilt(actor)
