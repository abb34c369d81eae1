"""Ways to disturb a call or a state, which many tests share."""

import pickle
import sys
from contextlib import contextmanager

import pytest

from fastbandit_core.packing import pack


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


def edited(item, name, place, value):
    """The item, saved and loaded with these entries of one array changed."""
    arrays, twin = item._arrays, type(item).__new__(type(item))
    arrays[name][place] = value
    twin.__setstate__({**item.__getstate__(), "state": pack(arrays)})
    return twin
