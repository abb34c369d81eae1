cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.base.state cimport Stateful


# Which rewards an agent holds, so that a merge can tell whether it holds some of them already.
#
# Rewards can reach a second agent only through a copy, a save, a fork or a merge. Each of these
# ends a segment: the rewards that the agent has been given since the last one. A segment is named
# by a digest of the agent at its end, and the history lists the names. Steps never touch it.
# Those names are even. An odd one is a digest of the label of an arm that was removed then.
#
# The owner keeps it as its part "history", and has a method `_learned`. That returns None if there
# are no rewards. Otherwise it returns arrays that change only when rewards come or go, and arrays
# that help to tell it from an agent with other rewards.
@cython.final
cdef class History(Stateful):
    cdef int64_t[::1] segments  # These are the first names and the latest, if not all of them fit.
    cdef int64_t length         # This counts the segments, with those whose names were dropped.
    cdef int64_t fingerprint    # This is a digest of the rewards when the last segment ended.
    # Agents with the same stream and the same rewards give their segments the same name. While they
    # stay in memory, this tells them apart: it maps a name to a token for each time it was made.
    cdef dict tokens

    cdef list names(self)
    cdef extend(self, list names)
    cdef list missing_from(self, History other)  # These are its names that the other surely lacks.


# The caller of each of these holds the lock of the agent, which need not have a history.
cdef end_segment(Stateful agent)
cdef start_history(Stateful agent)  # Call this after loading, since old files have no history.
cdef record_copy(Stateful agent, Stateful clone)  # Call this on a new clone that users will get.
# Call this before removing arms. `sources` has each new arm's old position, or -1.
cdef record_removals(Stateful agent, sources)

# A merge takes three steps. The first two may raise. The last follows the change to the data.
cdef dict segments_since(agent, other, since)  # This takes the locks. `since` may be None.
cdef refuse_repeats(Stateful agent, dict segments)
cdef record_merge(Stateful agent, dict segments)
