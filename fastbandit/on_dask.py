"""Calls on a Dask cluster, for when that is joblib's back end.

They go to the client itself, because joblib waits for ever on a task that Dask gives up on.
"""

import importlib
import uuid
from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeVar

Result = TypeVar("Result")


def is_dask(backend: Any) -> bool:
    return hasattr(backend, "client")


def results_of(
    backend: Any, calls: Sequence[Callable[[], Result]], name: str, keep_going: bool = False
) -> Generator[tuple[int, Result], None, None]:
    """Yield each call's position and result, as it ends.

    A call that keeps killing its workers raises Dask's `KilledWorker`: at once, or with
    `keep_going` after the others have ended. Pass partials, which hide their arguments from Dask.
    It would otherwise look for tasks and keys in them.
    """
    distributed: Any = importlib.import_module("distributed")
    client, options = backend.client, backend.submit_kwargs
    futures = {
        client.submit(call, key=f"{name}-{uuid.uuid4().hex}", **options): position
        for position, call in enumerate(calls)
    }
    death = None
    try:
        with backend.retrieval_context():
            for future in distributed.as_completed(list(futures), loop=client.loop):
                try:
                    yield futures[future], future.result()
                except distributed.KilledWorker as error:
                    if not keep_going:
                        raise
                    death = error
    finally:
        client.cancel(list(futures))
    if death:
        raise death
