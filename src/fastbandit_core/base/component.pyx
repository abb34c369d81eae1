"""What agents and environments share: construction, seeding, copying and pickling."""

import copyreg
import threading

import numpy as np

from fastbandit_core.base.arrays cimport address
from fastbandit_core.base.history cimport end_segment, record_copy, start_history
from fastbandit_core.base.saved_data cimport SavedData
from fastbandit_core.base.state cimport copy_state, finish_loading, named_arrays
from fastbandit_core.rng cimport next_bits, seed_stream

from fastbandit_core.base.forks import call_after_fork, lock_for_child
from fastbandit_core.base.saving import make_state, read_state
from fastbandit_core.rng import seed_key

BLANK = object()
cdef object ANY_KEY = np.ones(4, np.uint64)  # This seeds a stream that will be overwritten.
cdef tuple PACKAGES = ("fastbandit", "fastbandit_core")
cdef tuple HOOKS = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__")
cdef frozenset STEPS = frozenset(
    ["select", "direction", "update", "done", "recommend", "pull", "means", "features", "reset"]
)


cdef int refuse_unbuilt(Component component) except -1:
    raise RuntimeError(f"this {type(component).__name__} was not set up: call super().__init__()")


cdef uint64_t seed_streams(Stateful owner, const uint64_t *key, uint64_t number) except? 0:
    """Give the owner's streams and its parts' the numbers from `number` on. Return the next one."""
    for name in owner.stream_names:
        seed_stream(<Rng *> address(owner.state_arrays[name]), key, number)
        number += 1
    for part in owner.parts.values():
        number = seed_streams(part, key, number)
    return number


def prepare_for_fork(Component component not None):
    if component.built and component.lock.acquire(blocking=False):  # A fork waits for no lock.
        try:
            end_segment(component)
        finally:
            component.lock.release()


def recover_from_fork(Component component not None):
    component.lock = lock_for_child(component.lock)
    if component.built:
        component.renew_streams()


