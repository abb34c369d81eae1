"""Times and durations as people write them, turned into whole ticks of one clock."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit_core.base import checks, tables

if TYPE_CHECKING:
    from fastbandit._typing import Integers
    from fastbandit.ab.columns import Column

MICROSECOND, EPOCH = timedelta(microseconds=1), datetime(1970, 1, 1)
SECOND, DAY = 10**6, 86_400 * 10**6
UNITS = {
    name: size
    for names, size in [
        ("us", 1),
        ("ms", 1000),
        ("s sec second seconds", SECOND),
        ("min minute minutes", 60 * SECOND),
        ("h hour hours", 3600 * SECOND),
        ("d day days", DAY),
        ("w week weeks", 7 * DAY),
    ]
    for name in names.split()
}
MAX_TICKS = 2**61  # A time, plus a period and a window, then fits in 64 bits.


def _microseconds(name: str, text: str) -> int:
    match = re.fullmatch(r"\s*(\d{1,20}(?:\.\d+)?)\s*([a-z]+)\s*", text.lower())
    if not match or match[2] not in UNITS:
        raise ValueError(
            f'{name} must be a duration such as "30min", "12h", "3D" or "1W", got {text!r}'
        )
    return round(float(match[1]) * UNITS[match[2]])


def duration(name: str, value: Any, positive: bool) -> str | float:
    """A duration in the form that is saved: text, or a number for times that are numbers."""
    if isinstance(value, np.timedelta64) and np.datetime_data(value.dtype)[0] not in "Y M generic":
        value = value.astype("m8[us]").item()
    if isinstance(value, timedelta):
        value = f"{value // MICROSECOND}us"
    if isinstance(value, str):
        size: float = _microseconds(name, value)
    else:
        value = size = checks.real(name, value, 0)
    if size > MAX_TICKS / 2 or (positive and size == 0):
        raise ValueError(f"{name} is too {'long' if size else 'short'}: {checks.show(value)}")
    return str(value) if isinstance(value, str) else size


def moment(name: str, value: Any) -> datetime | float:
    """One time, as a datetime or a number."""
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item() if not np.isnat(value) else None
    elif isinstance(value, str):
        try:
            # Python would read some Unix times as dates.
            value = datetime.fromisoformat("" if value.isdigit() and len(value) != 8 else value)
        except ValueError:
            raise ValueError(
                f'{name} must be an ISO 8601 time such as "2026-03-01 14:30", got {value!r}'
            ) from None
    if value is None or value != value:
        raise ValueError(f"{name} is missing")
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day)
    if isinstance(value, int | np.integer):
        return int(value)
    if not isinstance(value, float | np.floating):
        raise TypeError(f"{name} must be a date, a time or a number, got {checks.show(value)}")
    return checks.real(name, value)


def kind_of(time: datetime | float) -> str:
    if not isinstance(time, datetime):
        return "numbers"
    return "times without a zone" if time.utcoffset() is None else "times with a zone"


def _since_epoch(time: datetime) -> int:
    return (
        time - (EPOCH if time.utcoffset() is None else EPOCH.replace(tzinfo=UTC))
    ) // MICROSECOND


@dataclass(frozen=True)
class Clock:
    """Dates tick in microseconds of UTC. Numbers tick in millionths, unless all are whole."""

    kind: str
    scale: int = 1

    def _limited(self, name: str, ticks: float) -> int:
        if abs(ticks) > MAX_TICKS:
            raise ValueError(f"{name} is too large for a time")
        return round(ticks)

    def time(self, name: str, value: Any) -> int:
        time = moment(name, value)
        if kind_of(time) != self.kind:
            raise ValueError(f"the table has {self.kind}, so {name} must too; got {value!r}")
        if isinstance(time, datetime):
            return _since_epoch(time)
        return self._limited(name, time * self.scale if self.scale > 1 else time // 1)

    def span(self, name: str, value: str | float) -> int:
        if isinstance(value, str) and self.kind == "numbers":
            raise ValueError(
                f"the times are numbers, so {name} must be a number in their unit, such as "
                f"{name}=1 for days or {name}=86400 for seconds; got {value!r}"
            )
        if isinstance(value, str):
            return _microseconds(name, value)
        if self.kind != "numbers" and value:
            raise ValueError(f'the times are dates, so {name} needs a unit, as in "{value:g}D"')
        return self._limited(name, value * self.scale)

    def shown(self, ticks: Any) -> Any:
        ticks = np.asarray(ticks, np.int64)
        if self.kind == "numbers":
            return ticks / self.scale if self.scale > 1 else ticks
        return ticks.astype("M8[us]")

    def time_text(self, ticks: int) -> str:
        if self.kind == "numbers":
            return f"time {ticks / self.scale:.15g}"
        text = str(self.shown(ticks))[:16].replace("T", " ").removesuffix(" 00:00")
        return f"{text} UTC" if self.kind == "times with a zone" else text

    def span_text(self, ticks: float, period: int) -> str:
        unit = next((u for u in ("day", "hour", "minute") if ticks >= UNITS[u]), "second")
        unit = "period" if self.kind == "numbers" else unit
        size = round(ticks / UNITS.get(unit, period), 1)
        return f"{size:,.12g} {unit}{'' if size == 1 else 's'}"


def read_times(column: Column, settings: list[Any]) -> tuple[Integers, Clock]:
    """`settings` are the durations and times that the clock must also be able to tell."""
    if column.is_text():
        codes, distinct = column.factorize()
        column.refuse_missing(codes < 0)
        name = f"each entry of {column.name}"
        times: list[Any] = [moment(name, x) for x in tables.column(name, distinct).tolist()]
        kind, *others = sorted(set(map(kind_of, times)))
        if others:
            raise ValueError(f"{column.name} mixes {kind} and {others[0]}")
        if kind != "numbers":
            return np.array([_since_epoch(time) for time in times])[codes], Clock(kind)
        array = np.array(times, float)[codes]
    else:
        array = column.array()
    if array.dtype.kind == "M":
        column.refuse_missing(np.isnat(array))
        zoned = getattr(column.dtype, "time_zone", None) is not None
        clock = Clock("times with a zone" if zoned else "times without a zone")
        return array.astype("M8[us]", copy=False).view(np.int64), clock
    if array.dtype.kind == "O":  # pandas keeps Arrow's dates as objects.
        return read_times(type(column)({"time": array}, "time", "time"), settings)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{column.name} must hold dates, times or numbers, got {array.dtype}")
    whole = all(x % 1 == 0 for x in settings if isinstance(x, float))
    if array.dtype.kind == "f":
        column.refuse_missing(np.isnan(array))
        whole = whole and bool((array == np.rint(array)).all())
    clock = Clock("numbers", 1 if whole else 10**6)
    clock._limited(column.name, max(float(array.max()), -float(array.min())) * clock.scale)
    if not whole:
        array = np.rint(array * np.float64(clock.scale))
    return array.astype(np.int64, copy=False), clock
