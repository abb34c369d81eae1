"""What agents and environments share: construction, seeding, copying and pickling."""

import copyreg
import threading

import numpy as np

from cpython.object cimport Py_TPFLAGS_HEAPTYPE, Py_TYPE, PyObject, PyTypeObject

from fastbandit_core.block cimport Block, address
from fastbandit_core.rng cimport is_sound, seed_stream
from fastbandit_core.state cimport copy_state, lasting, vet_all

from fastbandit_core.packing import pack, unpack
from fastbandit_core.rng import seed_key

# Raise this, and migrate in __setstate__, when a setting or a state array changes name or meaning.
FORMAT = 3
cdef object ANY_KEY = np.ones(4, np.uint64)  # for a stream that is about to be overwritten
cdef object BLANK = object()                 # for a whole state that is
cdef object Lock = type(threading.RLock())   # the class is quicker to call
cdef tuple PACKAGES = ("fastbandit", "fastbandit_core")
cdef tuple HOOKS = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__")
cdef frozenset STEPS = frozenset(
    ["select", "direction", "update", "done", "recommend", "pull", "means", "features", "reset"]
)


cdef int refuse_unbuilt(Actor actor) except -1:
    raise RuntimeError(f"this {type(actor).__name__} was not set up: call super().__init__()")


cdef class Actor(Part):
    def __init__(self, seed=None, **settings):
        if self.settings is not None:
            raise RuntimeError(f"a {type(self).__name__} is set up only once; see reset()")
        self.settings, self.lock = settings, Lock()
        self.keep_rng("rng", &self.rng)
        self.build()
        if seed is not BLANK:
            key = ANY_KEY if seed is ANY_KEY else seed_key(seed)
            self.start(<uint64_t *> address(key), 0)
        self.built = True

    cdef build(self):
        raise TypeError(f"{type(self).__name__} is only a base for compiled classes")

    cdef dict settings_for(self, dict saved):
        return saved["settings"]

    cdef int begin(self) except -1 nogil:
        return 0

    cdef int start(self, const uint64_t *key, uint64_t run) except -1 nogil:
        seed_stream(&self.rng, key, 2 * run + self.role)
        return self.begin()

    cdef int vet(self) except -1:
        return self.require("rng", is_sound(&self.rng))

    cdef alone(self):
        if self.lock._is_owned():
            raise RuntimeError("an agent's arms cannot be changed from inside one of its own calls")
        if compiled_size(self) < <Py_ssize_t> sizeof(Rng):
            raise NotImplementedError("the compiled classes were built as heap types")
        return self.lock

    cdef Actor twin(self, dict settings):
        cdef Actor twin = type(self).__new__(type(self))
        Actor.__init__(twin, **{"seed": ANY_KEY, **self.settings, **settings})
        return twin

    cdef Actor blank(self):
        return self.twin({"seed": BLANK})

    cdef void become(self, Actor twin) noexcept:
        """Trade every compiled field with the twin, which then owns, and frees, the old ones."""
        cdef char *own = <char *> <void *> self
        cdef char *other = <char *> <void *> twin
        cdef Py_ssize_t i, size = compiled_size(self)
        cdef Block block
        for i in range(sizeof(PyObject), size):
            own[i], other[i] = other[i], own[i]
        self.lock, twin.lock = twin.lock, self.lock
        for block in self.blocks.values():
            if <size_t> block.entries - <size_t> other < <size_t> size:  # one of the twin's fields
                block.entries = own + (block.entries - other)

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
        """A copy of the state that is saved, in its live shapes."""
        require_built(self)
        return {name: np.array(block) for name, block in lasting(self).items()}

    @property
    def _overridden(self):
        """Whether a user has redefined a step in Python, which compiled callers would not see."""
        users = [cls for cls in type(self).__mro__ if cls.__module__.split(".")[0] not in PACKAGES]
        return any([STEPS & getattr(owner, "__dict__", {}).keys() for owner in [self, *users]])

    def reseed(self, seed=None):
        """Move to another random stream, keeping all data: for copies that must not act alike."""
        require_built(self)
        cdef const uint64_t[::1] key = seed_key(seed)
        self.start(&key[0], 0)

    def reset(self, seed=None):
        """Forget all data, and start the random stream that `seed` gives a new object."""
        require_built(self)
        with self.lock:
            copy_state(self, self.twin({"seed": seed}))

    def __reduce__(self):
        return copyreg.__newobj__, (type(self),), self.__getstate__()

    def __copy__(self):
        require_built(self)
        cdef Actor twin
        if not saves_plainly(type(self)):
            new, arguments, saved = (self.__reduce_ex__(4) + (None,))[:3]  # it may give no state
            twin = new(*arguments)
            if saved is not None:
                twin.__setstate__(saved)
            return twin
        with self.lock:  # with nothing to pack or vet, this takes half the time
            twin = self.blank()
            copy_state(twin, self)
        for name, value in attributes(self).items():
            setattr(twin, name, value)
        return twin

    def __getstate__(self):
        require_built(self)
        with self.lock:
            return {
                "format": FORMAT,
                "settings": dict(self.settings),
                "state": pack(lasting(self)),
                "attributes": attributes(self),
            }

    def __setstate__(self, dict saved not None):
        if saved["format"] not in range(1, FORMAT + 1):
            raise ValueError(f"saved in format {saved['format']}: it needs a newer fastbandit")
        Actor.__init__(self, BLANK, **self.settings_for(saved))
        self.built = False  # and so unusable, if the state is refused
        state = saved["state"]
        if saved["format"] == 1:  # whole arrays, the caches too
            state = pack({name: np.array(array, order="C") for name, array in state.items()})
        unpack(state, lasting(self))
        vet_all(self)
        self.built = True
        for name, value in saved["attributes"].items():
            setattr(self, name, value)

    def __repr__(self):
        require_built(self)
        shown = [f"{name}={brief(x)}" for name, x in self.settings.items() if x is not None]
        return f"{type(self).__name__}({', '.join(shown)})"


cdef dict attributes(Actor actor):
    """Those that Python code has set."""
    names = copyreg._slotnames(type(actor))
    slots = {name: getattr(actor, name) for name in names if hasattr(actor, name)}
    return {**slots, **getattr(actor, "__dict__", {})}


cdef bint saves_plainly(kind) except -1:
    return all([getattr(kind, name) is getattr(Actor, name) for name in HOOKS])


cdef Py_ssize_t compiled_size(Actor actor) noexcept:
    """Of the object without what Python subclasses add, such as its weak references."""
    cdef PyTypeObject *kind = Py_TYPE(actor)
    while kind.tp_flags & Py_TPFLAGS_HEAPTYPE:
        kind = kind.tp_base
    return kind.tp_basicsize


cdef str brief(value):
    if isinstance(value, np.ndarray):
        return repr(value.tolist()) if value.size <= 12 else f"<array of shape {value.shape}>"
    return f"<{len(value)} items>" if isinstance(value, tuple) and len(value) > 12 else repr(value)
