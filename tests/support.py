"""Ways to disturb a call or a state, which many tests share."""

import pickle
import sys
from contextlib import contextmanager

import numpy as np
import pytest


def refused(item, call, error, match):
    """The call raises that error, and changes nothing."""
    before = pickle.dumps(item)
    with pytest.raises(error, match=match):
        call()
    assert pickle.dumps(item) == before


@contextmanager
def restless_threads():
    """Threads take turns far more often than usual, so that a race shows."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(5e-6)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)


def saved_arrays(item, saved):
    """The data and the caches in the item's saved state, by name. Editing them edits the state."""
    arrays, live, start = dict(saved["data"]), item._arrays, 0
    for name in item._cache_names:
        arrays[name] = np.ndarray(
            live[name].shape, live[name].dtype, saved["resume"]["bytes"], start
        )
        start += live[name].nbytes
    return arrays


def restored(cls, saved):
    item = cls.__new__(cls)
    item.__setstate__(saved)
    return item


def without_caches(item):
    """The item as another release or another instruction set would load it."""
    return restored(type(item), item.__getstate__() | {"resume": None})


def edited(item, name, place, value):
    """The item, saved and loaded with these entries of one array changed."""
    saved = item.__getstate__()
    np.atleast_1d(saved_arrays(item, saved)[name])[place] = value
    return restored(type(item), saved)
