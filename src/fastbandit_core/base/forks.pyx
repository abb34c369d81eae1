"""What a fork does to agents, environments and tuners.

A child process has only the thread that forked, so it would inherit locks that nobody will release,
changes that nobody will finish, and its parent's random streams.

A fork does not wait for an object's lock. Its holder may be running the user's code, such as a
label's `__hash__`, which may in turn be waiting for the thread that forks. The state is whole at
such times, so the child only needs a new lock. A fork waits only for blocks under `delaying_forks`.

This module is compiled so that neither Ctrl-C nor another thread can come between its statements.
"""

import os
import weakref
from threading import RLock, get_ident
from time import sleep

cdef double PAUSE = 0.001
cdef dict watched = {}   # This maps the id of a weak reference to it and its two functions.
cdef dict changing = {}  # This says how many blocks deep each thread in `delaying_forks` is.
cdef set forking = set()  # These threads are about to fork.


def call_after_fork(function, owner, before=None):
    """Call `function(owner)` in the child of each fork, for as long as the owner lives.

    `before(owner)` is called in the parent, just before the fork.
    """
    reference = weakref.ref(owner, forget)
    watched[id(reference)] = reference, function, before


def forget(reference):
    del watched[id(reference)]


def lock_for_child(lock):
    """Return a free lock in place of this one, unless the thread that forked holds it."""
    return lock if lock._is_owned() else RLock()


cdef class ForkDelay:
    """A `with` block for a change during which other threads can run, and the state is not whole.

    Take the owner's lock first. The block must take no other, and must not run the user's code.
    """

    def __enter__(self):
        thread = get_ident()
        while forking and thread not in forking and thread not in changing:
            sleep(PAUSE)
        changing[thread] = changing.get(thread, 0) + 1

    def __exit__(self, *_):
        thread = get_ident()
        changing[thread] -= 1
        if changing[thread] == 0:
            del changing[thread]


delaying_forks = ForkDelay()


def before_fork():
    forking.add(get_ident())
    while not forking.issuperset(changing):
        sleep(PAUSE)
    for reference, _, before in watched.copy().values():
        if before is not None and (owner := reference()) is not None:
            before(owner)


def after_fork_in_parent():
    forking.discard(get_ident())


def after_fork_in_child():
    forking.clear()
    for thread in changing.keys() - {get_ident()}:
        del changing[thread]
    for reference, function, _ in watched.copy().values():
        if (owner := reference()) is not None:
            function(owner)


if hasattr(os, "register_at_fork"):  # Windows cannot fork.
    os.register_at_fork(
        before=before_fork, after_in_parent=after_fork_in_parent, after_in_child=after_fork_in_child
    )
