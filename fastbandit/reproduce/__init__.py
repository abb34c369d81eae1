"""`fastbandit reproduce NAME`. Each public module here is one experiment.

Its name, with dashes for underscores, is NAME; the first line of its docstring describes it; and
its `run(options)` returns a `Report`.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from fastbandit import plots
from fastbandit.table import Table


@dataclass(frozen=True)
class Options:
    quick: bool = False  # a rough version that takes a second or two
    seed: int = 0
    n_jobs: int = -1


@dataclass(frozen=True)
class Report:
    tables: dict[str, Table]  # by title
    draw: Callable[[Any], object]  # onto an empty Matplotlib figure


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name.replace('-', '_')}")


def descriptions() -> dict[str, str]:
    modules = pkgutil.iter_modules(__path__)
    names = [module.name.replace("_", "-") for module in modules if module.name[0] != "_"]
    return {name: str(_module(name).__doc__).splitlines()[0] for name in names}


def run(name: str, options: Options, folder: Path) -> None:
    """Print the experiment's tables, then save its plot in the folder."""
    report: Report = _module(name).run(options)
    for title, table in report.tables.items():
        print(f"{title}\n{table}\n")
    pyplot = plots.pyplot()
    figure = pyplot.figure(layout="constrained")
    report.draw(figure)
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / f"{name}.png", dpi=120)
    pyplot.close(figure)
    print(f"Plot: {folder / f'{name}.png'}")
