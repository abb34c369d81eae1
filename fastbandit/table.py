"""A small table that prints well in a terminal and a notebook."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

__all__ = ["Table"]

MAX_SHOWN = 40  # rows; a longer table shows its two ends


def _cell(value: Any, digits: int) -> str:
    if isinstance(value, float | np.floating):
        if np.isnan(value):
            return "-"
        return f"{value:.0f}" if 10**digits <= abs(float(value)) < 1e15 else f"{value:.{digits}g}"
    # Control characters in a label would break the layout, or drive the terminal.
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def _digits(values: list[Any]) -> int:
    """Four significant digits, or enough more to tell apart numbers with a large offset."""
    reals = [float(x) for x in values if isinstance(x, float | np.floating) and np.isfinite(x)]
    if len(set(reals)) < 2:
        return 4
    lost = np.log10(max(map(abs, reals))) - np.log10(max(reals) - min(reals))
    return int(np.clip(lost + 4, 4, 15))


class Table(dict[str, Any]):
    """Columns of equal length by name, with notes to print below them.

    It is a dict, so `pandas.DataFrame(table)` takes it.

    >>> Table({"arm": ["red", "blue"], "mean": [0.25, 1 / 3]}, notes=["Blue leads."])
    arm     mean
    red     0.25
    blue  0.3333
    Blue leads.
    """

    def __init__(self, columns: Mapping[str, Any], notes: Iterable[str] = ()) -> None:
        super().__init__(columns)
        self.notes = list(notes)

    def _text_columns(self) -> list[list[str]]:
        columns = []
        for name, column in self.items():
            cut = len(column) > MAX_SHOWN
            half = MAX_SHOWN // 2
            values = [*column[:half], "...", *column[-half:]] if cut else list(column)
            digits = _digits(values)
            columns.append([_cell(value, digits) for value in [name, *values]])
        return columns

    def __repr__(self) -> str:
        padded = [
            [(str.rjust if i else str.ljust)(cell, max(map(len, column))) for cell in column]
            for i, column in enumerate(self._text_columns())
        ]
        lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
        return "\n".join([*lines, *(_cell(note, 0) for note in self.notes)])

    def _repr_html_(self) -> str:
        from html import escape

        rows = []
        for i, row in enumerate(zip(*self._text_columns(), strict=True)):
            tag = "td" if i else "th"
            rows.append("<tr>" + "".join(f"<{tag}>{escape(c)}</{tag}>" for c in row) + "</tr>")
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        # These classes stop notebooks from reading a label's dollar signs as mathematics.
        classes = "tex2jax_ignore mathjax_ignore"
        return f'<div class="{classes}"><table>{"".join(rows)}</table>{notes}</div>'
