"""The little that all plots share. Matplotlib is imported when one is drawn."""

from typing import Any

from fastbandit.extras import require


def pyplot() -> Any:
    return require("matplotlib.pyplot", "plot")


def axes(ax: Any, xlabel: str, ylabel: str) -> Any:
    """The given axes, or those of a new figure, labelled."""
    if ax is None:
        _, ax = pyplot().subplots(layout="constrained")
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(label: object) -> str:
    """Matplotlib would read dollars as mathematics, and hide a leading underscore's label."""
    text = str(label).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def band(ax: Any, x: Any, mean: Any, margin: Any, label: object = None) -> None:
    """Draw a line with a shaded margin, and add its label, as plain text, to the legend."""
    (line,) = ax.plot(x, mean)
    ax.fill_between(x, mean - margin, mean + margin, color=line.get_color(), alpha=0.2, lw=0)
    if label is not None:
        line.set_label(plain(label))
        ax.legend(frameon=False)
