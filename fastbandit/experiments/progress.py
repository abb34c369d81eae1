"""The progress bar of a study, and the way to end its threads early."""

import threading
import time
from typing import Any, Self

QUIET_SECONDS = 1.0  # a study shorter than this shows no bar
FORMAT = "{l_bar}{bar}| {n:.0f}/{total} {unit} [{elapsed}<{remaining}]"


class Progress:
    """Collects reports from the chunks of a study. `show=None` shows a bar only to a person."""

    def __init__(self, runs: int, show: bool | None, title: str = "", unit: str = "runs") -> None:
        self._runs, self._show, self._title, self._unit = runs, show, title, unit
        self._done: dict[int, float] = {}
        self._lock = threading.Lock()
        self._started = time.monotonic()
        self._bar: Any = None
        self._ended = False

    def report(self, chunk: int, runs_done: float) -> None:
        with self._lock:
            if self._ended:
                raise InterruptedError("the study has ended")
            self._done[chunk] = runs_done
            if self._show is False or time.monotonic() - self._started < QUIET_SECONDS:
                return
            done = sum(self._done.values())
            if self._bar is None:
                from tqdm.auto import tqdm

                self._bar = tqdm(
                    desc=self._title,
                    unit=self._unit,
                    total=self._runs,
                    initial=done,
                    disable=False if self._show else None,
                    leave=False,
                    bar_format=FORMAT,
                )
            self._bar.update(done - self._bar.n)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        # After Ctrl-C or an error, threads still at work stop at their next report.
        with self._lock:
            self._ended = True
            if self._bar is not None:
                self._bar.close()

    def __reduce__(self) -> tuple[Any, ...]:
        # In another process nobody is listening; the bar moves as whole chunks come back.
        return Progress, (self._runs, False)