cdef class Component(Stateful):
    def __init__(self, seed=None, **settings):
        if self.settings is not None:
            raise RuntimeError(f"a {type(self).__name__} is set up only once; see reset()")
        self.settings, self.lock = settings, threading.RLock()
        self.seeded = seed is not None
        self.keep_rng("rng", &self.rng)
        self.keep_count("seeded", &self.seeded)
        call_after_fork(recover_from_fork, self, prepare_for_fork)
        self.build()
        if seed is not BLANK:
            key = ANY_KEY if seed is ANY_KEY else seed_key(seed)
            self.start(<uint64_t *> address(key), 0)
        self.built = True

    cdef build(self):
        raise TypeError(f"{type(self).__name__} is only a base for compiled classes")

    cdef int begin(self) except -1 nogil:
        return self.draw_salt()

    cdef int draw_salt(self) except -1 nogil:
        return 0

    cdef int start(self, const uint64_t *key, uint64_t run) except -1 nogil:
        seed_stream(&self.rng, key, 2 * run + self.stream_offset)
        return self.begin()

    cdef int renew_streams(self) except -1:
        if self.seeded:
            return 0
        key = seed_key(None)
        seed_streams(self, <uint64_t *> address(key), 0)
        return self.draw_salt()

    cdef lock_for_change(self):
        if self.lock._is_owned():
            raise RuntimeError("an agent's arms cannot be changed from inside one of its own calls")
        return self.lock

    cdef Component clone(self, dict settings):
        cdef Component clone = type(self).__new__(type(self))
        Component.__init__(clone, **{"seed": ANY_KEY, **self.settings, **settings})
        return clone

    cdef Component blank(self):
        return self.clone({"seed": BLANK})

    cdef Component duplicate(self):
        with self.lock:
            clone = self.blank()
            copy_state(clone, self)
        return clone

    @property
    def _lock(self):
        require_built(self)
        return self.lock

    @property
    def _settings(self):
        require_built(self)
        return dict(self.settings)

    @property
    def _arrays(self):
        """A copy of every array as it lies in memory, for tests."""
        require_built(self)
        return {name: array.copy() for name, array in named_arrays(self, False).items()}

    @property
    def _cache_names(self):
        """The caches among those arrays, in the order in which they are saved."""
        require_built(self)
        return list(named_arrays(self, True))

    @property
    def _overridden(self):
        """Whether a user has redefined a step in Python, which compiled callers would not see."""
        users = [cls for cls in type(self).__mro__ if cls.__module__.split(".")[0] not in PACKAGES]
        return any([STEPS & getattr(owner, "__dict__", {}).keys() for owner in [self, *users]])

    @property
    def _is_seeded(self):
        require_built(self)
        return self.seeded != 0

    def _derived_seed(self):
        """Return a seed for a wrapper that was given none, or None if this object is unseeded."""
        require_built(self)
        if not self.seeded:
            return None
        cdef Rng side
        seed_stream(&side, self.rng.generators.words[0], 2)
        return next_bits(&side)

    def _exact_copy(self):
        """Return a shallow copy for private use, with the same streams even if it is unseeded."""
        require_built(self)
        clone = self.duplicate()
        for name, value in attributes(self).items():
            setattr(clone, name, value)
        return clone

    def reseed(self, seed=None):
        """Move to another random stream, keeping all data. With None, the object is unseeded."""
        require_built(self)
        cdef const uint64_t[::1] key = seed_key(seed)
        self.seeded = seed is not None
        self.start(&key[0], 0)

    def reset(self, seed=None):
        """Forget all data, and start the random stream that `seed` gives a new object."""
        require_built(self)
        with self.lock:
            copy_state(self, self.clone({"seed": seed}))

    def __reduce__(self):
        return copyreg.__newobj__, (type(self),), self.__getstate__()

    def __copy__(self):
        require_built(self)
        cdef Component clone
        if not saves_plainly(type(self)):
            new, arguments, saved = (self.__reduce_ex__(4) + (None,))[:3]  # The state is optional.
            clone = new(*arguments)
            if saved is not None:
                clone.__setstate__(saved)
            return clone
        with self.lock:
            clone = self._exact_copy()
            record_copy(self, clone)
        clone.renew_streams()
        return clone

    def __getstate__(self):
        require_built(self)
        cdef Component clone
        with self.lock:
            clone = self.duplicate()  # Other threads may go on changing the original.
            record_copy(self, clone)
        cdef SavedData saved = SavedData({})
        clone.export_data(saved)
        arrays = [array.reshape(-1).view(np.uint8) for array in named_arrays(clone, True).values()]
        caches = {"sizes": np.array([len(x) for x in arrays]), "bytes": np.concatenate(arrays)}
        return make_state(clone.settings, saved.arrays, attributes(self), caches)

    def __setstate__(self, dict saved not None):
        saved = read_state(saved)
        Component.__init__(self, BLANK, **saved["settings"])
        self.built = False  # It stays unusable if the state is refused.
        self.import_data(SavedData(saved["data"]))
        finish_loading(self, saved["resume"])
        self.renew_streams()
        self.built = True
        start_history(self)
        for name, value in saved["attributes"].items():
            setattr(self, name, value)

    def __repr__(self):
        require_built(self)
        shown = [f"{name}={brief(x)}" for name, x in self.settings.items() if x is not None]
        return f"{type(self).__name__}({', '.join(shown)})"


cdef dict attributes(Component component):
    """Return the attributes that Python code has set."""
    names = copyreg._slotnames(type(component))
    slots = {name: getattr(component, name) for name in names if hasattr(component, name)}
    return {**slots, **getattr(component, "__dict__", {})}


cdef bint saves_plainly(kind) except -1:
    return all([getattr(kind, name) is getattr(Component, name) for name in HOOKS])


cdef str brief(value):
    if isinstance(value, np.ndarray):
        return repr(value.tolist()) if value.size <= 12 else f"<array of shape {value.shape}>"
    return f"<{len(value)} items>" if isinstance(value, tuple) and len(value) > 12 else repr(value)
