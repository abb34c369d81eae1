"""Ways to disturb a call, which many tests share."""

import pickle
import sys
from contextlib import contextmanager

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
