"""Takes a table of events through the steps of a test."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.ab import shares, times
from fastbandit.ab.cells import Cells
from fastbandit.ab.columns import Column
from fastbandit.ab.decisions import Decisions
from fastbandit.ab.measurements import Measurements
from fastbandit.ab.units import NEVER, Units
from fastbandit_core.base import tables

if TYPE_CHECKING:
    from fastbandit._typing import Flags, Floats, Integers
    from fastbandit.ab.experiment import ABTest


def error_rates(delta: float, n_arms: int, n_guardrails: int) -> tuple[float, float, float]:
    """The probability allowed to one bound: on the metric, on a guardrail, and in the report."""
    reported = delta / (2 * (n_arms - 1))
    if not n_guardrails:
        return delta / n_arms, 0, reported
    return delta / (2 * n_arms), delta / (2 * (n_guardrails + n_arms - 1)), reported


class Analysis:
    """Without times, or without rows, `clock` is None and the table is one closed period."""

    def __init__(
        self, test: ABTest, events: Any, unit: str | None, arm: str, time: str | None, now: Any
    ) -> None:
        if isinstance(events, list | tuple) and not events:  # It cannot name its columns.
            columns = [unit, arm, time, *(x for m in test._metrics() for x in vars(m).values())]
            events = {name: np.empty(0) for name in columns if isinstance(name, str)}
        tables.names("events", events)
        self.test, self.events, n_arms = test, events, len(test.arms)
        self.n_rows = len(arm_column := Column(events, arm, "arm"))
        self.rows: Flags | slice = slice(None)  # These are the rows up to `now`.
        self.clock: times.Clock | None = None
        self.timed = time is not None
        change_times, planned = shares.stages(test.shares, n_arms)
        self.window: int | None = 0
        self.length, self.now, origin = 1, NEVER, 0
        ticks, changes = np.zeros(self.n_rows, np.int64), np.empty(0, np.int64)
        if time is not None:
            column = self._column(time, "time", "; time=None makes the table one period")
            if self.n_rows:
                ticks, changes, origin = self._read_times(column, change_times, now)
        elif now is not None or change_times:
            raise ValueError("now= and ramped shares need a column of times")

        if unit is None:
            codes, size = np.arange(self.n_rows), self.n_rows
        else:
            codes, size = self._column(unit, "unit", "; unit=None makes each row a unit").units()
        arms = arm_column.arms(test.arms)[self.rows]
        units = Units(codes[self.rows], size, arms, ticks, self.window)
        horizon = self.now - (self.window or 0)
        self.cells = cells = Cells(units, n_arms, origin, self.length, changes, horizon)
        main, guard, reported = error_rates(test.delta, n_arms, len(test.guardrails))
        self.metrics = [
            Measurements(metric, self._numbers, units, cells, [guard if i else main, reported])
            for i, metric in enumerate(test._metrics())
        ]
        self.decisions = Decisions(
            self.metrics,
            [test.epsilon, *(guardrail.margin for guardrail in test.guardrails)],
            test.arms.index(test.control),
            planned[cells.stages],
            test.shares != "unknown",
            units,
            cells,
        )

    def _column(self, key: str, role: str, advice: str = "") -> Column:
        column = Column(self.events, key, role, advice)
        if len(column) != self.n_rows:
            raise ValueError(
                f"the columns of events differ in length: {key!r} has {len(column)} rows and "
                f"the arms have {self.n_rows}"
            )
        return column

    def _numbers(self, key: str, role: str) -> Floats:
        return self._column(key, role).numbers()[self.rows]

    def _read_times(
        self, column: Column, change_times: list[Any], now: Any
    ) -> tuple[Integers, Integers, int]:
        test = self.test
        ticks, clock = times.read_times(column, [test.period, test.window, *change_times])
        self.clock, self.length = clock, clock.span("period", test.period)
        if not self.length:
            raise ValueError(f"period is too short: {test.period!r}")
        self.window = None if test.window is None else clock.span("window", test.window)
        first, last = int(ticks.min()), int(ticks.max())
        self.now = last if now is None else clock.time("now", now)
        if self.now < last:
            self.rows = ticks <= self.now
        changes = np.array([clock.time("a time in shares", x) for x in change_times], np.int64)
        origin = first - first % (self.length if clock.kind == "numbers" else times.DAY)
        return ticks[self.rows], changes, origin
