"""A log's contexts, for an agent that takes raw values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit_core.contextual.encoding import encode
from fastbandit_core.contextual.rows import many_rows, table_rows

if TYPE_CHECKING:
    from fastbandit._typing import Floats

MAX_FEATURES = 64  # The reward model uses this many of the commonest numbers, categories and words.
SAMPLE = 2000  # They are counted in about this many rows.


def read_rows(log: Any, contexts: Any) -> list[Any]:
    """`contexts` is a batch of them, or names columns of the log, or its one column of dicts."""
    if hasattr(contexts, "get_loc"):  # These are a table's `columns`.
        contexts = list(contexts)
    names = [contexts] if isinstance(contexts, str) else contexts
    if not (isinstance(names, list) and names and all(isinstance(name, str) for name in names)):
        return many_rows("contexts", contexts)
    if log is None:
        raise TypeError(f"give contexts as a table, or a log with the column {names[0]!r}")
    rows = table_rows("the log", log, names)
    if isinstance(contexts, str) and all(isinstance(row.get(contexts), Mapping) for row in rows):
        return [row[contexts] for row in rows]
    return rows


def as_numbers(rows: list[Any]) -> Floats:
    """Return a matrix to fit a reward model on. Every row is checked on the way."""

    def features(i: int) -> list[tuple[int, float]]:
        return encode(f"contexts[{i}]", rows[i]).listed()

    sample = range(0, len(rows), 1 + len(rows) // SAMPLE)
    counts = Counter(name for i in sample for name, _ in features(i))
    columns = {name: j for j, (name, _) in enumerate(counts.most_common(MAX_FEATURES))}
    numbers = np.zeros((len(rows), max(len(columns), 1)))
    for i in range(len(rows)):
        for name, value in features(i):
            if name in columns:
                numbers[i, columns[name]] = value
    return numbers
