"""The width audit: every public call at several sizes, beside its best peer.

`python -m pytest bench/width` prints a table for each area, and then the worst gaps.
"""

import time
from collections import defaultdict

import pytest

from bench.report import duration, print_table, ratio
from bench.width import Fewer

SPELL = 0.01  # seconds: a quicker call is repeated for about this long
REPEATS = 5
BUDGET = 0.5  # seconds, after which a call is not timed again
WORST = 15
tables = defaultdict(lambda: defaultdict(dict))  # title -> row -> size -> (ours, peer, theirs)


def seconds(call):
    """The least time that one call takes, since interference only ever adds."""
    run, setup = call if isinstance(call, tuple) else (call, None)
    times, number, began = [], 1, time.perf_counter()
    while len(times) < 2 or (len(times) <= REPEATS and time.perf_counter() - began < BUDGET):
        arguments = setup() if setup else ()
        start = time.perf_counter()
        for _ in range(number):
            run(*arguments)
        times.append((time.perf_counter() - start) / number)
        if not setup:
            number = max(1, int(SPELL / min(times)))
    return min(times)


@pytest.fixture
def audit():
    """Time one cell of a table: `ours`, and each of the `peers`, a dict by name.

    A call is a function of no arguments, or a pair `(run, setup)` that is timed as `run(*setup())`
    without the setup. It does `steps` steps; a peer that does another number is `Fewer(call, n)`.
    """

    def audit(title, row, size, ours, peers=None, steps=1):
        def each(call):
            return (
                seconds(call.call) / call.steps
                if isinstance(call, Fewer)
                else seconds(call) / steps
            )

        times = {name: each(call) for name, call in (peers or {}).items()}
        best = min(times, key=times.get, default=None)
        tables[title][row][size] = each(ours), best, times.get(best)

    return audit


def cell(ours, peer, theirs):
    return f"{duration(ours)}, {ratio(theirs / ours)}" if peer else duration(ours)


def pytest_terminal_summary(terminalreporter):
    gaps = []
    for title, rows in tables.items():
        sizes = list(dict.fromkeys(size for cells in rows.values() for size in cells))
        lines = []
        for row, cells in rows.items():
            peers = dict.fromkeys(peer for _, peer, _ in cells.values() if peer)
            shown = [cell(*cells[size]) if size in cells else "" for size in sizes]
            lines.append([row, *shown, ", ".join(peers)])
            gaps += [
                (theirs / ours, f"{title}: {row}, {size}", duration(ours), peer)
                for size, (ours, peer, theirs) in cells.items()
                if peer
            ]
        print_table(terminalreporter, title, ["Call", *sizes, "Best peer"], lines)
    worst = [(*rest, ratio(lead)) for lead, *rest in sorted(gaps)[:WORST]]
    print_table(terminalreporter, "the worst gaps", ["Call", "Time", "Peer", "Ratio"], worst)
