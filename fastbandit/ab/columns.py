"""The columns of a table of events, read without making a Python object for each row."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.ab.assignment import id_bytes
from fastbandit_core.base import checks, tables

if TYPE_CHECKING:
    from collections.abc import Hashable, Sequence

    from numpy.typing import NDArray

    from fastbandit._typing import Floats, Integers


class Column:
    """One column, still in its own library. `role` is the argument that named it."""

    def __init__(self, events: Any, key: Hashable, role: str, advice: str = "") -> None:
        names = tables.names("events", events)
        self.name = f"column {key!r}"
        if key not in names:
            raise ValueError(f"events has no {self.name} for {role}=, only {names}{advice}")
        self.is_series = (
            not isinstance(events, list | tuple)
            and names.count(key) == 1
            and tables.kind_of(events[key])[0] == "series"
        )
        if self.is_series:
            self.values = events[key]
        else:
            self.values = tables.columns("events", events, [key])[key]
            if self.values.ndim != 1:
                raise ValueError(f"{self.name} must have one entry for each row")
        self.dtype = tables._wrapped(self.values).dtype if self.is_series else None
        if self.dtype is not None and self.dtype.is_nested():
            raise TypeError(f"{self.name} must have one value for each row, got {self.dtype}")

    def __len__(self) -> int:
        return len(self.values)

    def array(self) -> NDArray[Any]:
        return tables.column(self.name, self.values)

    def is_text(self) -> bool:
        if self.dtype is None:
            return self.values.dtype.kind in "OUST"
        return not (self.dtype.is_numeric() or self.dtype.is_temporal())

    def factorize(self) -> tuple[Integers, Any]:
        """A code for each row, -1 where it is missing, and the column of distinct values."""
        if tables.kind_of(self.values)[1] == "pandas":
            codes, distinct = self.values.factorize()
            return codes, distinct.to_series(index=range(len(distinct)))
        if self.is_series and (found := self._factorize_series()):
            return found
        array = self.array()
        if array.dtype.kind == "O":
            seen: dict[Any, int] = {}
            codes = [-1 if x is None or x != x else seen.setdefault(x, len(seen)) for x in array]
            return np.array(codes, np.int64), np.fromiter(seen, object, len(seen))
        distinct, codes = np.unique(array, return_inverse=True)
        if array.dtype.kind == "f" and np.isnan(distinct[-1:]).any():
            return np.where(codes == len(distinct) - 1, -1, codes), distinct[:-1]
        return codes, distinct

    def _factorize_series(self) -> tuple[Integers, Any] | None:
        import narwhals.stable.v2 as nw

        series = tables._wrapped(self.values)
        if self.dtype in (nw.Categorical, nw.Enum) and series.implementation.is_polars():
            series = series.cast(nw.String)
        if series.implementation.is_pyarrow() and series.dtype != nw.Unknown:
            encoded = series.to_native().dictionary_encode().combine_chunks()
            return encoded.indices.fill_null(-1).to_numpy().astype(np.int64), encoded.dictionary
        if series.implementation.is_polars() and series.dtype == nw.String:
            import polars as pl

            distinct = series.to_native().drop_nulls().unique()
            codes = series.to_native().cast(pl.Enum(distinct)).to_physical().cast(pl.Int64)
            return codes.fill_null(-1).to_numpy(), distinct
        return None

    def refuse_missing(self, missing: NDArray[np.bool_]) -> None:
        if missing.any():
            raise ValueError(f"{self.name} has a missing value in row {missing.argmax()}")

    def units(self) -> tuple[Integers, int]:
        """A code for each row's unit, and a bound on the codes, of which some may be unused."""
        if not self.is_text() and len(self):
            ids = self.array()
            if ids.dtype.kind == "f":
                self.refuse_missing(np.isnan(ids))
                if not np.spacing(np.abs(ids).max()) <= 1:
                    raise ValueError(f"{self.name} has floats too large to tell ids apart")
            elif ids.dtype.kind in "iu":
                least = ids.min()
                if (size := int(ids.max()) - int(least) + 1) <= len(ids):
                    return np.subtract(ids, least, dtype=np.int64, casting="unsafe"), size
        codes, distinct = self.factorize()
        self.refuse_missing(codes < 0)
        if getattr(distinct, "dtype", None) == np.dtype(object) and len({*map(type, distinct)}) > 1:
            seen: dict[bytes, int] = {}
            codes = np.array([seen.setdefault(id_bytes(x), len(seen)) for x in distinct])[codes]
        return codes, len(distinct)

    def arms(self, labels: Sequence[Hashable]) -> NDArray[np.int8]:
        """Each row's position in `labels`, or -1 where it is missing."""
        codes, distinct = self.factorize()
        positions = {label: i for i, label in enumerate(labels)}
        found = tables.column(self.name, distinct).tolist()
        table = np.array([*(positions.get(x, -2) for x in found), -1], np.int8)
        arms = table[codes]
        if len(arms) and arms.min() == -2:
            stranger = checks.show(found[codes[arms.argmin()]])
            raise ValueError(f"{self.name} holds {stranger}, which is not one of {list(labels)}")
        return arms

    def numbers(self) -> Floats:
        """Finite numbers, with NaN where one is missing."""
        array = self.array()
        if array.dtype.kind not in "biuf":
            name = f"each entry of {self.name}"
            array = np.array([np.nan if x is None else checks.number(name, x) for x in array])
        array = array.astype(float, copy=False)
        if max(np.fmax.reduce(array, initial=0), -np.fmin.reduce(array, initial=0)) > 1e100:
            row = (np.abs(array) > 1e100).argmax()
            raise ValueError(f"row {row} of {self.name} is {array[row]}; the limit is 1e100")
        return array
