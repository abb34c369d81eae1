from collections.abc import Callable
from contextlib import AbstractContextManager
from threading import RLock
from typing import TypeVar

_Owner = TypeVar("_Owner")

delaying_forks: AbstractContextManager[None, None]

def call_after_fork(
    function: Callable[[_Owner], object],
    owner: _Owner,
    before: Callable[[_Owner], object] | None = None,
) -> None: ...
def lock_for_child(lock: RLock) -> RLock: ...
